//! What a composition root calls.

use std::sync::Arc;

use symbolon_core::{Aggregate, Reader};
use symbolon_wire::{Manifest, Transport};

use super::connect::{Adaptors, connect};
use super::launch::{Parts, launch};
use super::resource::{NamedResource, Resource};
use super::service::Service;
use super::signals::cancel_on_signal;
#[cfg(feature = "postgres")]
use crate::adaptors::persistence::migrations::Migration;
use crate::registry::{Registration, Registrations};
use crate::storage::{AggregateStore, Mapping, ReadModelStore, StoreReader};
use crate::{Limits, Settings, StartError, telemetry};

/// A service that is being put together. [`Service::builder`] makes one.
#[must_use]
pub struct Builder {
    parts: Parts,
    #[cfg(feature = "postgres")]
    database: crate::adaptors::persistence::Setup,
}

impl Service {
    /// Begins to put together the context that a generated `MANIFEST` describes.
    pub fn builder(manifest: Manifest) -> Builder {
        Builder {
            parts: Parts::new(Registrations::new(manifest)),
            #[cfg(feature = "postgres")]
            database: Default::default(),
        }
    }
}

impl Builder {
    /// Adds a handler.
    pub fn register(mut self, registration: impl Registration) -> Self {
        registration.add_to(&mut self.parts.registrations);
        self
    }

    /// Keeps a read model equal to an owner's view, given as one of its messaging crate's `kinds`. It is
    /// loaded when it is empty, and compared and repaired each `follow_interval`. Its state converts to
    /// and from the view's item.
    #[cfg(checkpoints)]
    pub fn follow<Item: symbolon_wire::Payload, T: Aggregate + From<Item::Plain> + Into<Item::Plain>>(
        mut self,
        view: &'static symbolon_wire::Typed<Item>,
        store: impl ReadModelStore<T>,
    ) -> Self {
        let mapping = store.mapping();
        let registrations = &mut self.parts.registrations;
        registrations.first_loads.set_loaded(view.kind.key, &mapping.collection, false);
        registrations.views.follow(view, mapping);
        self
    }

    /// Adds something of the service's own to start and stop. Resources start in the order given,
    /// before any handler runs, and stop in reverse, after the last has finished.
    pub fn resource(mut self, name: &'static str, resource: impl Resource) -> Self {
        self.parts.resources.push(NamedResource { name, resource: Box::new(resource) });
        self
    }

    /// Changes the limits, as in `.limits(|limits| limits.concurrency = 32)`.
    pub fn limits(mut self, change: impl FnOnce(&mut Limits)) -> Self {
        change(&mut self.parts.limits);
        self
    }

    /// Names the migrations that this build needs, as in `.migrations(embed_migrations!())`. The service refuses to
    /// start unless exactly those have been applied.
    #[cfg(feature = "postgres")]
    pub fn migrations(mut self, folder: crate::postgres::EmbeddedMigrations) -> Self {
        self.database.migrations.extend(Migration::all_in(&folder));
        self
    }

    /// Names one such migration by its file's name, with its text.
    #[cfg(feature = "postgres")]
    pub fn migration(mut self, file_name: &str, sql: &str) -> Self {
        self.database.migrations.push(Migration::new(file_name, sql));
        self
    }

    /// The context that this is.
    pub fn manifest(&self) -> &Manifest {
        &self.parts.registrations.manifest
    }

    /// For a messaging crate's `Client::new`. Calls work once the service has started.
    pub fn transport(&self) -> Arc<dyn Transport> {
        self.parts.transport.clone()
    }

    /// A query handler's read port over [`Documents`](crate::Documents) or one of the context's own
    /// tables. It works once the service has started.
    pub fn reader<A: Aggregate>(&self, store: impl AggregateStore<A>) -> Arc<dyn Reader<A>> {
        Arc::new(self.store_reader(store.mapping()))
    }

    /// The same over a read model. A state's version is its revision at its owner.
    pub fn projected<T: Aggregate>(&self, store: impl ReadModelStore<T>) -> Arc<dyn Reader<T>> {
        Arc::new(StoreReader { is_read_model: true, ..self.store_reader(store.mapping()) })
    }

    /// For the context's own read adaptors.
    #[cfg(feature = "postgres")]
    pub fn database(&self) -> crate::postgres::Database {
        self.database.handle(self.parts.registrations.first_loads.clone())
    }

    /// Starts from the environment, with logs, and serves until SIGTERM or Ctrl-C.
    pub async fn run(self) -> Result<(), StartError> {
        let _telemetry = telemetry::install(self.manifest().context)?;
        let asked_to_stop = self.parts.asked_to_stop.clone();
        cancel_on_signal(asked_to_stop.clone())?;
        let settings = Settings::from_env(self.manifest())?;
        let service = self.start(settings).await?;
        asked_to_stop.cancelled().await;
        service.stop().await;
        Ok(())
    }

    /// Starts within a program that has its own logs and signals. A broker that cannot be reached
    /// is waited for in the background; [`Service::ready`] says when it has been.
    pub async fn start(self, settings: Settings) -> Result<Service, StartError> {
        let Parts { registrations, limits, .. } = &self.parts;
        let connecting = connect(
            registrations,
            limits,
            settings,
            #[cfg(feature = "postgres")]
            self.database,
        );
        let (adaptors, health_listener) = connecting?.await?;
        launch(self.parts, adaptors, Some(health_listener)).await
    }

    /// Starts on adaptors of the caller's choice, as the test kit does. It opens no health port.
    pub async fn start_on(self, adaptors: Adaptors) -> Result<Service, StartError> {
        StartError::check(self.parts.registrations.all_problems(&self.parts.limits))?;
        launch(self.parts, adaptors, None).await
    }

    fn store_reader<A>(&self, mapping: Mapping<A>) -> StoreReader<A> {
        StoreReader {
            context: self.manifest().context,
            store: self.parts.store.clone(),
            first_loads: self.parts.registrations.first_loads.clone(),
            mapping,
            is_read_model: false,
        }
    }
}
