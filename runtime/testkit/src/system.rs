//! The services under test, their broker and their clock.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use symbolon_core::{Document, Realtime, Timestamp};
use symbolon_runtime::parts::{Adaptors, Clock};
use symbolon_runtime::ports::Broker;
use symbolon_runtime::ports::store::{State, Store};
use symbolon_runtime::{Builder, Service};
use symbolon_wire::plan::{self, Plan};
use symbolon_wire::{Manifest, Transport, names};
use tokio::time::{Instant, sleep};

use crate::broker::{MemoryBroker, Server};
use crate::browsers::Record;
use crate::disturbance::{Dice, Disturbance};
use crate::store::{MemoryStore, Totals};
use symbolon_runtime::locked;

/// 2030-01-01T00:00:00Z.
const START_SECONDS: i64 = 1_893_456_000;

/// A deployment in memory. Make it inside a plain `#[tokio::test]`.
///
/// It pauses tokio's clock. Time then moves only when every task is waiting, and it jumps, so a test
/// never sleeps. A handler that waits on a real socket would see its timeouts pass at once: give it a
/// fake of that port instead.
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
    /// If the project has not been generated, or tokio's clock is paused already or cannot be.
    pub fn of(project: impl AsRef<Path>) -> Self {
        let plan = Plan::read(project.as_ref()).unwrap_or_else(|problem| panic!("{problem}"));
        tokio::time::pause();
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
        let adaptors = Adaptors {
            deployment: self.system.clone(),
            broker: self.broker_of(context),
            store: persisted.then(|| self.store_of(context)),
            browsers: Some(self.browsers.clone()),
            clock: self.clock,
        };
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
        locked(&self.memory_of(context).tables).aggregates.insert((A::NAME, id.to_owned()), (1, Some(state)));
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

    /// The increments of type `T` that a context's projections have committed. No SQL adds them up here.
    pub fn increments<T: Clone + 'static>(&self, context: &str) -> Vec<T> {
        locked(&self.stores).get(context).map(|store| store.increments()).unwrap_or_default()
    }

    /// How much a context's database holds.
    pub fn stored(&self, context: &str) -> Totals {
        self.memory_of(context).totals()
    }

    /// The database that a context's replicas share.
    #[doc(hidden)]
    pub fn store_of(&self, context: &str) -> Arc<dyn Store> {
        self.memory_of(context)
    }

    fn memory_of(&self, context: &str) -> Arc<MemoryStore> {
        locked(&self.stores)
            .entry(context.to_owned())
            .or_insert_with(|| Arc::new(MemoryStore::new(Arc::clone(&self.dice), self.clock)))
            .clone()
    }

    /// A context's raw access to the broker.
    #[doc(hidden)]
    pub fn broker_of(&self, context: &str) -> Arc<dyn Broker> {
        Arc::new(MemoryBroker { server: Arc::clone(&self.broker), user: names::principal(&self.system, context) })
    }
}
