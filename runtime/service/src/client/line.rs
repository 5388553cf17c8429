//! A reply queue, and the calls that wait on it. Each connection gets a new address.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use prometheus_client::metrics::gauge::Gauge;
use symbolon_core::Uuid;
use symbolon_wire::{Bytes, names};
use tokio::sync::oneshot;

use crate::locked;
use crate::node::Node;
use crate::ports::{BrokerError, Consumer, Delivery};

/// The successive reply queues for one owner.
pub(super) struct Lines {
    node: Arc<Node>,
    owner: &'static str,
    current: tokio::sync::RwLock<Option<Arc<Line>>>,
}

pub(super) struct Line {
    pub(super) address: String,
    /// By request id. `None` once the queue is gone.
    waiting: Mutex<Option<HashMap<String, oneshot::Sender<Bytes>>>>,
}

/// Dropping it forgets the call, however that call ended.
pub(super) struct Waiter<'a> {
    line: &'a Line,
    request_id: String,
    reply: oneshot::Receiver<Bytes>,
    in_flight: &'a Gauge,
}

impl Lines {
    pub(super) fn new(node: &Arc<Node>, owner: &'static str) -> Self {
        Self { node: Arc::clone(node), owner, current: tokio::sync::RwLock::default() }
    }

    pub(super) async fn current(&self) -> Result<Arc<Line>, BrokerError> {
        let open = |line: &Option<Arc<Line>>| line.clone().filter(|line| locked(&line.waiting).is_some());
        if let Some(line) = open(&*self.current.read().await) {
            return Ok(line);
        }
        let mut current = self.current.write().await;
        if let Some(line) = open(&current) {
            return Ok(line);
        }
        let address = names::reply_family(self.node.manifest.context, self.owner) + &Uuid::new_v4().to_string();
        let consumer = self.node.broker.listen(&names::reply_exchange(self.owner), &address).await?;
        let line = Arc::new(Line { address, waiting: Mutex::new(Some(HashMap::new())) });
        self.node.spawn_background(Arc::clone(&line).receive(consumer, Arc::clone(&self.node), self.owner));
        Ok(Arc::clone(current.insert(line)))
    }
}

impl Line {
    pub(super) fn wait_for<'a>(&'a self, request_id: &str, in_flight: &'a Gauge) -> Waiter<'a> {
        let (sender, reply) = oneshot::channel();
        if let Some(waiting) = &mut *locked(&self.waiting) {
            waiting.insert(request_id.to_owned(), sender);
        }
        in_flight.inc();
        Waiter { line: self, request_id: request_id.to_owned(), reply, in_flight }
    }

    fn take(&self, request_id: &str) -> Option<oneshot::Sender<Bytes>> {
        locked(&self.waiting).as_mut()?.remove(request_id)
    }

    async fn receive(self: Arc<Self>, mut consumer: Box<dyn Consumer>, node: Arc<Node>, owner: &str) {
        while let Some(Delivery { message, .. }) = consumer.next().await {
            if node.context_of(&message.user_id) != Some(owner) {
                tracing::warn!(owner, user = message.user_id, "a reply that is not the owner's was dropped");
                node.metrics.refused("foreign_reply");
            } else if let Some(call) = self.take(&message.correlation_id) {
                let _ = call.send(message.body);
            }
        }
        // Every waiting call is released at once.
        locked(&self.waiting).take();
    }
}

impl Waiter<'_> {
    /// `None` if the reply queue was lost.
    pub(super) async fn reply(&mut self) -> Option<Bytes> {
        (&mut self.reply).await.ok()
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.line.take(&self.request_id);
        self.in_flight.dec();
    }
}
