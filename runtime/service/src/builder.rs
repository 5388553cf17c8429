//! The composition root's side: registrations and ports.

use std::sync::Arc;

use symbolon_core::{Aggregate, Reader};
use symbolon_wire::{CommandRegistration, Manifest, QueryRegistration, Transport};
use tokio_util::sync::CancellationToken;

use crate::aggregates::{Keeper, Keeps, Projects};
use crate::client::LateClient;
use crate::dispatch::{Decider, Kept};
use crate::first_load::FirstLoads;
use crate::lifecycle::Hook;
use crate::reader::{LateStore, StoreReader};
use crate::subscribers::Subscriber;
use crate::{Limits, Resource};

/// A service that is being put together. [`Service::builder`](crate::Service::builder) makes one.
#[must_use]
pub struct Builder {
    pub(crate) manifest: Manifest,
    pub(crate) limits: Limits,
    pub(crate) client: Arc<LateClient>,
    pub(crate) resources: Vec<(&'static str, Box<dyn Hook>)>,
    pub(crate) queries: Vec<QueryRegistration>,
    pub(crate) commands: Vec<Box<dyn Decider>>,
    pub(crate) subscribers: Vec<Subscriber>,
    /// Each publication's name, and the key of the event that it gives.
    pub(crate) publishes: Vec<(&'static str, &'static str)>,
    pub(crate) streams: Vec<crate::checkpoint::Stream>,
    pub(crate) follows: Vec<crate::checkpoint::Copy>,
    pub(crate) store: LateStore,
    pub(crate) first_loads: FirstLoads,
    /// By a signal, which may come while a resource is still starting.
    pub(crate) asked_to_stop: CancellationToken,
    #[cfg(feature = "postgres")]
    pub(crate) database: crate::postgres::Database,
    #[cfg(feature = "postgres")]
    pub(crate) migrations: Vec<crate::parts::migrations::Migration>,
}

/// What a messaging crate's functions return, and [`Builder::register`] takes.
#[diagnostic::on_unimplemented(note = "a projection also needs its store: add `.kept_in(Documents)`")]
pub trait Registration {
    #[doc(hidden)]
    fn add_to(self, builder: &mut Builder);
}

impl Registration for QueryRegistration {
    fn add_to(self, builder: &mut Builder) {
        builder.queries.push(self);
    }
}

impl<A: Aggregate, Store: Keeps<A>> Registration for CommandRegistration<A, Store> {
    fn add_to(self, builder: &mut Builder) {
        builder.commands.push(Box::new(Kept { kind: self.kind, handler: self.handler, keeper: self.store.keeper() }));
    }
}

impl Builder {
    pub(crate) fn new(manifest: Manifest) -> Self {
        Self {
            manifest,
            limits: Limits::default(),
            client: Arc::default(),
            resources: Vec::new(),
            queries: Vec::new(),
            commands: Vec::new(),
            subscribers: Vec::new(),
            publishes: Vec::new(),
            streams: Vec::new(),
            follows: Vec::new(),
            store: LateStore::default(),
            first_loads: FirstLoads::default(),
            asked_to_stop: CancellationToken::new(),
            #[cfg(feature = "postgres")]
            database: Default::default(),
            #[cfg(feature = "postgres")]
            migrations: Vec::new(),
        }
    }

    /// Adds a handler.
    pub fn register(mut self, registration: impl Registration) -> Self {
        registration.add_to(&mut self);
        self
    }

    /// Adds something of the service's own to start and stop. Resources start in the order given,
    /// before any handler runs, and stop in reverse, after the last has finished.
    pub fn resource(mut self, name: &'static str, resource: impl Resource) -> Self {
        self.resources.push((name, Box::new(resource)));
        self
    }

    /// Changes the limits, as in `.limits(|limits| limits.concurrency = 32)`.
    pub fn limits(mut self, change: impl FnOnce(&mut Limits)) -> Self {
        change(&mut self.limits);
        self
    }

    /// For a messaging crate's `Client::new`. Calls work once the service has started.
    pub fn transport(&self) -> Arc<dyn Transport> {
        self.client.clone()
    }

    /// A query handler's read port over [`Documents`](crate::Documents) or one of the context's own
    /// tables. It works once the service has started.
    pub fn reader<A: Aggregate>(&self, store: impl Keeps<A>) -> Arc<dyn Reader<A>> {
        Arc::new(self.store_reader(store.keeper(), false))
    }

    /// The same over a read model. A state's version is its revision at its owner.
    pub fn projected<T: Aggregate>(&self, store: impl Projects<T>) -> Arc<dyn Reader<T>> {
        Arc::new(self.store_reader(store.keeper(), true))
    }

    fn store_reader<A>(&self, keeper: Keeper<A>, is_read_model: bool) -> StoreReader<A> {
        StoreReader {
            context: self.manifest.context,
            store: self.store.clone(),
            first_loads: self.first_loads.clone(),
            keeper,
            is_read_model,
        }
    }

    /// The context that this is.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }
}
