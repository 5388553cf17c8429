//! The loop that every work queue has: consume, hand each delivery to a pipeline, reconnect, and drain.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::backoff::Backoff;
use crate::node::Node;
use crate::ports::{Consumer, Delivery, Message, Verdict};

/// Handles the messages of one queue.
pub(crate) trait Pipeline: Send + Sync + 'static {
    fn queue(&self) -> &str;

    /// Returns only once the message may leave its queue.
    fn handle(&self, message: Message) -> impl Future<Output = Verdict> + Send;
}

struct Worker<P> {
    node: Arc<Node>,
    pipeline: P,
    /// The prefetch bounds the work of one connection. These also count what a lost connection left running.
    slots: Arc<Semaphore>,
}

/// The worker takes no message before `may_start` has ended.
pub(crate) fn start_worker(
    node: &Arc<Node>,
    pipeline: impl Pipeline,
    may_start: impl Future<Output = ()> + Send + 'static,
) {
    node.readiness.set_down(pipeline.queue());
    let slots = Arc::new(Semaphore::new(node.limits.concurrency.into()));
    let worker = Arc::new(Worker { node: Arc::clone(node), pipeline, slots });
    node.work.spawn(async move {
        worker.node.draining.run_until_cancelled(may_start).await;
        worker.run().await;
    });
}

impl<P: Pipeline> Worker<P> {
    async fn run(self: Arc<Self>) {
        let node = &self.node;
        let queue = self.pipeline.queue();
        let open_consumer = async || {
            // Losing a consumer raises its messages' delivery counts. So none is opened while a message is blocked.
            node.readiness.until_unblocked(queue).await;
            node.broker.consume(queue).await
        };
        let mut backoff = Backoff::short();
        let mut _blocked = None;
        while let Some(opened) = node.draining.run_until_cancelled(open_consumer()).await {
            match opened {
                Ok(mut consumer) => {
                    _blocked = None;
                    tracing::info!(queue, "consuming");
                    node.readiness.set_up(queue);
                    node.halted.run_until_cancelled(self.consume(&mut *consumer, &mut backoff)).await;
                    node.readiness.set_down(queue);
                    consumer.close().await;
                }
                Err(error) => _blocked = Some(node.readiness.block("the broker", error.cause)),
            }
            node.draining.run_until_cancelled(backoff.wait()).await;
        }
    }

    /// Returns when the consumer is lost, or the replica has drained.
    async fn consume(self: &Arc<Self>, consumer: &mut dyn Consumer, backoff: &mut Backoff) {
        let node = &self.node;
        let concurrency = node.limits.concurrency;
        // The broker counts a crash against every message that was prefetched, and delivers those again first. They are
        // taken one at a time, so that a message which kills the process takes no other to the dead queue with it.
        let mut prefetch_is_one = true;
        while let Some(next) = node.draining.run_until_cancelled(consumer.next()).await {
            let Some(delivery) = next else {
                node.metrics.consumers_lost.inc();
                return;
            };
            let is_first_delivery = !delivery.redelivered;
            self.spawn(delivery).await;
            if prefetch_is_one && is_first_delivery {
                prefetch_is_one = false;
                backoff.reset();
                if concurrency > 1 {
                    consumer.raise_prefetch(concurrency - 1).await;
                }
            }
        }

        // Draining: finish what was on its way, and keep the consumer open until each delivery has its verdict.
        consumer.cancel().await;
        while let Some(delivery) = consumer.next().await {
            self.spawn(delivery).await;
        }
        let _ = self.slots.acquire_many(concurrency.into()).await;
    }

    async fn spawn(self: &Arc<Self>, delivery: Delivery) {
        let slot = Arc::clone(&self.slots).acquire_owned().await;
        let worker = Arc::clone(self);
        self.node.spawn_work(async move {
            let verdict = worker.pipeline.handle(delivery.message).await;
            (delivery.settle)(verdict);
            drop(slot);
        });
    }
}
