//! The way through the delay queues, and into the dead queue.
//!
//! A copy is published under our own name, with its sender, its subscription and its attempts in
//! headers, and the original is acknowledged only once that copy is confirmed.

use symbolon_core::Fault;
use symbolon_wire::names::{self, headers};

use super::guard::cut_short;
use crate::backoff::Backoff;
use crate::node::Node;
use crate::ports::{Message, Published, Verdict};
use crate::telemetry::trace;

pub(super) const DEAD: &str = "dead";
/// How often a message may meet a replica that does not know it, before that uses up attempts.
const MOST_PASSES: usize = 20;

/// A message that passed the receiver's checks, and could not be finished.
pub(super) struct Unfinished<'a> {
    pub(super) node: &'a Node,
    pub(super) queue: &'a str,
    pub(super) sender: &'a str,
    /// The copy of an event is for this one alone.
    pub(super) subscription: Option<&'a str>,
    pub(super) message: &'a Message,
}

impl Unfinished<'_> {
    /// A header counts only on our own retry. A replay starts afresh.
    fn count(&self, header: &str) -> usize {
        let is_retry = self.message.exchange == names::due_exchange(self.node.manifest.context);
        self.message.headers.get(header).filter(|_| is_retry).and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    /// Uses up an attempt. Gives the verdict, and the outcome to count.
    pub(super) async fn failed(&self, fault: &Fault) -> (Verdict, &'static str) {
        let (before, error) = (self.count(headers::ATTEMPTS), cut_short(fault));
        let attempts = before.saturating_add(1);
        let (target, outcome) = match self.node.manifest.retry_seconds.get(before).filter(|_| fault.is_passing()) {
            Some(seconds) => {
                tracing::warn!(error, attempts, seconds, "it failed, and will be tried again");
                (names::delay_queue(self.queue, *seconds), "retried")
            }
            None => {
                tracing::error!(error, attempts, "it failed, and is dead-lettered");
                (names::dead_queue(self.queue), DEAD)
            }
        };
        (self.republish(target, [(headers::ATTEMPTS, attempts.to_string()), (headers::ERROR, error)]).await, outcome)
    }

    /// Waits in the shortest delay queue, and uses up no attempt. `None` if there is no such queue.
    pub(super) async fn step_aside(&self) -> Option<Verdict> {
        self.delay(self.count(headers::PASSES)).await
    }

    /// The same, for another replica to take. `None` also if it has been passed on too often.
    pub(super) async fn pass_on(&self) -> Option<Verdict> {
        let passes = Some(self.count(headers::PASSES)).filter(|passes| *passes < MOST_PASSES)?;
        self.delay(passes + 1).await
    }

    async fn delay(&self, passes: usize) -> Option<Verdict> {
        let target = names::delay_queue(self.queue, *self.node.manifest.retry_seconds.iter().min()?);
        Some(self.republish(target, [(headers::PASSES, passes.to_string())]).await)
    }

    async fn republish(&self, target: String, changed: impl IntoIterator<Item = (&'static str, String)>) -> Verdict {
        let counts = [headers::ATTEMPTS, headers::PASSES].map(|header| (header, self.count(header).to_string()));
        let own = (counts.into_iter().chain([(headers::CALLER, self.sender.to_owned())]))
            .chain(self.subscription.map(|name| (headers::SUBSCRIPTION, name.to_owned())))
            .chain(changed);
        let mut headers = trace::extract(&self.message.headers);
        headers.extend(own.map(|(name, value)| (name.to_owned(), value)));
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
