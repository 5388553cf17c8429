//! The composition root's side: registrations, and the checks that come before any connection.

use std::collections::HashMap;
use std::sync::Arc;

use symbolon_core::{Aggregate, Reader};
use symbolon_wire::{CommandRegistration, Kind, Manifest, QueryRegistration, Role, Transport};
use tokio_util::sync::CancellationToken;

use crate::aggregates::{Decider, Keeps, Kept, LateStore, StoreReader};
use crate::client::LateClient;
use crate::lifecycle::Hook;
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
    pub(crate) store: LateStore,
    /// By a signal, which may come while a resource is still starting.
    pub(crate) asked_to_stop: CancellationToken,
    #[cfg(feature = "postgres")]
    pub(crate) database: crate::postgres::Database,
    #[cfg(feature = "postgres")]
    pub(crate) migrations: Vec<crate::parts::migrations::Migration>,
}

/// What a messaging crate's functions return, and [`Builder::register`] takes.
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
            store: LateStore::default(),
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
        Arc::new(StoreReader { store: self.store.clone(), keeper: store.keeper() })
    }

    /// The context that this is.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub(crate) fn problems(&self) -> Vec<String> {
        let context = self.manifest.context;
        let mut handlers: HashMap<&str, usize> = HashMap::new();
        let mut problems = Vec::new();
        for kind in
            self.queries.iter().map(|query| query.kind).chain(self.commands.iter().map(|command| command.kind()))
        {
            *handlers.entry(kind.key).or_default() += 1;
            if kind.owner.name != context {
                problems
                    .push(format!("`{}` belongs to `{}`, so `{context}` cannot handle it", kind.key, kind.owner.name));
            }
        }
        let own: &[&Kind] = self.manifest.owner.map_or(&[], |owner| owner.kinds);
        for kind in own.iter().filter(|kind| kind.role != Role::Event) {
            match handlers.get(kind.key) {
                None => problems
                    .push(format!("`{}` has no handler; register `{context}_messaging::{}(…)`", kind.key, kind.name)),
                Some(count @ 2..) => problems.push(format!("`{}` has {count} handlers", kind.key)),
                Some(_) => {}
            }
        }
        let mut homes = HashMap::new();
        for home in self.commands.iter().map(|command| command.home()) {
            if *homes.entry(home.name).or_insert(home.keeper) != home.keeper {
                problems.push(format!("the aggregate name `{}` is used with two types or two stores", home.name));
            }
        }
        if self.limits.concurrency == 0 || self.limits.calls_in_flight == 0 {
            problems.push("`concurrency` and `calls_in_flight` must be at least 1".to_owned());
        }
        problems
    }
}
