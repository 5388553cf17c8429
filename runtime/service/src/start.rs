//! Starting, in one order for every service.

use std::sync::Arc;
use std::time::Duration;

use symbolon_core::{BoxFuture, Fault};
use symbolon_wire::{Role, names};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::adaptors::http::health::serve_health;
use crate::adaptors::messaging::Amqp;
use crate::checkpoint::views;
use crate::client::Client;
use crate::clock::Clock;
use crate::dispatch::{self, Commands, Events, Queries};
use crate::lifecycle::{LIFECYCLE, Service};
use crate::node::{Adaptors, Node};
use crate::ports::store::Store;
use crate::ports::{Browsers, NoBrowsers};
use crate::relay::Relay;
use crate::{Builder, Settings, StartError, telemetry, upkeep};

/// How long requests are left in their queues for a first load. After that, only those that need the copy wait.
const FIRST_LOAD_WAIT: Duration = Duration::from_secs(2);

/// A database that is yet to be connected to and checked.
pub(crate) type Opening = BoxFuture<'static, Result<Arc<dyn Store>, StartError>>;

impl Builder {
    /// Starts from the environment, with logs, and serves until SIGTERM or Ctrl-C.
    pub async fn run(self) -> Result<(), StartError> {
        let _telemetry = telemetry::install(self.manifest.context)?;
        let listen =
            |kind| signal(kind).map_err(|error| StartError::new(format!("cannot listen for signals: {error}")));
        let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
        let asked_to_stop = self.asked_to_stop.clone();
        let asking = asked_to_stop.clone().drop_guard();
        tokio::spawn(async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            drop(asking);
        });
        let settings = Settings::from_env(&self.manifest)?;
        let service = self.start(settings).await?;
        asked_to_stop.cancelled().await;
        service.stop().await;
        Ok(())
    }

    /// Starts within a program that has its own logs and signals. A broker that cannot be reached
    /// is waited for in the background; [`Service::ready`] says when it has been.
    pub async fn start(self, settings: Settings) -> Result<Service, StartError> {
        let context = self.manifest.context;
        let stages_messages = !self.commands.is_empty() || !self.subscribers.is_empty();
        let broker = Amqp::new(context, &settings)
            .map(|broker| if stages_messages { broker.requiring_size(self.limits.message_bytes) } else { broker });
        let database = self.manifest.persisted.then(|| self.database_from(&settings)).transpose();
        let browsers =
            browsers(context, &settings, self.subscribers.iter().find(|each| each.is_realtime).map(|each| each.name));
        let unset =
            [broker.as_ref().err(), database.as_ref().err(), browsers.as_ref().err()].into_iter().flatten().cloned();
        StartError::check(self.problems().into_iter().chain(unset).collect())?;
        let broker = Arc::new(broker.map_err(StartError::new)?);

        let health = TcpListener::bind(&settings.health_addr).await.map_err(|error| {
            StartError::new(format!(
                "cannot listen on {} ({}): {error}",
                names::variable(context, "HEALTH_ADDR"),
                settings.health_addr
            ))
        })?;
        let store = match database.map_err(StartError::new)? {
            Some(opening) => Some(opening.await?),
            None => None,
        };
        if let Err(error) = broker.log_in().await
            && error.is_permanent
        {
            if let Some(store) = store {
                store.close().await;
            }
            return Err(StartError::new(format!(
                "the broker at {} refuses this service: {}",
                names::variable(context, "BROKER_URL"),
                error.cause
            )));
        }
        let browsers = browsers.map_err(StartError::new)?;
        self.launch(
            Adaptors { deployment: settings.deployment, broker, store, browsers, clock: Clock::System },
            Some(health),
        )
        .await
    }

    #[cfg(not(feature = "postgres"))]
    fn database_from(&self, _: &Settings) -> Result<Opening, String> {
        Err(format!(
            "`{}` has a database, so it needs the `postgres` feature of symbolon-runtime",
            self.manifest.context
        ))
    }

    #[doc(hidden)]
    pub async fn start_on(self, adaptors: Adaptors) -> Result<Service, StartError> {
        StartError::check(self.problems())?;
        self.launch(adaptors, None).await
    }

    async fn launch(self, adaptors: Adaptors, health: Option<TcpListener>) -> Result<Service, StartError> {
        let Self {
            manifest,
            limits,
            client,
            resources,
            queries,
            commands,
            mut subscribers,
            streams,
            follows,
            first_loads,
            ..
        } = self;
        for subscriber in &mut subscribers {
            subscriber.is_followed =
                subscriber.home.as_ref().is_some_and(|home| follows.iter().any(|copy| copy.home.name == home.name));
        }
        let store = adaptors.store.clone().inspect(|store| drop(self.store.set(Arc::clone(store))));
        let node = Arc::new(Node::new(manifest, limits, adaptors, first_loads));
        node.metrics.readiness.set(LIFECYCLE, false);
        client.0.get_or_init(|| Client::new(&node));
        let health_addr = health.as_ref().and_then(|listener| listener.local_addr().ok());
        if let Some(listener) = health {
            node.spawn_background(serve_health(listener, Arc::clone(&node)));
        }

        let mut service = Service {
            node: Arc::clone(&node),
            client,
            store: store.clone(),
            resources: Default::default(),
            health_addr,
        };
        for (name, mut resource) in resources {
            let started = self.asked_to_stop.run_until_cancelled(resource.start()).await;
            if let Err(fault) = started.unwrap_or_else(|| Err(Fault::passing("the service was asked to stop"))) {
                service.stop().await;
                return Err(StartError::new(format!("the resource `{name}` did not start: {fault}")));
            }
            service.resources.get_mut().push((name, resource));
        }
        let (context, relay) = (manifest.context, store.map(|store| Relay::start(&node, store)));
        let queue = |role| names::work_queue(context, context, role);
        if let Some(relay) = &relay {
            let subscriptions = subscribers.iter().map(|subscriber| (subscriber.name, subscriber.kind.key)).collect();
            upkeep::start(&node, Arc::clone(&relay.store), subscriptions);
            follows.into_iter().for_each(|copy| copy.follow(&node, relay, service.transport()));
        }
        if let Some(owner) = manifest.owner.filter(|_| !queries.is_empty()) {
            let handlers = queries.into_iter().map(|query| (query.kind.key, query.handler)).collect();
            dispatch::start(
                &node,
                queue(Role::Query),
                Queries::new(&node, owner, Role::Query, handlers),
                FIRST_LOAD_WAIT,
            );
        }
        if let Some((owner, relay)) = manifest.owner.zip(relay.as_ref()) {
            if !commands.is_empty() {
                dispatch::start(
                    &node,
                    queue(Role::Command),
                    Commands::new(&node, owner, commands, Arc::clone(relay)),
                    FIRST_LOAD_WAIT,
                );
            }
            if !streams.is_empty() {
                dispatch::start(
                    &node,
                    queue(Role::View),
                    Queries::new(&node, owner, Role::View, views(&node, streams, relay)),
                    Duration::ZERO,
                );
            }
        }
        for events in relay.map(|relay| Events::by_owner(&node, subscribers, &relay)).unwrap_or_default() {
            dispatch::start(&node, events.queue.clone(), events, Duration::ZERO);
        }
        node.metrics.readiness.set(LIFECYCLE, true);
        tracing::info!(context, health_addr = health_addr.map(tracing::field::display), "started");
        Ok(service)
    }
}

/// `subscription` names one that gives updates for browsers, if the service has any.
fn browsers(
    context: &str,
    settings: &Settings,
    subscription: Option<&str>,
) -> Result<Option<Arc<dyn Browsers>>, String> {
    match settings.centrifugo_url.as_deref() {
        None if let Some(name) = subscription => Err(format!(
            "`{name}` sends updates to browsers, so {} must be Centrifugo's URL, or `off` to drop them",
            names::variable(context, "CENTRIFUGO_URL")
        )),
        None => Ok(None),
        Some(url) if url.eq_ignore_ascii_case("off") => Ok(Some(Arc::new(NoBrowsers))),
        #[cfg(feature = "realtime")]
        Some(url) => crate::adaptors::realtime::centrifugo(context, url, settings).map(Some),
        #[cfg(not(feature = "realtime"))]
        Some(_) => Err(format!(
            "{} needs the `realtime` feature of symbolon-runtime",
            names::variable(context, "CENTRIFUGO_URL")
        )),
    }
}
