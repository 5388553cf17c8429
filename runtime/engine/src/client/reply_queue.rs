//! A reply queue, and the calls that wait on it. Each connection gets a new address.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use prometheus_client::metrics::gauge::Gauge;
use symbolon_core::Uuid;
use symbolon_wire::{Bytes, names};
use tokio::sync::oneshot;

use crate::manifest::Name;
use crate::mutex::locked;
use crate::node::Node;
use crate::ports::{BrokerError, Consumer, Delivery};

/// The reply queue for one owner. It is made when it is first needed, and anew after it was lost.
pub(super) struct ReplyQueues {
    node: Arc<Node>,
    owner: Name,
    current: tokio::sync::RwLock<Option<Arc<ReplyQueue>>>,
}

pub(super) struct ReplyQueue {
    pub(super) address: String,
    /// By request id. `None` once the queue is gone.
    waiting: Mutex<Option<HashMap<String, oneshot::Sender<Bytes>>>>,
}

/// Dropping it forgets the call, however that call ended.
pub(super) struct Waiter<'a> {
    queue: &'a ReplyQueue,
    request_id: String,
    reply: oneshot::Receiver<Bytes>,
    in_flight: &'a Gauge,
}

impl ReplyQueues {
    pub(super) fn new(node: &Arc<Node>, owner: Name) -> Self {
        Self { node: Arc::clone(node), owner, current: tokio::sync::RwLock::default() }
    }

    pub(super) async fn current(&self) -> Result<Arc<ReplyQueue>, BrokerError> {
        let open = |queue: &Option<Arc<ReplyQueue>>| queue.clone().filter(|queue| locked(&queue.waiting).is_some());
        if let Some(queue) = open(&*self.current.read().await) {
            return Ok(queue);
        }
        let mut current = self.current.write().await;
        if let Some(queue) = open(&current) {
            return Ok(queue);
        }
        let address = names::reply_family(self.node.context_name(), &self.owner) + &Uuid::new_v4().to_string();
        let consumer = self.node.broker.listen(&names::reply_exchange(&self.owner), &address).await?;
        let queue = Arc::new(ReplyQueue { address, waiting: Mutex::new(Some(HashMap::new())) });
        self.node.spawn_background(Arc::clone(&queue).receive(consumer, Arc::clone(&self.node), self.owner.clone()));
        Ok(Arc::clone(current.insert(queue)))
    }
}

impl ReplyQueue {
    pub(super) fn wait_for<'a>(&'a self, request_id: &str, in_flight: &'a Gauge) -> Waiter<'a> {
        let (sender, reply) = oneshot::channel();
        if let Some(waiting) = &mut *locked(&self.waiting) {
            waiting.insert(request_id.to_owned(), sender);
        }
        in_flight.inc();
        Waiter { queue: self, request_id: request_id.to_owned(), reply, in_flight }
    }

    fn take(&self, request_id: &str) -> Option<oneshot::Sender<Bytes>> {
        locked(&self.waiting).as_mut()?.remove(request_id)
    }

    async fn receive(self: Arc<Self>, mut consumer: Box<dyn Consumer>, node: Arc<Node>, owner: Name) {
        while let Some(Delivery { message, .. }) = consumer.next().await {
            if node.context_of(&message.user_id) != Some(&*owner) {
                tracing::warn!(owner = &*owner, user = message.user_id, "a reply that is not the owner's was dropped");
                node.metrics.count_inadmissible("foreign_reply");
            } else if let Some(call) = self.take(&message.correlation_id) {
                let _ = call.send(message.body);
            }
        }
        // The queue is gone. Dropping the senders ends the attempt of every call that waits on it.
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
        self.queue.take(&self.request_id);
        self.in_flight.dec();
    }
}
