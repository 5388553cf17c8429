//! Closed-loop load on a service in a process of its own.

use std::process::Stdio;
use std::time::Duration;

use futures_util::future::join_all;
use symbolon_tests::real::Real;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep_until};

use crate::cpu::Cpu;
use crate::{median, peak_kilobytes};

const WARM_UP: Duration = Duration::from_secs(1);
pub(crate) const MEASURED: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub(crate) per_second: f64,
    pub(crate) median_ms: f64,
    pub(crate) peak_megabytes: u64,
    pub(crate) cpu: Cpu,
    /// All that were answered, also outside the timed window.
    pub(crate) calls: usize,
}

/// This program in one of its hidden parts.
pub(crate) fn part(real: &Real, name: &str) -> Command {
    let mut command = real.command(std::env::current_exe().unwrap());
    command.arg(name).env("RUST_LOG", "error").stdout(Stdio::null());
    command
}

/// One timed window of a service, which is then killed.
pub(crate) async fn drive<F: Future<Output = ()> + Send>(
    mut service: Child,
    callers: usize,
    call: impl Fn(usize) -> F + Clone + Send + 'static,
) -> Run {
    let run = timed(MEASURED, callers, call).await;
    let peak_megabytes = peak_kilobytes(service.id().unwrap()).unwrap_or(0) / 1000;
    service.kill().await.unwrap();
    Run { peak_megabytes, ..run }
}

/// Each caller makes one call after another. The first call also waits for the service to start.
pub(crate) async fn timed<F: Future<Output = ()> + Send>(
    window: Duration,
    callers: usize,
    call: impl Fn(usize) -> F + Clone + Send + 'static,
) -> Run {
    call(0).await;
    let from = Instant::now() + WARM_UP;
    let caller = |number| {
        let call = call.clone();
        tokio::spawn(async move {
            let mut latencies = Vec::new();
            let mut calls = 0;
            loop {
                calls += 1;
                let sent = Instant::now();
                call(number).await;
                let answered = Instant::now();
                if answered > from + window {
                    return (latencies, calls);
                }
                latencies.extend((answered > from).then(|| (answered - sent).as_secs_f64() * 1000.0));
            }
        })
    };
    let callers = Vec::from_iter((0..callers).map(caller));
    sleep_until(from).await;
    let cpu_before = Cpu::now();
    sleep_until(from + window).await;
    let cpu = Cpu::now();
    let (latencies, calls): (Vec<_>, Vec<usize>) = join_all(callers).await.into_iter().map(Result::unwrap).unzip();
    let latencies = latencies.concat();
    Run {
        per_second: latencies.len() as f64 / window.as_secs_f64(),
        cpu: cpu.for_each_of(latencies.len(), cpu_before),
        median_ms: median(latencies),
        peak_megabytes: 0,
        calls: 1 + calls.iter().sum::<usize>(),
    }
}

/// The median ratio of interleaved runs, and both sides' figures. Their microseconds are each call's share of the CPU
/// time of the broker, PostgreSQL, the services and the callers.
pub(crate) fn compare(rounds: &[[Run; 2]]) -> (f64, String) {
    let side = |side: usize| {
        let rate = median(rounds.iter().map(|round| round[side].per_second));
        let latency = median(rounds.iter().map(|round| round[side].median_ms));
        let [broker, database, services, callers] =
            [0, 1, 2, 3].map(|group| median(rounds.iter().map(|round| round[side].cpu.0[group])));
        format!("{rate:.0}/s, {latency:.2} ms, {broker:.0}+{database:.0}+{services:.0}+{callers:.0} µs")
    };
    let peak = rounds.iter().map(|[ours, _]| ours.peak_megabytes).max().unwrap_or(0);
    let memory = if peak > 0 { format!("; peak {peak} MB") } else { String::new() };
    (
        median(rounds.iter().map(|[ours, theirs]| ours.per_second / theirs.per_second)),
        format!("{} against {}{memory}", side(0), side(1)),
    )
}

/// Text that the database cannot compress away.
pub(crate) fn random_text(bytes: usize) -> String {
    String::from_iter((0..bytes).map(|_| fastrand::alphanumeric()))
}

/// So that no run inherits another's work.
pub(crate) async fn purge_queues(real: &Real, queues: &[&str]) {
    let channel = real.channel("inspector").await;
    for &queue in queues {
        channel.queue_purge(queue.into(), Default::default()).await.unwrap();
    }
}

/// Each caller spreads its commands over a hundred counters of its own.
pub(crate) fn counter(caller: usize) -> String {
    format!("{caller}-{}", fastrand::u8(..100))
}
