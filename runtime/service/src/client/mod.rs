//! The transport under every typed client.

mod attempt;
mod line;
mod places;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use symbolon_core::{BoxFuture, CallError, Code, Refusal};
use symbolon_wire::{Answer, Outgoing, Transport};
use tokio::time::{Instant, timeout_at};
use tracing::Instrument;

use crate::backoff::{Backoff, whole_milliseconds};
use crate::clock::after;
use crate::node::Node;
use attempt::Attempts;
use line::Lines;
use places::Places;

/// Keeps a deadline within what a timestamp and a timer can hold.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// Clients are made before their service starts, and begin to work when it does.
#[derive(Default)]
pub(crate) struct LateClient(pub(crate) OnceLock<Client>);

pub(crate) struct Client {
    node: Arc<Node>,
    /// The reply queues of the owners that this context may call, by the key of each granted kind.
    lines: HashMap<&'static str, Arc<Lines>>,
    in_flight: Places,
}

impl Transport for LateClient {
    fn send(&self, request: Outgoing) -> BoxFuture<'_, Result<Answer, CallError>> {
        let Some(client) = self.0.get() else {
            return Box::pin(std::future::ready(Err(CallError::NotSent("the service has not started".to_owned()))));
        };
        let span = tracing::info_span!("call", otel.name = request.kind.key, otel.kind = "client");
        Box::pin(client.counted(request).instrument(span))
    }
}

impl Client {
    pub(crate) fn new(node: &Arc<Node>) -> Self {
        let mut by_owner = HashMap::new();
        let lines = node.manifest.sends.iter().map(|kind| {
            (
                kind.key,
                Arc::clone(
                    by_owner.entry(kind.owner.name).or_insert_with(|| Arc::new(Lines::new(node, kind.owner.name))),
                ),
            )
        });
        Self { lines: lines.collect(), node: Arc::clone(node), in_flight: Places::new(node.limits.calls_in_flight) }
    }

    async fn counted(&self, request: Outgoing) -> Result<Answer, CallError> {
        let kind = request.kind;
        let result = self.call(request).await;
        let counted_as = match &result {
            Ok(_) => "OK",
            Err(CallError::Refused(refusal)) => refusal.code.name(),
            Err(CallError::Rejected(never)) => match *never {},
            Err(CallError::NotSent(_)) => "not_sent",
            Err(CallError::OutcomeUnknown(_)) => "outcome_unknown",
        };
        self.node.metrics.called(kind, counted_as);
        result
    }

    async fn call(&self, request: Outgoing) -> Result<Answer, CallError> {
        let (node, timeout, retries) = (&*self.node, request.call.timeout.min(LONGEST_TIMEOUT), request.call.retries);
        let lines = self.authorised(&request).map_err(CallError::Refused)?;
        let (gives_up, now) = (Instant::now() + timeout, node.clock.now());
        let mut attempts = Attempts::new(node, lines, request, now, after(now, timeout));
        let trying = async {
            // Under overload, a call that was sent with no time left would be work whose answer nobody reads.
            let _place = self.in_flight.take(whole_milliseconds(timeout / 2)).await?;
            let mut backoff = Backoff::brisk();
            loop {
                match attempts.next().await {
                    Some(result) => return Some(result),
                    None if retries => backoff.wait().await,
                    None => return None,
                }
            }
        };
        let finished = node.closed.run_until_cancelled(timeout_at(gives_up, trying)).await;
        finished.and_then(Result::ok).flatten().unwrap_or_else(|| Err(attempts.give_up()))
    }

    /// The broker would close the channel, and the owner would not answer. This says why at once.
    fn authorised(&self, request: &Outgoing) -> Result<&Lines, Refusal> {
        let (manifest, kind) = (&self.node.manifest, request.kind);
        let denied = |what: &str| {
            Refusal::new(
                Code::PermissionDenied,
                format!("broker.json does not let `{}` {what} `{}`", manifest.context, kind.key),
            )
        };
        if request.call.actor.is_some() && !manifest.vouches_to.contains(&kind.owner.name) {
            return Err(denied("vouch for an actor in"));
        }
        self.lines.get(kind.key).map(|lines| &**lines).ok_or_else(|| denied("send"))
    }
}
