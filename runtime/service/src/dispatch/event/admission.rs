//! The receiver's checks of an event.

use symbolon_core::{EventContext, Refusal, Timestamp, Uuid};
use symbolon_wire::envelope::{Opened, open};
use symbolon_wire::metadata::EventMetadata;
use symbolon_wire::{Bytes, Kind, Role, Visibility, names};

use super::Events;
use crate::aggregates::{ID_RULE, is_aggregate_id};
use crate::clock::{FURTHEST_AHEAD, until};
use crate::dispatch::admission::{Refused, sender};
use crate::dispatch::request::{self, MAX_ID_BYTES};
use crate::ports::Message;
use crate::ports::store::Guard;

pub(super) struct Admitted<'a> {
    pub(super) metadata: EventMetadata,
    /// `None` for a kind that this build does not know yet.
    pub(super) known: Option<(&'static Kind, Bytes)>,
    /// The subscription that a retry of our own is for.
    pub(super) only: Option<&'a str>,
}

impl Events {
    pub(super) fn check_sender(&self, message: &Message) -> Result<(), Refused> {
        if sender(&self.node, message)? == self.owner.name { Ok(()) } else { Err(Refused::NotGranted) }
    }

    pub(super) fn admit<'a>(&self, message: &'a Message) -> Result<Admitted<'a>, Refused> {
        let (own, owner) = (self.node.manifest.context, self.owner.name);
        let Opened::<EventMetadata> { metadata, member } =
            open(message.body.clone(), |number| self.kinds.contains_key(&number)).map_err(|_| Refused::Malformed)?;
        let known = member.and_then(|(number, payload)| Some((*self.kinds.get(&number)?, payload)));
        let has_right_type = match &known {
            Some((kind, _)) => kind.key == message.label,
            None => {
                message.label.starts_with(&names::key(owner, Role::Event, ""))
                    && self.kinds.values().all(|kind| kind.key != message.label)
            }
        };
        if !has_right_type {
            return Err(Refused::WrongType);
        }
        let is_misdeclared = known.as_ref().is_some_and(|(kind, _)| metadata.visibility != kind.visibility as i32);
        if is_misdeclared || (owner != own && metadata.visibility != Visibility::Public as i32) {
            return Err(Refused::WrongVisibility);
        }
        let is_own_copy =
            self.node.context_of(&message.user_id) == Some(own) && message.exchange != names::out_exchange(own);
        let only = message.headers.get(names::headers::SUBSCRIPTION).filter(|_| is_own_copy);
        Ok(Admitted { metadata, known, only: only.map(String::as_str) })
    }
}

pub(super) fn context(metadata: EventMetadata, now: Timestamp) -> Result<(EventContext, Guard), Refusal> {
    let EventMetadata { event_id, occurred_at, stream, aggregate_id, revision, index, correlation_id, epoch, .. } =
        metadata;
    let (event_id, occurred_at) = (request::uuid(&event_id, "event_id")?, request::time(occurred_at, "occurred_at")?);
    let rules = [
        (is_aggregate_id(&stream), "stream", ID_RULE),
        (is_aggregate_id(&aggregate_id), "aggregate_id", ID_RULE),
        (i64::try_from(revision | epoch).is_ok(), "revision", "it or its epoch is beyond 2^63 − 1"),
        (correlation_id.len() <= MAX_ID_BYTES, "correlation_id", "it is longer than 255 bytes"),
        (until(occurred_at, now) <= FURTHEST_AHEAD, "occurred_at", "it is more than an hour ahead of this clock"),
    ];
    if let Some((_, field, rule)) = rules.into_iter().find(|(holds, ..)| !holds) {
        return Err(Refusal::invalid_argument(format!("metadata.{field}"), rule));
    }
    let idempotency_key = Uuid::nil();
    let cx = EventContext {
        event_id,
        idempotency_key,
        occurred_at,
        stream,
        aggregate_id,
        revision,
        index,
        correlation_id,
        now,
    };
    Ok((cx, Guard { epoch, revision, index }))
}
