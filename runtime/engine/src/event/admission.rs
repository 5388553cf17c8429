//! The receiver's checks of an event, and the validation of its metadata.

use std::collections::HashMap;
use std::sync::Arc;

use symbolon_core::{EventContext, Refusal, Uuid};
use symbolon_wire::envelope::open;
use symbolon_wire::metadata::EventMetadata;
use symbolon_wire::names::{self, headers};
use symbolon_wire::{Bytes, Role, Visibility};

use crate::clock::until;
use crate::delivery::{Inadmissible, verified_sender};
use crate::ids::{ID_RULE, MAX_ID_BYTES, is_aggregate_id};
use crate::manifest::{Kind, Name};
use crate::node::Node;
use crate::ports::{Message, Position};
use crate::request::metadata;

/// The checks for the queue of one owner's events.
pub(super) struct Admission {
    node: Arc<Node>,
    pub(super) owner: Name,
    /// All of the owner's events that this replica knows, by field number.
    kinds: HashMap<u32, Kind>,
}

/// An event that passed every check.
pub(super) struct Admitted<'a> {
    pub(super) metadata: EventMetadata,
    /// Its kind and payload. `None` for a kind that this replica does not know yet.
    pub(super) recognised: Option<(&'a Kind, Bytes)>,
    /// Set in a retry or a dead letter, which is for one subscription alone.
    pub(super) only_for: Option<&'a str>,
}

/// An event whose metadata is valid.
pub(super) struct Event {
    pub(super) cx: EventContext,
    pub(super) position: Position,
    pub(super) payload: Bytes,
}

impl Admission {
    pub(super) fn new(node: &Arc<Node>, owner: Name) -> Self {
        let events = node.manifest.knows.iter().filter(|kind| kind.owner == owner && kind.role == Role::Event);
        let kinds = events.map(|kind| (kind.number, kind.clone())).collect();
        Self { node: Arc::clone(node), owner, kinds }
    }

    pub(super) fn check_sender(&self, message: &Message) -> Result<(), Inadmissible> {
        if verified_sender(&self.node, message)? == &*self.owner { Ok(()) } else { Err(Inadmissible::NotGranted) }
    }

    pub(super) fn admit<'a>(&'a self, message: &'a Message) -> Result<Admitted<'a>, Inadmissible> {
        let opened = open::<EventMetadata>(message.body.clone(), |number| self.kinds.contains_key(&number));
        let opened = opened.map_err(|_| Inadmissible::Malformed)?;
        let recognised = opened.member.and_then(|(number, payload)| Some((self.kinds.get(&number)?, payload)));

        // The `type` property and the envelope must name the same kind, or both an unknown one.
        let has_right_type = match &recognised {
            Some((kind, _)) => *kind.key == message.message_type,
            None => {
                message.message_type.starts_with(&names::key(&self.owner, Role::Event, ""))
                    && self.kinds.values().all(|kind| *kind.key != message.message_type)
            }
        };
        if !has_right_type {
            return Err(Inadmissible::WrongType);
        }

        let context = self.node.context_name();
        let visibility = opened.metadata.visibility;
        let is_misdeclared = recognised.as_ref().is_some_and(|(kind, _)| visibility != kind.visibility as i32);
        let is_anothers_private = *self.owner != *context && visibility != Visibility::Public as i32;
        if is_misdeclared || is_anothers_private {
            return Err(Inadmissible::WrongVisibility);
        }

        // A context may subscribe to its own events. Those are no copies, and come through its usual exchange.
        let is_ours = self.node.context_of(&message.user_id) == Some(context);
        let is_our_copy = is_ours && message.exchange != names::out_exchange(context);
        let only_for = message.headers.get(headers::SUBSCRIPTION).filter(|_| is_our_copy).map(String::as_str);
        Ok(Admitted { metadata: opened.metadata, recognised, only_for })
    }
}

impl Event {
    pub(super) fn validate(node: &Node, event: EventMetadata, payload: Bytes) -> Result<Self, Refusal> {
        let now = node.clock.now();
        let require = |holds: bool, field: &str, rule: &str| {
            if holds { Ok(()) } else { Err(Refusal::invalid_argument(format!("metadata.{field}"), rule)) }
        };
        let event_id = metadata::uuid(&event.event_id, "event_id")?;
        let occurred_at = metadata::time(event.occurred_at, "occurred_at")?;
        require(is_aggregate_id(&event.stream), "stream", ID_RULE)?;
        require(is_aggregate_id(&event.aggregate_id), "aggregate_id", ID_RULE)?;
        let fits_a_column = i64::try_from(event.revision).is_ok() && i64::try_from(event.epoch).is_ok();
        require(fits_a_column, "revision", "it or its epoch is beyond 2^63 − 1")?;
        require(event.correlation_id.len() <= MAX_ID_BYTES, "correlation_id", "it is longer than 255 bytes")?;
        let is_timely = until(occurred_at, now) <= node.limits.max_clock_lead();
        require(is_timely, "occurred_at", "it is too far ahead of this clock")?;

        let position = Position { epoch: event.epoch, revision: event.revision, index: event.index };
        let cx = EventContext {
            event_id,
            // Each subscription sets its own.
            idempotency_key: Uuid::nil(),
            occurred_at,
            stream: event.stream,
            aggregate_id: event.aggregate_id,
            revision: event.revision,
            index: event.index,
            correlation_id: event.correlation_id,
            now,
        };
        Ok(Self { cx, position, payload })
    }
}
