//! Validating a request's metadata. Its caller is permitted, so a mistake here is answered `INVALID_ARGUMENT`.

use std::time::Duration;

use symbolon_core::{Actor, QueryContext, Refusal, Timestamp, Uuid};
use symbolon_wire::metadata::{CommandMetadata, required_time};

use super::admission::Granted;
use crate::clock::after;
use crate::ids::MAX_ID_BYTES;
use crate::node::Node;

/// When a reply stops being worth sending: at the caller's deadline, or `longest` from now if that comes first.
pub(crate) fn reply_expiry(node: &Node, metadata: &CommandMetadata, longest: Duration) -> Timestamp {
    let latest = after(node.clock.now(), longest);
    match required_time(metadata.deadline) {
        Ok(deadline) => after(deadline, node.limits.clock_skew).min(latest),
        Err(_) => latest,
    }
}

pub(crate) fn uuid(text: &str, field: &str) -> Result<Uuid, Refusal> {
    Uuid::try_parse(text).map_err(|_| Refusal::invalid_argument(format!("metadata.{field}"), "a UUID is required"))
}

pub(crate) fn time(time: Option<symbolon_wire::prost_types::Timestamp>, field: &str) -> Result<Timestamp, Refusal> {
    required_time(time).map_err(|invalid| invalid.within(field).within("metadata").into())
}

/// What a handler is told about a request. One that `awaits_reply` must have a deadline.
pub(crate) fn handler_context(
    caller: &Granted,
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
    let deadline = if awaits_reply { Some(time(metadata.deadline, "deadline")?) } else { None };
    Ok(QueryContext { caller: caller.static_name, actor, request_id, correlation_id, deadline, now })
}
