//! One call: check the grant, wait for a slot, and make attempts until one is answered or the time is up.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use symbolon_core::{BoxFuture, CallError, Code, Refusal};
use symbolon_wire::{Answer, Outgoing, Transport};
use tokio::time::{Instant, timeout_at};
use tracing::Instrument;

use super::attempt::{CallAttempts, Callee};
use super::reply_queue::ReplyQueues;
use super::slots::Slots;
use crate::backoff::{Backoff, whole_milliseconds};
use crate::clock::after;
use crate::manifest::Name;
use crate::node::Node;

/// Keeps a deadline within what a timestamp and a timer can hold.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// Sends a context's requests, and waits for their replies.
pub(crate) struct Client {
    node: Arc<Node>,
    /// By the key of each kind that the context may send.
    callees: HashMap<Name, Callee>,
    slots: Slots,
}

impl Transport for Client {
    fn send<'a>(&'a self, key: &'a str, request: Outgoing) -> BoxFuture<'a, Result<Answer, CallError>> {
        Box::pin(self.call(key, request))
    }
}

impl Client {
    pub(crate) fn new(node: &Arc<Node>) -> Self {
        let manifest = &node.manifest;
        let mut reply_queues_by_owner = HashMap::new();
        let mut callees = HashMap::new();
        for kind in manifest.sendable() {
            let reply_queues = reply_queues_by_owner
                .entry(&kind.owner)
                .or_insert_with(|| Arc::new(ReplyQueues::new(node, kind.owner.clone())));
            let of_same_owner = manifest.knows.iter().filter(|other| other.owner == kind.owner);
            let callee = Callee {
                kind: kind.clone(),
                reply_numbers: of_same_owner.map(|other| other.reply_number).collect(),
                reply_queues: Arc::clone(reply_queues),
            };
            callees.insert(kind.key.clone(), callee);
        }
        Self { node: Arc::clone(node), callees, slots: Slots::new(node.limits.calls_in_flight) }
    }

    async fn call(&self, key: &str, request: Outgoing) -> Result<Answer, CallError> {
        let span = tracing::info_span!("call", otel.name = key, otel.kind = "client");
        let result = match self.authorise(key, &request) {
            Ok(callee) => self.make_attempts(callee, request).instrument(span).await,
            Err(refusal) => Err(CallError::Refused(refusal)),
        };
        let label = match &result {
            Ok(_) => "OK",
            Err(CallError::Refused(refusal)) => refusal.code.name(),
            Err(CallError::Rejected(never)) => match *never {},
            Err(CallError::NotSent(_)) => "not_sent",
            Err(CallError::OutcomeUnknown(_)) => "outcome_unknown",
        };
        let name = self.callees.get(key).map_or_else(|| key.into(), |callee| callee.kind.key.clone());
        self.node.metrics.count_call(name, label);
        result
    }

    /// Without a grant, the broker would close the channel or the owner would stay silent. This says why at once.
    fn authorise(&self, key: &str, request: &Outgoing) -> Result<&Callee, Refusal> {
        let denied = |deed: &str| {
            let message = format!("broker.json does not let `{}` {deed} `{key}`", self.node.context_name());
            Refusal::new(Code::PermissionDenied, message)
        };
        let callee = self.callees.get(key).ok_or_else(|| denied("send"))?;
        if request.call.actor.is_some() && !self.node.manifest.vouches_to.contains(&callee.kind.owner) {
            return Err(denied("vouch for an actor in"));
        }
        Ok(callee)
    }

    async fn make_attempts(&self, callee: &Callee, request: Outgoing) -> Result<Answer, CallError> {
        let timeout = request.call.timeout.min(LONGEST_TIMEOUT);
        let may_retry = request.call.retries;
        let gives_up_at = Instant::now() + timeout;
        let now = self.node.clock.now();
        let mut attempts = CallAttempts::new(&self.node, callee, request, now, after(now, timeout));
        let trying = async {
            // Half of the time is kept for the owner. A call that is sent with none left is work that nobody reads.
            let _slot = self.slots.take(whole_milliseconds(timeout / 2)).await?;
            let mut backoff = Backoff::short();
            loop {
                match attempts.next().await {
                    Some(result) => return Some(result),
                    None if may_retry => backoff.wait().await,
                    None => return None,
                }
            }
        };
        match self.node.closed.run_until_cancelled(timeout_at(gives_up_at, trying)).await {
            Some(Ok(Some(result))) => result,
            // The replica has closed, the time is up, or no further attempt may be made.
            _ => Err(attempts.give_up()),
        }
    }
}
