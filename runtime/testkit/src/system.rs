//! The services under test, their broker and their clock.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use symbolon_core::{Document, Realtime, Timestamp};
use symbolon_engine::clock::Clock;
use symbolon_engine::ports::{Broker, Updates};
use symbolon_engine::{Ports, locked};
use symbolon_runtime::checkpoints::CheckpointStore;
use symbolon_runtime::storage::{State, Store};
use symbolon_runtime::{Adaptors, Builder, Service};
use symbolon_wire::plan::{self, Plan};
use symbolon_wire::{Manifest, Transport, names};
use tokio::time::{Instant, sleep};

use crate::broker::{MemoryBroker, Server};
use crate::browsers::Record;
use crate::disturbance::{Dice, Disturbance};
use crate::store::MemoryStore;
use crate::tables::{StoredAggregate, Totals};

/// 2030-01-01T00:00:00Z.
const START_SECONDS: i64 = 1_893_456_000;

/// A deployment in memory. Make it inside a plain `#[tokio::test]`.
///
/// It pauses tokio's clock. Time then moves only when every task is waiting, and it jumps, so a test
/// never sleeps. A handler that waits on a real socket would see its timeouts pass at once: give it a
/// fake of that port instead.
///
/// One test may make several, one after the other or side by side. They share nothing but the clock.
pub struct System {
    system: String,
    broker: Arc<Server>,
    stores: Mutex<HashMap<String, Arc<MemoryStore>>>,
    browsers: Arc<Record>,
    dice: Arc<Dice>,
    clock: Clock,
    services: Vec<Service>,
}

impl System {
    /// For the project that the crate under test lies in.
    ///
    /// # Panics
    /// As [`System::of`] does.
    #[expect(clippy::new_without_default, reason = "it reads a file and pauses the clock")]
    pub fn new() -> Self {
        let package = std::env::var_os("CARGO_MANIFEST_DIR").map_or_else(|| PathBuf::from("."), PathBuf::from);
        Self::of(package.ancestors().find(|folder| folder.join(plan::PATH).exists()).unwrap_or(&package))
    }

    /// For the project whose `catalogue.json` is in `project`.
    ///
    /// # Panics
    /// If the project has not been generated, or tokio's clock cannot be paused.
    pub fn of(project: impl AsRef<Path>) -> Self {
        let plan = Plan::read(project.as_ref()).unwrap_or_else(|problem| panic!("{problem}"));
        pause_clock();
        let start = Timestamp::from_timestamp(START_SECONDS, 0).unwrap_or_default();
        let dice = Arc::default();
        Self {
            broker: Server::new(&plan, Arc::clone(&dice)),
            dice,
            browsers: Arc::default(),
            system: plan.system,
            stores: Mutex::default(),
            clock: Clock::Following(Instant::now(), start),
            services: Vec::new(),
        }
    }

    /// Starts a service, or one more replica of it.
    ///
    /// # Panics
    /// If the service would refuse to start.
    pub async fn start(&mut self, service: Builder) {
        let service = self.start_apart(service).await;
        self.services.push(service);
    }

    /// Like [`System::start`], for a test that stops the service or reads its metrics.
    pub async fn start_apart(&self, service: Builder) -> Service {
        let Manifest { context, persisted, .. } = *service.manifest();
        let ports = Ports {
            deployment: self.system.clone(),
            broker: self.broker_of(context),
            store: persisted.then(|| self.store_of(context)),
            updates: Updates::SendTo(self.browsers.clone()),
            clock: self.clock,
        };
        let adaptors = Adaptors { ports, checkpoints: persisted.then(|| self.checkpoints_of(context)) };
        service.start_on(adaptors).await.unwrap_or_else(|error| panic!("{error}"))
    }

    /// For a messaging crate's `Client::new`: calls as that context, with its grants and no others.
    pub async fn caller(&mut self, context: Manifest) -> Arc<dyn Transport> {
        let caller = Service::builder(context.caller_only());
        let transport = caller.transport();
        self.start(caller).await;
        transport
    }

    /// Stores an aggregate as an earlier release wrote it, at version 1, to test its [`Document::upgrade`].
    pub fn given_document<A: Document>(&self, context: &str, id: &str, schema: u32, json: &str) {
        let state = State::Document { schema, json: json.to_owned() };
        let aggregate = StoredAggregate { version: 1, state: Some(state) };
        locked(&self.memory_of(context).tables).aggregates.insert((A::NAME, id.to_owned()), aggregate);
    }

    /// Raises a context's epoch, as an operator does after restoring its database.
    pub fn new_epoch(&self, context: &str) {
        locked(&self.memory_of(context).tables).epoch += 1;
    }

    /// Waits until everything that can be handled now has been. It moves the clock by a millisecond.
    pub async fn settle(&self) {
        sleep(Duration::from_millis(1)).await;
    }

    /// Moves the clock, handling in order all that falls due on the way.
    pub async fn advance(&self, by: Duration) {
        sleep(by).await;
        self.settle().await;
    }

    /// The time that handlers see. It starts at 2030-01-01T00:00:00Z.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// How many messages have been dead-lettered, in all contexts.
    pub fn dead_letters(&self) -> usize {
        self.broker.count(|queue| queue.ends_with(&names::dead_queue("")))
    }

    /// From now on, messages are duplicated and reordered, and steps fail. Recovery takes time, so
    /// [`advance`](System::advance) by some minutes before looking at the results.
    pub fn disturb(&self, disturbance: Disturbance) {
        self.dice.load(disturbance);
    }

    /// The updates that have reached browsers, in order.
    pub fn realtime(&self) -> Vec<Realtime> {
        self.browsers.updates()
    }

    /// The increments of type `T` that a context's projections have committed, in order.
    pub fn increments<T: Clone + 'static>(&self, context: &str) -> Vec<T> {
        let store = self.memory_of(context);
        locked(&store.tables).increments.iter().filter_map(|state| state.as_own().ok().cloned()).collect()
    }

    /// How much a context's database holds.
    pub fn stored(&self, context: &str) -> Totals {
        locked(&self.memory_of(context).tables).totals()
    }

    /// The database that a context's replicas share, for a test that works on the engine's ports.
    pub fn store_of(&self, context: &str) -> Arc<Store> {
        self.memory_of(context)
    }

    /// The same database, as checkpoints see it.
    pub fn checkpoints_of(&self, context: &str) -> Arc<dyn CheckpointStore> {
        self.memory_of(context)
    }

    fn memory_of(&self, context: &str) -> Arc<MemoryStore> {
        locked(&self.stores)
            .entry(context.to_owned())
            .or_insert_with(|| Arc::new(MemoryStore::new(Arc::clone(&self.dice), self.clock)))
            .clone()
    }

    /// The broker under a context's login, for a test that works on the engine's ports.
    pub fn broker_of(&self, context: &str) -> Arc<dyn Broker> {
        Arc::new(MemoryBroker { server: Arc::clone(&self.broker), user: names::principal(&self.system, context) })
    }
}

/// tokio panics if its clock is paused twice, and cannot say whether it is. But only a paused clock stands still while
/// the machine's moves.
fn pause_clock() {
    let before = Instant::now();
    let machine_time = std::time::Instant::now();
    while machine_time.elapsed() < Duration::from_micros(1) {
        std::hint::spin_loop();
    }
    if Instant::now() != before {
        tokio::time::pause();
    }
}
