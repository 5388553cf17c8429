//! Confirmed, mandatory publishing.
//!
//! lapin attaches a return to whichever confirm comes next, so one confirm says nothing about its own
//! message. Each channel therefore publishes a batch, awaits all of its confirms, and only then
//! matches the returns to their messages.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::{Channel, Confirmation};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::connection::{Shared, describe, promptly};
use super::properties::{outgoing, short};
use crate::adaptors::batching::Batching;
use symbolon_engine::locked;
use symbolon_engine::ports::{BrokerError, Message, Published};

const AWAITED: Batching = Batching {
    members: 128,
    bytes: 256 << 10,
    at_once: 4,
    full_beside: 0,
    head_start: Duration::from_secs(1),
    pace: Duration::ZERO,
};
/// The outbox's events and commands. A batch of them costs the broker one disk write.
const UNHURRIED: Batching = Batching { pace: Duration::from_millis(20), ..AWAITED };
const IDLE_CHANNELS: usize = AWAITED.at_once + UNHURRIED.at_once;
/// A queue that has lost its majority never confirms.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(10);

type Job = (Message, oneshot::Sender<Published>);

pub(super) struct Publisher {
    pub(super) connection: Arc<Shared>,
    awaited: mpsc::UnboundedSender<Job>,
    unhurried: mpsc::UnboundedSender<Job>,
}

impl Publisher {
    pub(super) fn start(connection: Shared) -> Self {
        let connection = Arc::new(connection);
        let channels = Arc::new(Channels { connection: Arc::clone(&connection), idle: Mutex::default() });
        let [awaited, unhurried] = [AWAITED, UNHURRIED].map(|batching| {
            let channels = Arc::clone(&channels);
            batching.start(|(message, _): &Job| message.body.len(), move |batch| Arc::clone(&channels).finish(batch))
        });
        Self { connection, awaited, unhurried }
    }

    pub(super) async fn publish(&self, message: Message) -> Published {
        if self.connection.is_blocked() {
            return Published::NotSent("the broker is short of memory or disk, and blocks publishers".to_owned());
        }
        let queue = if message.is_background { &self.unhurried } else { &self.awaited };
        let (done, outcome) = oneshot::channel();
        let _ = queue.send((message, done));
        outcome.await.unwrap_or_else(|_| Published::Unconfirmed("the service is stopping".to_owned()))
    }
}

struct Channels {
    connection: Arc<Shared>,
    /// Each has had all of its confirms.
    idle: Mutex<Vec<Channel>>,
}

impl Channels {
    async fn finish(self: Arc<Self>, mut batch: Vec<Job>) {
        if batch.iter().all(|(_, done)| done.is_closed()) {
            return;
        }
        match self.publish(&mut batch).await {
            Ok(outcomes) => batch.into_iter().zip(outcomes).for_each(|((_, done), outcome)| drop(done.send(outcome))),
            // One refused message closes the channel on its whole batch. Alone, the others pass.
            Err(cause) => {
                let is_shared = batch.len() > 1;
                for mut alone in batch.into_iter().map(|job| vec![job]) {
                    let again = is_shared && self.connection.is_open();
                    let outcome = match if again { self.publish(&mut alone).await } else { Ok(Vec::new()) } {
                        Ok(outcomes) if outcomes == [Published::Routed] => Published::Routed,
                        Ok(_) => Published::Unconfirmed(cause.clone()),
                        Err(own_cause) => Published::Unconfirmed(own_cause),
                    };
                    let _ = alone.pop().map(|(_, done)| done.send(outcome));
                }
            }
        }
    }

    async fn take(&self) -> Result<Channel, BrokerError> {
        if let Some(channel) = std::iter::from_fn(|| locked(&self.idle).pop()).find(|idle| idle.status().connected()) {
            return Ok(channel);
        }
        let channel = promptly(self.connection.get().await?.create_channel()).await?;
        promptly(channel.confirm_select(ConfirmSelectOptions::default())).await?;
        Ok(channel)
    }

    fn give_back(&self, channel: Channel) {
        let mut idle = locked(&self.idle);
        if idle.len() < IDLE_CHANNELS {
            idle.push(channel);
        }
    }

    /// It drops the jobs that were given up. An error says why the channel ended, which leaves all in doubt.
    async fn publish(&self, batch: &mut Vec<Job>) -> Result<Vec<Published>, String> {
        let channel = match self.take().await {
            Ok(channel) => channel,
            Err(error) => return Ok(vec![Published::NotSent(error.cause); batch.len()]),
        };
        batch.retain(|(_, done)| !done.is_closed());
        let user = self.connection.endpoint.user();
        let confirms = join_all(batch.iter().map(|(message, _)| confirm(&channel, message, user)));
        let Ok(confirms) = timeout(CONFIRM_TIMEOUT, confirms).await else {
            return Ok(vec![Published::Unconfirmed("the broker did not confirm it in time".to_owned()); batch.len()]);
        };
        // A return may have gone to a confirm that failed.
        let confirms = confirms.into_iter().collect::<Result<Vec<_>, _>>().map_err(|error| describe(&error))?;
        self.give_back(channel);

        let accepted: Vec<bool> = confirms.iter().map(Confirmation::is_ack).collect();
        let returns: Vec<_> = confirms.into_iter().filter_map(Confirmation::take_message).collect();
        let was_returned = |message: &Message| {
            returns.iter().any(|returned| {
                returned.routing_key.as_str() == message.routing_key
                    && returned.exchange.as_str() == message.exchange
                    && returned.properties.message_id().as_ref().is_some_and(|id| id.as_str() == message.message_id)
            })
        };
        let outcome = |((message, _), accepted): (&Job, bool)| match accepted {
            _ if was_returned(message) => Published::Returned,
            true => Published::Routed,
            // A full queue refuses, but so does one that loses its leader after taking the message.
            false => Published::Unconfirmed("the queue did not confirm it; it may be full".to_owned()),
        };
        Ok(batch.iter().zip(accepted).map(outcome).collect())
    }
}

async fn confirm(channel: &Channel, message: &Message, user: &str) -> lapin::Result<Confirmation> {
    let options = BasicPublishOptions { mandatory: true, immediate: false };
    let exchange = short(&message.exchange)?;
    let key = short(&message.routing_key)?;
    channel.basic_publish(exchange, key, options, &message.body, outgoing(message, user)?).await?.await
}
