//! Closed-loop load on a service in a process of its own.

use std::process::Stdio;
use std::time::{Duration, Instant};

use symbolon_tests::real::Real;
use tokio::process::{Child, Command};

use crate::{median, peak_kilobytes};

const WARM_UP: Duration = Duration::from_secs(1);
const MEASURED: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub(crate) per_second: f64,
    pub(crate) median_ms: f64,
    pub(crate) peak_megabytes: u64,
}

/// This program in one of its hidden parts.
pub(crate) fn part(real: &Real, name: &str) -> Command {
    let mut command = real.command(std::env::current_exe().unwrap());
    command.arg(name).env("RUST_LOG", "error").stdout(Stdio::null());
    command
}

/// Each caller makes one call after another. The first call also waits for the service to start.
pub(crate) async fn drive<F: Future<Output = ()> + Send>(
    mut service: Child,
    callers: usize,
    call: impl Fn(usize) -> F + Clone + Send + 'static,
) -> Run {
    call(0).await;
    let from = Instant::now() + WARM_UP;
    let caller = |number| {
        let call = call.clone();
        tokio::spawn(async move {
            let mut latencies = Vec::new();
            loop {
                let sent = Instant::now();
                call(number).await;
                let answered = Instant::now();
                if answered > from + MEASURED {
                    return latencies;
                }
                latencies.extend((answered > from).then(|| (answered - sent).as_secs_f64() * 1000.0));
            }
        })
    };
    let latencies: Vec<f64> =
        futures_util::future::join_all((0..callers).map(caller)).await.into_iter().flat_map(Result::unwrap).collect();
    let peak_megabytes = peak_kilobytes(service.id().unwrap()).unwrap_or(0) / 1000;
    service.kill().await.unwrap();
    Run { per_second: latencies.len() as f64 / MEASURED.as_secs_f64(), median_ms: median(latencies), peak_megabytes }
}

/// The median ratio of interleaved runs, and both sides' figures.
pub(crate) fn compare(rounds: &[[Run; 2]]) -> (f64, String) {
    let side = |side: usize| {
        let rate = median(rounds.iter().map(|round| round[side].per_second));
        let latency = median(rounds.iter().map(|round| round[side].median_ms));
        format!("{rate:.0}/s, {latency:.2} ms")
    };
    let peak = rounds.iter().map(|[ours, _]| ours.peak_megabytes).max().unwrap_or(0);
    (
        median(rounds.iter().map(|[ours, theirs]| ours.per_second / theirs.per_second)),
        format!("{} against {}; peak {peak} MB", side(0), side(1)),
    )
}
