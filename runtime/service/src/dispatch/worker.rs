//! The loop that every work queue shares: consume, dispatch, reconnect, drain.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::backoff::Backoff;
use crate::node::Node;
use crate::ports::{Consumer, Delivery, Message, Verdict};

/// Handles the messages of one queue.
pub(crate) trait Dispatcher: Send + Sync + 'static {
    /// Returns only once the message may leave its queue.
    fn dispatch(&self, message: Message) -> impl Future<Output = Verdict> + Send;
}

struct Worker<D> {
    node: Arc<Node>,
    queue: String,
    dispatcher: D,
    /// The prefetch bounds one connection's work. This also counts what a lost one left running.
    slots: Arc<Semaphore>,
}

/// It waits up to `first_load_wait` for the copies to be loaded, which spares the first requests a retry.
pub(crate) fn start(node: &Arc<Node>, queue: String, dispatcher: impl Dispatcher, first_load_wait: Duration) {
    node.metrics.readiness.set(&queue, false);
    let slots = Arc::new(Semaphore::new(node.limits.concurrency.into()));
    node.work.spawn(Arc::new(Worker { node: Arc::clone(node), queue, dispatcher, slots }).run(first_load_wait));
}

impl<D: Dispatcher> Worker<D> {
    async fn run(self: Arc<Self>, first_load_wait: Duration) {
        let node = &self.node;
        let queue = self.queue.as_str();
        let _ = tokio::time::timeout(first_load_wait, node.first_loads.until_all_loaded()).await;
        let mut backoff = Backoff::brisk();
        let open = async || {
            // Each consumer that is lost counts against its messages, so none is opened while one of them still waits.
            node.metrics.readiness.until_mended(queue).await;
            node.broker.consume(queue).await
        };
        let mut _not_ready = None;
        while let Some(opened) = node.draining.run_until_cancelled(open()).await {
            match opened {
                Ok(mut consumer) => {
                    _not_ready = None;
                    tracing::info!(queue, "consuming");
                    node.metrics.readiness.set(queue, true);
                    node.halted.run_until_cancelled(self.consume(&mut *consumer, &mut backoff)).await;
                    node.metrics.readiness.set(queue, false);
                    consumer.close().await;
                }
                Err(error) => _not_ready = Some(node.metrics.readiness.not_ready("the broker", error.cause)),
            }
            node.draining.run_until_cancelled(backoff.wait()).await;
        }
    }

    async fn consume(self: &Arc<Self>, consumer: &mut dyn Consumer, backoff: &mut Backoff) {
        let (node, concurrency) = (&self.node, self.node.limits.concurrency);
        // The broker counts a crash against every prefetched message. What it delivers again comes
        // first, so that is taken one at a time, and a message that kills us takes no neighbour along.
        let mut is_wary = true;
        while let Some(next) = node.draining.run_until_cancelled(consumer.next()).await {
            let Some(delivery) = next else {
                node.metrics.consumers_lost.inc();
                return;
            };
            let is_fresh = !delivery.redelivered;
            self.spawn(delivery).await;
            if is_wary && is_fresh {
                is_wary = false;
                backoff.reset();
                if concurrency > 1 {
                    consumer.widen(concurrency - 1).await;
                }
            }
        }
        consumer.cancel().await;
        while let Some(delivery) = consumer.next().await {
            self.spawn(delivery).await;
        }
        let _ = self.slots.acquire_many(concurrency.into()).await;
    }

    async fn spawn(self: &Arc<Self>, Delivery { message, settle, .. }: Delivery) {
        let (worker, slot) = (Arc::clone(self), Arc::clone(&self.slots).acquire_owned().await);
        self.node.spawn_work(async move {
            settle(worker.dispatcher.dispatch(message).await);
            drop(slot);
        });
    }
}
