//! Confirmed, mandatory publishing.
//!
//! lapin attaches a return to whichever confirm comes next, so one confirm says nothing about its own
//! message. Each channel therefore publishes a batch, awaits all of its confirms, and only then
//! matches the returns to their messages. Several channels take turns, so no batch holds up the next.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::{Channel, Confirmation};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::timeout;

use super::connection::{Shared, describe, promptly};
use super::properties::{outgoing, short};
use crate::ports::{BrokerError, Message, Published};

const CHANNELS: usize = 4;
const BATCH: usize = 128;
const QUEUED: usize = 1024;
/// A queue that has lost its majority never confirms, and must not keep a channel from the others.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(10);

type Job = (Message, oneshot::Sender<Published>);

pub(super) struct Publisher {
    pub(super) connection: Arc<Shared>,
    jobs: mpsc::Sender<Job>,
}

impl Publisher {
    pub(super) fn start(connection: Shared) -> Self {
        let (jobs, waiting) = mpsc::channel(QUEUED);
        let (connection, waiting) = (Arc::new(connection), Arc::new(Mutex::new(waiting)));
        for _ in 0..CHANNELS {
            tokio::spawn(
                Lane { connection: Arc::clone(&connection), channel: None, was_refused: false }
                    .run(Arc::clone(&waiting)),
            );
        }
        Self { connection, jobs }
    }

    pub(super) async fn publish(&self, message: Message) -> Published {
        if self.connection.is_blocked() {
            return Published::NotSent("the broker is short of memory or disk, and blocks publishers".to_owned());
        }
        let (done, outcome) = oneshot::channel();
        let _ = self.jobs.send((message, done)).await;
        outcome.await.unwrap_or_else(|_| Published::Unknown("the service is stopping".to_owned()))
    }
}

struct Lane {
    connection: Arc<Shared>,
    channel: Option<Channel>,
    /// Whether an error ended the last batch.
    was_refused: bool,
}

impl Lane {
    async fn run(mut self, waiting: Arc<Mutex<mpsc::Receiver<Job>>>) {
        let mut batch = Vec::new();
        while waiting.lock().await.recv_many(&mut batch, BATCH).await > 0 {
            batch.retain(|(_, done)| !done.is_closed());
            self.was_refused = false;
            let outcomes = self.publish(&batch).await;
            let lost_together = self.was_refused && batch.len() > 1;
            for (job, mut outcome) in batch.drain(..).zip(outcomes) {
                // One refused message closes the channel on its whole batch. Alone, the others pass.
                if lost_together && self.connection.is_open() {
                    outcome = match self.publish(std::slice::from_ref(&job)).await.pop() {
                        Some(Published::Routed) => Published::Routed,
                        Some(Published::Unknown(own_cause)) => Published::Unknown(own_cause),
                        _ => outcome,
                    };
                }
                let _ = job.1.send(outcome);
            }
        }
    }

    async fn open(&mut self) -> Result<&Channel, BrokerError> {
        let channel = match self.channel.take().filter(|channel| channel.status().connected()) {
            Some(channel) => channel,
            None => {
                let channel = promptly(self.connection.get().await?.create_channel()).await?;
                promptly(channel.confirm_select(ConfirmSelectOptions::default())).await?;
                channel
            }
        };
        Ok(self.channel.insert(channel))
    }

    async fn publish(&mut self, batch: &[Job]) -> Vec<Published> {
        let endpoint = Arc::clone(&self.connection.endpoint);
        let channel = match self.open().await {
            Ok(channel) => channel,
            Err(error) => return vec![Published::NotSent(error.cause); batch.len()],
        };
        let confirms = join_all(batch.iter().map(|(message, _)| confirm(channel, message, endpoint.user())));
        let Ok(confirms) = timeout(CONFIRM_TIMEOUT, confirms).await else {
            self.channel = None;
            return vec![Published::Unknown("the broker did not confirm it in time".to_owned()); batch.len()];
        };
        if let Some(error) = confirms.iter().find_map(|confirm| confirm.as_ref().err()) {
            // A return may have gone to a confirm that failed.
            (self.channel, self.was_refused) = (None, true);
            return vec![Published::Unknown(describe(error)); batch.len()];
        }
        let accepted: Vec<bool> = confirms.iter().flatten().map(Confirmation::is_ack).collect();
        let returns: Vec<_> = confirms.into_iter().flatten().filter_map(Confirmation::take_message).collect();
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
            false => Published::Unknown("the queue did not confirm it; it may be full".to_owned()),
        };
        batch.iter().zip(accepted).map(outcome).collect()
    }
}

async fn confirm(channel: &Channel, message: &Message, user: &str) -> lapin::Result<Confirmation> {
    let options = BasicPublishOptions { mandatory: true, immediate: false };
    let (exchange, key) = (short(&message.exchange)?, short(&message.routing_key)?);
    channel.basic_publish(exchange, key, options, &message.body, outgoing(message, user)?).await?.await
}
