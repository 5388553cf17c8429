//! A running service, and the order in which its parts stop.

use std::net::SocketAddr;
use std::sync::Arc;

use symbolon_engine::Engine;
use symbolon_wire::Transport;
use tokio::time::timeout;

use super::resource::NamedResource;
use crate::storage::{Collection, FirstLoads};

/// A running service. Dropping it halts it as a crash would; [`Service::stop`] drains first.
pub struct Service {
    pub(super) engine: Engine<Collection>,
    pub(super) first_loads: FirstLoads,
    /// Those that have started. The mutex only makes a service `Sync`.
    pub(super) resources: tokio::sync::Mutex<Vec<NamedResource>>,
    pub(super) health_addr: Option<SocketAddr>,
}

impl Service {
    /// For a messaging crate's `Client::new`.
    pub fn transport(&self) -> Arc<dyn Transport> {
        self.engine.transport()
    }

    /// Waits until `/readyz` would say yes.
    pub async fn ready(&self) {
        self.engine.until_ready().await;
        if !self.first_loads.reasons_not_ready().is_empty() {
            self.first_loads.until_all_loaded().await;
        }
    }

    /// Where `/livez`, `/readyz` and `/metrics` are served. The test kit opens no port.
    pub fn health_addr(&self) -> Option<SocketAddr> {
        self.health_addr
    }

    /// What `/metrics` serves.
    pub fn metrics(&self) -> String {
        self.engine.metrics().text()
    }

    /// Takes no more work, waits up to the drain timeout for what it has, stops its resources, and
    /// closes its connections. Work that did not finish goes back to its queue.
    pub async fn stop(mut self) {
        tracing::info!("draining");
        self.engine.drain().await;
        while let Some(NamedResource { name, mut resource }) = self.resources.get_mut().pop() {
            if timeout(self.engine.limits().drain_timeout, resource.stop()).await.is_err() {
                tracing::warn!(resource = name, "a resource did not stop in time");
            }
        }
        self.engine.close().await;
        tracing::info!("stopped");
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.engine.abort();
    }
}
