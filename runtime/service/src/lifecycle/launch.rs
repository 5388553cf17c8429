//! Starting, in one order for every service.

use std::sync::Arc;
use std::time::Duration;

use symbolon_core::Fault;
use symbolon_engine::Engine;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::connect::Adaptors;
use super::resource::NamedResource;
use super::service::Service;
use super::transport::LateTransport;
use crate::adaptors::http::health::serve_health;
use crate::checkpoints::Replica;
use crate::registry::{Registrations, manifest_for_engine};
use crate::storage::LateStore;
use crate::{Limits, StartError};

/// How long requests are left in their queues for a first load. After that, only those that need the copy wait.
const FIRST_LOAD_WAIT: Duration = Duration::from_secs(2);

/// What a builder has collected.
pub(super) struct Parts {
    pub(super) registrations: Registrations,
    pub(super) limits: Limits,
    pub(super) resources: Vec<NamedResource>,
    pub(super) transport: Arc<LateTransport>,
    pub(super) store: LateStore,
    /// By a signal, which may come while a resource is still starting.
    pub(super) asked_to_stop: CancellationToken,
}

impl Parts {
    pub(super) fn new(registrations: Registrations) -> Self {
        Self {
            registrations,
            limits: Limits::default(),
            resources: Vec::new(),
            transport: Arc::default(),
            store: LateStore::default(),
            asked_to_stop: CancellationToken::new(),
        }
    }
}

pub(super) async fn launch(
    parts: Parts,
    adaptors: Adaptors,
    health_listener: Option<TcpListener>,
) -> Result<Service, StartError> {
    let Registrations { manifest, mut registry, views, first_loads, .. } = parts.registrations;

    // 1. Clients and readers begin to work, since a resource may use them.
    let store = adaptors.ports.store.clone();
    let engine = Engine::new(manifest_for_engine(&manifest), parts.limits.for_engine(), adaptors.ports);
    parts.transport.0.get_or_init(|| engine.transport());
    if let Some(store) = &store {
        parts.store.get_or_init(|| Arc::clone(store));
    }

    // 2. The health port opens.
    let health_addr = health_listener.as_ref().and_then(|listener| listener.local_addr().ok());
    if let Some(listener) = health_listener {
        engine.spawn_background(serve_health(listener, engine.clone(), first_loads.clone()));
    }
    let mut service = Service {
        engine: engine.clone(),
        first_loads: first_loads.clone(),
        resources: Default::default(),
        health_addr,
    };

    // 3. The service's own resources start.
    for mut named in parts.resources {
        let started = parts.asked_to_stop.run_until_cancelled(named.resource.start()).await;
        if let Err(fault) = started.unwrap_or_else(|| Err(Fault::passing("the service was asked to stop"))) {
            service.stop().await;
            return Err(StartError::new(format!("the resource `{}` did not start: {fault}", named.name)));
        }
        service.resources.get_mut().push(named);
    }

    // 4. Views are served and followed.
    if let Some((store, checkpoints)) = store.zip(adaptors.checkpoints) {
        let first_loads = first_loads.clone();
        let replica =
            Replica { engine: engine.clone(), manifest, limits: parts.limits, store, checkpoints, first_loads };
        views.start(replica, &mut registry);
    }

    // 5. The handlers begin to take messages.
    let requests_may_start =
        async move { timeout(FIRST_LOAD_WAIT, first_loads.until_all_loaded()).await.unwrap_or_default() };
    if let Err(problems) = engine.serve(registry, requests_may_start) {
        service.stop().await;
        return Err(StartError::of_all(problems.iter().map(ToString::to_string).collect()));
    }
    tracing::info!(context = manifest.context, health_addr = health_addr.map(tracing::field::display), "started");
    Ok(service)
}
