//! The same services, load and ledger on the test kit's adaptors and fake clock.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use symbolon_engine::Ports;
use symbolon_engine::clock::Clock;
use symbolon_engine::ports::Updates;
use symbolon_runtime::storage::{Collection, Lookup, State};
use symbolon_runtime::{Adaptors, Service};
use symbolon_testkit::{Disturbance, System};
use testbed_messaging::Client;
use tokio::time::{Instant, sleep};

use super::flaws::Flaw;
use super::fleet::{LISTENER, OWNER};
use super::ledger::{Ledger, Records, Sent};
use super::load::Load;
use super::services::{self, Journal, Outside, Sighting};
use crate::real::repository;
use crate::{GATEWAY, PEER, TESTBED};

const COMMANDS: usize = 36;

/// Also gives the order in which things happened, which the seed decides. Only a store's flaw has an effect.
pub fn run(seed: u64, flaw: Option<Flaw>) -> (Ledger, Vec<i64>) {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(schedule(seed, flaw))
}

async fn schedule(seed: u64, flaw: Option<Flaw>) -> (Ledger, Vec<i64>) {
    let system = System::of(repository().join("tests/owners"));
    let mut random = fastrand::Rng::with_seed(seed);
    let told = Arc::new(Mutex::new(Vec::new()));
    let telling = Arc::clone(&told);
    let outside: Outside = Arc::new(move |tag, key| telling.lock().unwrap().push((tag, key)));
    let start = async |replica| match replica {
        0 | 1 => start_owner(&system, flaw).await,
        _ => system.start_apart(services::listener(outside.clone())).await,
    };
    let mut replicas = join_all((0..4).map(&start)).await;
    let callers = join_all([PEER, GATEWAY].map(|caller| system.start_apart(Service::builder(caller)))).await;
    let load = Load::new([0, 1].map(|caller| Client::new(callers[caller].transport())), seed, 0.7);
    load.uses_newer_kind.store(true, Relaxed);

    system.disturb(Disturbance::seeded(seed));
    // The commands come in bursts, so that those for one aggregate make chains.
    let mut moment = |longest| Duration::from_millis(random.u64(..longest));
    let sends = Vec::from_iter((0..COMMANDS).map(|_| (moment(3) * 250, moment(3000))));
    let sends = join_all(sends.into_iter().map(async |(wait, timeout)| {
        sleep(wait).await;
        load.send(timeout).await
    }));
    let crashes = async {
        for _ in 0..3 {
            sleep(Duration::from_millis(random.u64(..1000))).await;
            let replica = random.usize(..4);
            replicas[replica] = start(replica).await;
        }
    };
    tokio::join!(biased; sends, crashes);

    system.disturb(Disturbance { seed, ..Disturbance::default() });
    let sent = load.settle().await;
    system.advance(Duration::from_secs(30)).await;
    let records = Records { told: told.lock().unwrap().clone(), ..Records::default() };
    let records = read(&system, &sent, records).await;
    let mut ledger = Ledger::of(&sent, &records);
    ledger.require(system.dead_letters() == 0, "a message was dead-lettered", &system.dead_letters());
    (ledger, records.sightings)
}

async fn start_owner(system: &System, flaw: Option<Flaw>) -> Service {
    let Some(flaw) = flaw else { return system.start_apart(services::owner(false)).await };
    let ports = Ports {
        deployment: TESTBED.system.to_owned(),
        broker: system.broker_of(OWNER),
        store: Some(flaw.in_store(system.store_of(OWNER))),
        updates: Updates::Wait,
        clock: Clock::Following(Instant::now(), system.now()),
    };
    services::owner(false).start_on(Adaptors { ports, checkpoints: Some(system.checkpoints_of(OWNER)) }).await.unwrap()
}

async fn read(system: &System, sent: &[Sent], mut records: Records) -> Records {
    let owners = system.store_of(OWNER);
    let listeners = system.store_of(LISTENER);
    for id in sent.iter().map(|sent| &*sent.aggregate).chain(["sequel-0"]) {
        let collection = Collection::of_documents(if id.starts_with("row") { "row" } else { "counter" });
        let loaded =
            owners.load(Lookup { collection, aggregate_id: id.to_owned(), commands: Vec::new() }).await.unwrap();
        let tags = match loaded.state {
            Some(State::Document { json, .. }) => serde_json::from_str(&json).unwrap(),
            Some(State::Own(journal)) => journal.downcast_ref::<Journal<true>>().unwrap().0.clone(),
            None => Vec::new(),
        };
        records.journals.insert(id.to_owned(), (loaded.version, tags));
        if let Some(State::Document { json, .. }) = listeners
            .read_projected(Collection::of_documents("total"), id.to_owned())
            .await
            .unwrap()
            .pop()
            .map(|copy| copy.state)
        {
            records.latest.insert(id.to_owned(), json.parse().unwrap());
        }
    }
    records.sightings = system.increments::<Sighting>(LISTENER).into_iter().map(|seen| seen.0).collect();
    records.undrained = owners.backlog().await.unwrap().rows + listeners.backlog().await.unwrap().rows;
    records
}
