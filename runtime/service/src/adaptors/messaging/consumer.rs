//! Consuming a work queue, or a reply queue.

use std::future::poll_fn;
use std::task::Poll;

use futures_util::StreamExt;
use futures_util::future::join_all;
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use lapin::{Channel, Connection};
use symbolon_core::BoxFuture;
use tokio::time::timeout;

use super::connection::{self, BROKER_TIMEOUT, CLOSE_TIMEOUT, describe, promptly, within};
use super::properties::{incoming, short};
use super::settler::Settler;
use symbolon_engine::ports::{BrokerError, Consumer, Delivery};

struct AmqpConsumer {
    channel: Channel,
    queue: String,
    /// A quorum queue fixes a consumer's prefetch, so widening adds a second one.
    streams: Vec<lapin::Consumer>,
    cancelled: bool,
    /// A work queue's own connection and settler.
    work: Option<(Connection, Settler)>,
}

pub(super) async fn work(connection: Connection, queue: &str) -> Result<Box<dyn Consumer>, BrokerError> {
    let channel = promptly(connection.create_channel()).await?;
    let streams = vec![promptly(subscribe(&channel, queue, 1)).await?];
    let work = Some((connection, Settler::start(channel.clone(), 1)));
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
        let channel = connection.create_channel().await?;
        let name = short(address)?;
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
        let settle = match &self.work {
            Some((_, settler)) => settler.hold(delivery.delivery_tag),
            None => Box::new(drop),
        };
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

    fn raise_prefetch(&mut self, more: u16) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            match within(BROKER_TIMEOUT, subscribe(&self.channel, &self.queue, more)).await {
                Ok(stream) => {
                    self.streams.push(stream);
                    self.work.iter().for_each(|(_, settler)| settler.raise_prefetch(more));
                }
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
            let Some((connection, settler)) = self.work else { return };
            settler.finish().await;
            // The broker applies a channel's settlements before it confirms that channel's close.
            let _ = timeout(CLOSE_TIMEOUT, self.channel.close(200, "closing".into())).await;
            connection::close(&connection).await;
        })
    }
}
