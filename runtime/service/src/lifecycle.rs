//! A running service, its resources, and the order in which they stop.

use std::net::SocketAddr;
use std::sync::Arc;

use symbolon_core::{BoxFuture, Fault};
use symbolon_wire::{Manifest, Transport};
use tokio::time::timeout;

use crate::Builder;
use crate::client::LateClient;
use crate::node::Node;
use crate::ports::store::Store;

pub(crate) const LIFECYCLE: &str = "starting or stopping";

/// Something of a service's own that starts and stops with it, such as a cache or an HTTP server.
pub trait Resource: Send + 'static {
    /// An error stops the start, and the resources that have started are stopped.
    fn start(&mut self) -> impl Future<Output = Result<(), Fault>> + Send;

    /// Typed clients still work here.
    fn stop(&mut self) -> impl Future<Output = ()> + Send;
}

pub(crate) trait Hook: Send {
    fn start(&mut self) -> BoxFuture<'_, Result<(), Fault>>;

    fn stop(&mut self) -> BoxFuture<'_, ()>;
}

impl<R: Resource> Hook for R {
    fn start(&mut self) -> BoxFuture<'_, Result<(), Fault>> {
        Box::pin(Resource::start(self))
    }

    fn stop(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(Resource::stop(self))
    }
}

/// A running service. Dropping it halts it as a crash would; [`Service::stop`] drains first.
pub struct Service {
    pub(crate) node: Arc<Node>,
    pub(crate) client: Arc<LateClient>,
    pub(crate) store: Option<Arc<dyn Store>>,
    pub(crate) resources: tokio::sync::Mutex<Vec<(&'static str, Box<dyn Hook>)>>,
    pub(crate) health_addr: Option<SocketAddr>,
}

impl Service {
    /// Begins to put together the context that a generated `MANIFEST` describes.
    pub fn builder(manifest: Manifest) -> Builder {
        Builder::new(manifest)
    }

    /// For a messaging crate's `Client::new`.
    pub fn transport(&self) -> Arc<dyn Transport> {
        self.client.clone()
    }

    /// Waits until `/readyz` would say yes.
    pub async fn ready(&self) {
        self.node.metrics.readiness.until_ready().await;
        if !self.node.first_loads.awaited().is_empty() {
            self.node.first_loads.until_all_loaded().await;
        }
    }

    /// Where `/livez`, `/readyz` and `/metrics` are served. The test kit opens no port.
    pub fn health_addr(&self) -> Option<SocketAddr> {
        self.health_addr
    }

    /// What `/metrics` serves.
    pub fn metrics(&self) -> String {
        self.node.metrics.text()
    }

    /// Takes no more work, waits up to the drain timeout for what it has, stops its resources, and
    /// closes its connections. Work that did not finish goes back to its queue.
    pub async fn stop(mut self) {
        let (node, patience) = (Arc::clone(&self.node), self.node.limits.drain_timeout);
        tracing::info!("draining");
        node.metrics.readiness.set(LIFECYCLE, false);
        node.draining.cancel();
        node.work.close();
        if timeout(patience, node.work.wait()).await.is_err() {
            tracing::warn!("the drain timed out; unfinished work goes back to its queue");
            node.halted.cancel();
            let _ = timeout(patience, node.work.wait()).await;
        }
        while let Some((name, mut resource)) = self.resources.get_mut().pop() {
            if timeout(patience, resource.stop()).await.is_err() {
                tracing::warn!(resource = name, "a resource did not stop in time");
            }
        }
        node.closed.cancel();
        node.broker.close().await;
        if let Some(store) = &self.store {
            store.close().await;
        }
        tracing::info!("stopped");
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.node.draining.cancel();
        self.node.halted.cancel();
        self.node.closed.cancel();
    }
}
