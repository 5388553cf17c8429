//! The way through the delay queues, and into the dead queue.
//!
//! A copy is published under our own name, with its sender and its attempts in headers, and the
//! original is acknowledged only once that copy is confirmed.

use symbolon_core::Fault;
use symbolon_wire::names;

use super::guard::cut_short;
use crate::backoff::Backoff;
use crate::node::Node;
use crate::ports::{Message, Published, Verdict};
use crate::telemetry::trace;

pub(super) const CALLER: &str = "x-symbolon-caller";
const ATTEMPTS: &str = "x-symbolon-attempts";
const ERROR: &str = "x-symbolon-error";

/// A message that passed the receiver's checks, and could not be finished.
pub(super) struct Unfinished<'a> {
    pub(super) node: &'a Node,
    pub(super) queue: &'a str,
    pub(super) sender: &'a str,
    pub(super) message: &'a Message,
}

impl Unfinished<'_> {
    /// The header counts only on our own retry. A replay starts afresh.
    fn failed_attempts(&self) -> usize {
        let is_retry = self.message.exchange == names::due_exchange(self.node.manifest.context);
        self.message.headers.get(ATTEMPTS).filter(|_| is_retry).and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    /// Whether `fault` is the end of the message.
    pub(super) fn is_fatal(&self, fault: &Fault) -> bool {
        self.next_delay(fault).is_none()
    }

    fn next_delay(&self, fault: &Fault) -> Option<u32> {
        self.node.manifest.retry_seconds.get(self.failed_attempts()).copied().filter(|_| fault.is_passing())
    }

    /// Uses up an attempt.
    pub(super) async fn failed(&self, fault: &Fault) -> Verdict {
        let (attempts, error) = (self.failed_attempts() + 1, cut_short(fault));
        let target = match self.next_delay(fault) {
            Some(seconds) => {
                tracing::warn!(error, attempts, seconds, "it failed, and will be tried again");
                names::delay_queue(self.queue, seconds)
            }
            None => {
                tracing::error!(error, attempts, "it failed, and is dead-lettered");
                names::dead_queue(self.queue)
            }
        };
        self.republish(target, attempts, Some(error)).await
    }

    /// Steps aside for `seconds`, and uses up no attempt.
    pub(super) async fn delayed(&self, seconds: u32) -> Verdict {
        self.republish(names::delay_queue(self.queue, seconds), self.failed_attempts(), None).await
    }

    async fn republish(&self, target: String, attempts: usize, error: Option<String>) -> Verdict {
        let mut headers = trace::extract(&self.message.headers);
        headers.extend([(CALLER.to_owned(), self.sender.to_owned()), (ATTEMPTS.to_owned(), attempts.to_string())]);
        headers.extend(error.map(|error| (ERROR.to_owned(), error)));
        let copy = Message {
            exchange: names::retry_exchange(self.node.manifest.context),
            routing_key: target,
            headers,
            ..self.message.clone()
        };
        let mut backoff = Backoff::brisk();
        loop {
            match self.node.broker.publish(copy.clone()).await {
                Published::Routed => return Verdict::Acknowledge,
                Published::Returned => {
                    tracing::error!(
                        queue = copy.routing_key,
                        "the broker lacks this queue, so the message is dead-lettered; provision it"
                    );
                    return Verdict::Reject;
                }
                Published::NotSent(_) | Published::Unknown(_) => backoff.wait().await,
            }
        }
    }
}
