//! What queries and commands share. What is wrong with a permitted caller's metadata is answered
//! `INVALID_ARGUMENT`.

use std::time::Duration;

use symbolon_core::{Actor, QueryContext, Refusal, Timestamp, Uuid};
use symbolon_wire::metadata::{CommandMetadata, required_time};
use tokio::time::Instant;
use tracing::Span;

use super::admission::{Admitted, Gate, Known};
use crate::clock::after;
use crate::node::Node;
use crate::ports::{Message, Verdict};
use crate::telemetry::trace;

pub(super) const MAX_ID_BYTES: usize = 255;

/// Admits a request and settles it in its caller's trace. `settle` also gives the outcome to count.
pub(super) async fn observed<Settling: Future<Output = (Verdict, &'static str)>>(
    node: &Node,
    gate: &Gate,
    message: &Message,
    settle: impl FnOnce(Admitted) -> Settling,
) -> Verdict {
    let started = Instant::now();
    let admitted = match gate.admit(message) {
        Ok(admitted) => admitted,
        Err(refused) => return refused.dead_letter(node, message),
    };
    let (kind, span) =
        (admitted.known.as_ref().map(|known| known.kind), span(admitted.known.as_ref(), &admitted.metadata));
    let (verdict, outcome) = trace::continued(trace::extract(&message.headers), span, settle(admitted)).await;
    node.metrics.handled(kind, outcome, started.elapsed());
    verdict
}

/// When a reply stops being worth sending: at the caller's deadline, or after `longest`.
pub(super) fn expiry(node: &Node, metadata: &CommandMetadata, longest: Duration) -> Timestamp {
    let latest = after(node.clock.now(), longest);
    required_time(metadata.deadline).map_or(latest, |deadline| after(deadline, node.limits.clock_skew).min(latest))
}

pub(super) fn uuid(text: &str, field: &str) -> Result<Uuid, Refusal> {
    Uuid::try_parse(text).map_err(|_| Refusal::invalid_argument(format!("metadata.{field}"), "a UUID is required"))
}

pub(super) fn time(time: Option<symbolon_wire::prost_types::Timestamp>, field: &str) -> Result<Timestamp, Refusal> {
    required_time(time).map_err(|invalid| invalid.within(field).within("metadata").into())
}

pub(super) fn context(
    caller: &'static str,
    metadata: &CommandMetadata,
    awaits_reply: bool,
    now: Timestamp,
) -> Result<QueryContext, Refusal> {
    let request_id = uuid(&metadata.request_id, "request_id")?;
    let actor = match &metadata.actor_id {
        Some(id) if !id.is_empty() => Some(Actor { id: id.clone(), roles: metadata.actor_roles.clone() }),
        None if metadata.actor_roles.is_empty() => None,
        _ => return Err(Refusal::invalid_argument("metadata.actor_id", "an actor needs an id")),
    };
    let correlation_id = match metadata.correlation_id.len() {
        0 => metadata.request_id.clone(),
        1..=MAX_ID_BYTES => metadata.correlation_id.clone(),
        _ => return Err(Refusal::invalid_argument("metadata.correlation_id", "it is longer than 255 bytes")),
    };
    let deadline = awaits_reply.then(|| time(metadata.deadline, "deadline")).transpose()?;
    Ok(QueryContext { caller, actor, request_id, correlation_id, deadline, now })
}

fn span(known: Option<&Known>, metadata: &CommandMetadata) -> Span {
    let (kind, caller) = known.map_or(("unknown", None), |known| (known.kind.key, Some(known.caller)));
    let bounded = |text| Some(text).filter(|text: &&str| text.len() <= MAX_ID_BYTES);
    let (request_id, correlation_id) = (bounded(&metadata.request_id), bounded(&metadata.correlation_id));
    tracing::info_span!("handle", otel.name = kind, otel.kind = "server", caller, request_id, correlation_id)
}
