//! Twice the load that the system can sustain, with no faults.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::Servers;
use super::fleet::{Fleet, OWNER};
use super::ledger::{Answer, Ledger};
use super::load::Load;
use super::records;

const TIMEOUT: Duration = Duration::from_secs(5);
const SAMPLES: u32 = 10;

/// Over a tenth of the run. The last three are of all four replicas together, at its end.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub answered: u64,
    /// Not sent, and told so within a hundredth of their timeout.
    pub refused_at_once: u64,
    pub refused_later: u64,
    pub unknown: u64,
    pub slowest: Duration,
    pub megabytes: u64,
    pub descriptors: u64,
    pub database_connections: u64,
}

async fn measure(fleet: &Fleet, mut sample: Sample) -> Sample {
    for id in fleet.replicas.iter().map(|replica| replica.process.id().unwrap()) {
        let pages = std::fs::read_to_string(format!("/proc/{id}/statm")).unwrap();
        sample.megabytes += pages.split(' ').nth(1).unwrap().parse::<u64>().unwrap() * 4096 / 1_000_000;
        sample.descriptors += std::fs::read_dir(format!("/proc/{id}/fd")).unwrap().count() as u64;
    }
    let connections = "SELECT count(*) FROM pg_stat_activity WHERE usename LIKE '%testbed%'";
    Sample { database_connections: fleet.real.number(OWNER, connections).await.unsigned_abs(), ..sample }
}

/// `show` gets the sustainable rate with each sample, as that is taken.
pub async fn run(servers: Servers, seed: u64, length: Duration, show: impl Fn(f64, &Sample)) -> Ledger {
    let mut fleet = Fleet::start(Some(servers), None).await;
    let load = Load::new(fleet.clients(), seed, 0.1);
    let began = Instant::now();
    join_all((0..512).map(async |_| {
        while began.elapsed() < Duration::from_secs(10) {
            load.send(TIMEOUT).await;
        }
    }))
    .await;
    let sustainable = load.count() as f64 / began.elapsed().as_secs_f64();

    let current = Arc::new(Mutex::new(Sample::default()));
    let mut samples = Vec::new();
    let began = Instant::now();
    let mut offered = 0.0;
    for part in 1..=SAMPLES {
        while began.elapsed() < length * part / SAMPLES {
            while offered < 2.0 * sustainable * began.elapsed().as_secs_f64() {
                offered += 1.0;
                let load = Arc::clone(&load);
                let current = Arc::clone(&current);
                let sent = Instant::now();
                tokio::spawn(async move {
                    let answer = load.send(TIMEOUT).await;
                    let sample = &mut *current.lock().unwrap();
                    sample.slowest = sample.slowest.max(sent.elapsed());
                    *match answer {
                        Answer::NotSent if sent.elapsed() < TIMEOUT / 100 => &mut sample.refused_at_once,
                        Answer::NotSent => &mut sample.refused_later,
                        Answer::Unknown => &mut sample.unknown,
                        _ => &mut sample.answered,
                    } += 1;
                });
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let sample = std::mem::take(&mut *current.lock().unwrap());
        let sample = measure(&fleet, sample).await;
        show(sustainable, &sample);
        samples.push(sample);
    }
    crate::eventually("the last calls", async || Arc::strong_count(&current) == 1).await;

    let sent = load.settle().await;
    assert_eq!(records::until_at_rest(&mut fleet).await.stalled, 0, "messages stalled");
    let mut ledger = Ledger::of(&sent, &records::read(&fleet).await);
    let early = samples[2];
    let last = samples[samples.len() - 1];
    let is_flat = |of: fn(Sample) -> u64| of(last) <= of(early) * 5 / 4 + 10;
    let uses: [fn(Sample) -> u64; 3] = [|at| at.megabytes, |at| at.descriptors, |at| at.database_connections];
    ledger.require(uses.into_iter().all(is_flat), "what the replicas use kept growing", &last);
    ledger.require(last.answered > last.unknown, "most calls that were sent got no answer", &last);
    let prompt_lead: i64 =
        samples.iter().map(|at| at.refused_at_once.cast_signed() - at.refused_later.cast_signed()).sum();
    ledger.require(prompt_lead > 0, "most refusals were not prompt", &prompt_lead);
    ledger
}
