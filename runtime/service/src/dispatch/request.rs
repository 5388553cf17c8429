//! A permitted caller's metadata, validated. What is wrong here is answered `INVALID_ARGUMENT`.

use symbolon_core::{Actor, QueryContext, Refusal, Timestamp, Uuid};
use symbolon_wire::metadata::{CommandMetadata, required_time};
use tracing::Span;

use super::admission::Known;

const MAX_ID_BYTES: usize = 255;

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

pub(super) fn span(known: Option<&Known>, metadata: &CommandMetadata) -> Span {
    let (kind, caller) = known.map_or(("unknown", None), |known| (known.kind.key, Some(known.caller)));
    let bounded = |text| Some(text).filter(|text: &&str| text.len() <= MAX_ID_BYTES);
    let (request_id, correlation_id) = (bounded(&metadata.request_id), bounded(&metadata.correlation_id));
    tracing::info_span!("handle", otel.name = kind, otel.kind = "server", caller, request_id, correlation_id)
}
