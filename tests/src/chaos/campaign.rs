//! One run on real servers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use symbolon_core::Call;
use testbed_model::TestbedCommands;
use testbed_model::v1::{Behaviour, Bump};
use tokio::time::sleep;

use super::flaws::Flaw;
use super::fleet::Fleet;
use super::ledger::{Answer, Ledger};
use super::load::Load;
use super::postmortem::{self, Postmortem};
use super::{Fault, Servers, records};
use crate::PATIENCE;

const CALLERS: usize = 128;
/// A run with fewer answers for each fault than this proves nothing.
const LEAST_PROGRESS: usize = 20;
/// From a fault's end to the answer to a new command.
const SLOWEST_RESUMPTION: Duration = Duration::from_secs(10);

pub struct Campaign {
    pub seed: u64,
    pub length: Duration,
    /// They are shuffled, and strike in rounds.
    pub faults: Vec<Fault>,
    pub flaw: Option<Flaw>,
}

#[derive(Debug)]
pub struct Outcome {
    pub ledger: Ledger,
    /// For each sort: how often it struck, and the longest time from its end to the next answer.
    pub faults: BTreeMap<Fault, (usize, Duration)>,
    /// Of events to a subscription that had its receipt, as far as living replicas have reported them.
    pub duplicate_deliveries: u64,
    pub dead_letters_replayed: u32,
    /// For a run that failed.
    pub postmortem: Option<Postmortem>,
}

/// Until a new command is answered. It is one that is rejected, and so leaves no trace.
async fn time_to_resume(fleet: &mut Fleet) -> Duration {
    let began = Instant::now();
    let [client, _] = fleet.clients();
    while began.elapsed() < PATIENCE {
        fleet.revive().await;
        let call = Call::new().within(Duration::from_secs(1)).to("probe");
        let answer = client.bump(call, Bump { behaviour: Behaviour::Reject, ..Default::default() }).await;
        if matches!(answer, Err(symbolon_core::CallError::Rejected(_))) {
            break;
        }
    }
    began.elapsed()
}

impl Campaign {
    pub async fn run(mut self, servers: Option<Servers>) -> Outcome {
        let mut fleet = Fleet::start(servers, self.flaw).await;
        let mut random = fastrand::Rng::with_seed(self.seed);
        let load = Load::new(fleet.clients(), self.seed, 0.3);
        let is_over = Arc::new(AtomicBool::new(false));
        time_to_resume(&mut fleet).await;
        let caller = |_| {
            let load = Arc::clone(&load);
            let is_over = Arc::clone(&is_over);
            tokio::spawn(async move {
                while !is_over.load(Relaxed) {
                    if let Answer::NotSent | Answer::Unknown = load.send(Duration::from_secs(3)).await {
                        sleep(Duration::from_millis(200)).await;
                    }
                }
            })
        };
        let callers = Vec::from_iter((0..CALLERS).map(caller));
        let began = Instant::now();

        let mut faults = BTreeMap::<Fault, (usize, Duration)>::new();
        for turn in (0..self.faults.len()).cycle().take_while(|_| began.elapsed() < self.length) {
            if turn == 0 {
                random.shuffle(&mut self.faults);
            }
            sleep(Duration::from_millis(random.u64(200..800))).await;
            fleet.revive().await;
            self.faults[turn].strike(&mut fleet, &mut random).await;
            let (count, slowest) = faults.entry(self.faults[turn]).or_default();
            *count += 1;
            *slowest = time_to_resume(&mut fleet).await.max(*slowest);
            load.uses_newer_kind.store(!fleet.replicas[0].is_earlier, Relaxed);
        }
        is_over.store(true, Relaxed);
        join_all(callers).await.into_iter().for_each(Result::unwrap);

        let sent = load.settle().await;
        let rest = records::until_at_rest(&mut fleet).await;
        let mut ledger = Ledger::of(&sent, &records::read(&fleet).await);
        let answered = sent.iter().filter(|sent| sent.first == sent.last).count() - ledger.not_sent;
        let struck = faults.values().map(|(count, _)| count).sum::<usize>();
        ledger.require(answered >= LEAST_PROGRESS * struck.max(1), "it made too little progress", &answered);
        ledger.require(rest.stalled == 0, "messages stalled", &rest.stalled);
        for (fault, (_, slowest)) in &faults {
            ledger.require(*slowest <= SLOWEST_RESUMPTION, "service resumed too slowly", &(fault, slowest));
        }
        let log = std::fs::read_to_string(fleet.file("log")).unwrap();
        let panic = log.lines().find(|line| line.contains("panicked"));
        ledger.require(panic.is_none(), "a replica panicked", &panic);
        let duplicates = std::fs::read_to_string(fleet.file("duplicates")).unwrap_or_default();
        let duplicate_deliveries = duplicates.lines().map(|line| line.parse::<u64>().unwrap()).sum();
        let postmortem =
            if ledger.broken.is_empty() { None } else { Some(postmortem::hold(&mut fleet, self.seed).await) };
        Outcome { ledger, faults, duplicate_deliveries, dead_letters_replayed: rest.dead_letters_replayed, postmortem }
    }
}
