//! Consuming, and settling what was consumed.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::task::Poll;

use futures_util::StreamExt;
use futures_util::future::join_all;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicRejectOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use lapin::{Channel, Connection};
use symbolon_core::BoxFuture;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::connection::{self, CLOSE_TIMEOUT, describe, promptly};
use super::properties::{incoming, short};
use crate::ports::{BrokerError, Consumer, Delivery, Verdict};

/// `None` asks the settler to finish.
type Settlement = Option<(u64, Verdict)>;

struct AmqpConsumer {
    channel: Channel,
    queue: String,
    /// A quorum queue fixes a consumer's prefetch, so widening adds a second one.
    streams: Vec<lapin::Consumer>,
    cancelled: bool,
    /// A work queue's own connection and settler.
    work: Option<(Connection, mpsc::UnboundedSender<Settlement>, JoinHandle<()>)>,
}

pub(super) async fn work(connection: Connection, queue: &str) -> Result<Box<dyn Consumer>, BrokerError> {
    let channel = promptly(connection.create_channel()).await?;
    let streams = vec![promptly(subscribe(&channel, queue, 1)).await?];
    let (settlements, waiting) = mpsc::unbounded_channel();
    let work = Some((connection, settlements, tokio::spawn(settle(channel.clone(), waiting))));
    Ok(Box::new(AmqpConsumer { channel, queue: queue.to_owned(), streams, cancelled: false, work }))
}

async fn subscribe(channel: &Channel, queue: &str, prefetch: u16) -> lapin::Result<lapin::Consumer> {
    channel.basic_qos(prefetch, Default::default()).await?;
    channel.basic_consume(short(queue)?, "".into(), Default::default(), FieldTable::default()).await
}

pub(super) async fn replies(
    connection: &Connection,
    exchange: &str,
    address: &str,
) -> Result<Box<dyn Consumer>, BrokerError> {
    promptly(async {
        let (channel, name) = (connection.create_channel().await?, short(address)?);
        let private = QueueDeclareOptions { exclusive: true, auto_delete: true, ..Default::default() };
        channel.queue_declare(name.clone(), private, FieldTable::default()).await?;
        // Consuming comes first, so that the queue goes with its channel if the binding is refused.
        let unsettled = BasicConsumeOptions { no_ack: true, ..Default::default() };
        let streams = vec![channel.basic_consume(name.clone(), "".into(), unsettled, FieldTable::default()).await?];
        channel.queue_bind(name.clone(), short(exchange)?, name, Default::default(), FieldTable::default()).await?;
        Ok(Box::new(AmqpConsumer { channel, queue: address.to_owned(), streams, cancelled: false, work: None })
            as Box<dyn Consumer>)
    })
    .await
}

impl AmqpConsumer {
    fn wrap(&self, delivery: lapin::message::Delivery) -> Delivery {
        let (tag, settlements) =
            (delivery.delivery_tag, self.work.as_ref().map(|(_, settlements, _)| settlements.clone()));
        let settle = Box::new(move |verdict| {
            // With the settler gone, so is the channel, and the broker delivers the message again.
            let _ = settlements.map(|settlements| settlements.send(Some((tag, verdict))));
        });
        Delivery { redelivered: delivery.redelivered, message: incoming(delivery), settle }
    }
}

impl Consumer for AmqpConsumer {
    fn next(&mut self) -> BoxFuture<'_, Option<Delivery>> {
        Box::pin(poll_fn(|cx| {
            for index in (0..self.streams.len()).rev() {
                match self.streams[index].poll_next_unpin(cx) {
                    Poll::Ready(Some(Ok(delivery))) => return Poll::Ready(Some(self.wrap(delivery))),
                    Poll::Ready(None) if self.cancelled => drop(self.streams.remove(index)),
                    Poll::Ready(ended) => {
                        let cause = ended
                            .and_then(Result::err)
                            .map_or("the broker cancelled it".to_owned(), |error| describe(&error));
                        tracing::warn!(queue = self.queue, cause, "a consumer ended");
                        return Poll::Ready(None);
                    }
                    Poll::Pending => {}
                }
            }
            if self.streams.is_empty() { Poll::Ready(None) } else { Poll::Pending }
        }))
    }

    fn widen(&mut self, more: u16) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            match promptly(subscribe(&self.channel, &self.queue, more)).await {
                Ok(stream) => self.streams.push(stream),
                // Ending makes the worker start afresh.
                Err(_) => self.streams.clear(),
            }
        })
    }

    fn cancel(&mut self) -> BoxFuture<'_, ()> {
        self.cancelled = true;
        Box::pin(async {
            let cancels =
                join_all(self.streams.iter().map(|stream| self.channel.basic_cancel(stream.tag(), Default::default())));
            if !timeout(CLOSE_TIMEOUT * 2, cancels).await.is_ok_and(|results| results.iter().all(Result::is_ok)) {
                self.streams.clear();
            }
        })
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            if let Some((_, settlements, _)) = &self.work {
                let _ = settlements.send(None);
            }
            let Some((connection, _, settler)) = self.work else { return };
            let _ = timeout(CLOSE_TIMEOUT, settler).await;
            // The broker applies a channel's settlements before it confirms that channel's close.
            let _ = timeout(CLOSE_TIMEOUT, self.channel.close(200, "closing".into())).await;
            connection::close(&connection).await;
        })
    }
}

/// Acknowledges a run of deliveries with one frame where it can, which spares a quorum queue a log
/// entry for each. A channel's tags count up from 1, so a gap is a delivery still being handled.
async fn settle(channel: Channel, mut waiting: mpsc::UnboundedReceiver<Settlement>) {
    let (mut batch, mut all_settled_to, mut settled_beyond) = (Vec::new(), 0, BTreeSet::new());
    while waiting.recv_many(&mut batch, usize::MAX).await > 0 {
        let mut acknowledged = Vec::new();
        for (tag, verdict) in batch.iter().flatten() {
            settled_beyond.insert(*tag);
            match verdict {
                Verdict::Acknowledge => acknowledged.push(*tag),
                // From RabbitMQ 4.3 a nack does not count towards the delivery limit.
                Verdict::Reject => drop(channel.basic_reject(*tag, BasicRejectOptions { requeue: false }).await),
            }
        }
        while settled_beyond.remove(&(all_settled_to + 1)) {
            all_settled_to += 1;
        }
        let run = acknowledged.iter().copied().filter(|tag| *tag <= all_settled_to).max().map(|tag| (tag, true));
        let singles = acknowledged.iter().filter(|tag| **tag > all_settled_to).map(|tag| (*tag, false));
        join_all(
            run.into_iter().chain(singles).map(|(tag, multiple)| channel.basic_ack(tag, BasicAckOptions { multiple })),
        )
        .await;
        if batch.drain(..).any(|settlement| settlement.is_none()) {
            return;
        }
    }
}
