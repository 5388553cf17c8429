//! What a handler staged, as outbox rows. All is checked and encoded before anything is committed.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;
use sha2::{Digest, Sha256};
use symbolon_core::staged::{Messages, StagedCommand, StagedMessage};
use symbolon_core::{Fault, Realtime, Timestamp, Uuid};
use symbolon_wire::envelope::seal;
use symbolon_wire::metadata::{CommandMetadata, EventMetadata, required_time, wire_time};
use symbolon_wire::{Bytes, Kind, Role};

use crate::aggregates::is_aggregate_id;
use crate::clock::until;
use crate::node::Node;
use crate::ports::store::{Guard, NewRow, REALTIME, Row};
use crate::telemetry::trace;

pub(super) struct Staging {
    node: Arc<Node>,
    /// The context's own events and the commands that it may send, by key.
    allowed: HashMap<&'static str, &'static Kind>,
}

/// The change or the fact that staged messages follow from.
pub(super) struct Origin<'a> {
    /// The subscription, or empty for a command's handler.
    pub(super) subscription: &'a str,
    /// The same whenever the handler runs for the same cause. The staged messages' ids are derived from it.
    pub(super) id: Uuid,
    pub(super) time: Timestamp,
    pub(super) stream: &'a str,
    pub(super) aggregate_id: &'a str,
    pub(super) guard: Guard,
    pub(super) correlation_id: &'a str,
    pub(super) causation_id: Uuid,
}

impl Staging {
    pub(super) fn new(node: &Arc<Node>) -> Self {
        let events = node.manifest.owner.iter().flat_map(|owner| owner.kinds).filter(|kind| kind.role == Role::Event);
        Self {
            node: Arc::clone(node),
            allowed: events.chain(node.manifest.sends).map(|kind| (kind.key, *kind)).collect(),
        }
    }

    pub(super) fn rows(&self, origin: &Origin<'_>, messages: Messages) -> Result<Vec<NewRow>, Fault> {
        let mut count = 0_u64;
        let mut new_id = || {
            count += 1;
            derived_id(origin.id, &[count.to_string()])
        };
        let mut rows = Vec::new();
        for (place, fact) in (0..).zip(messages.facts) {
            rows.push(self.event(origin, new_id(), place, fact)?);
        }
        for command in messages.commands {
            rows.push(self.command(origin, new_id(), command)?);
        }
        for (place, update) in (0..).zip(messages.updates) {
            rows.push(self.update(origin, new_id(), place, update)?);
        }
        Ok(rows)
    }

    pub(super) fn row(&self, id: Uuid, key: &str, body: Bytes) -> Result<NewRow, Fault> {
        let limit = self.node.limits.message_bytes;
        if body.len() > limit {
            return Err(Fault::permanent(format!(
                "a reply or a staged message is larger than the limit of {limit} bytes"
            )));
        }
        let row = Row {
            id,
            caller: String::new(),
            routing_key: key.to_owned(),
            headers: trace::current(),
            body,
            generation: 1,
        };
        Ok(NewRow { row, reply: None, wait: None })
    }

    fn encode(&self, StagedMessage { key, message }: StagedMessage) -> Result<(&'static Kind, Vec<u8>), Fault> {
        let context = self.node.manifest.context;
        let denied =
            || Fault::permanent(format!("`{key}` is neither an event of `{context}` nor granted to it in broker.json"));
        let kind = self.allowed.get(key).ok_or_else(denied)?;
        let payload = (kind.encode_staged)(message);
        Ok((kind, payload.map_err(|invalid| Fault::permanent(format!("`{key}` breaks its contract: {invalid}")))?))
    }

    fn event(&self, origin: &Origin<'_>, id: Uuid, place: u32, fact: StagedMessage) -> Result<NewRow, Fault> {
        let (kind, payload) = self.encode(fact)?;
        let metadata = EventMetadata {
            event_id: id.to_string(),
            occurred_at: Some(wire_time(origin.time)),
            stream: origin.stream.to_owned(),
            aggregate_id: origin.aggregate_id.to_owned(),
            epoch: origin.guard.epoch,
            revision: origin.guard.revision,
            index: origin.guard.index.saturating_add(place),
            correlation_id: origin.correlation_id.to_owned(),
            causation_id: origin.causation_id.to_string(),
            visibility: kind.visibility as i32,
        };
        self.row(id, kind.key, seal(&metadata, kind.number, &payload).into())
    }

    fn command(&self, origin: &Origin<'_>, id: Uuid, staged: StagedCommand) -> Result<NewRow, Fault> {
        let ((kind, payload), now) = (self.encode(staged.command)?, self.node.clock.now());
        let due = staged.due.filter(|due| *due > now);
        let issued_at = Some(wire_time(due.unwrap_or(now)));
        if required_time(issued_at).is_err() {
            return Err(Fault::permanent(format!("`{}` is due after the year 9999", kind.key)));
        }
        if !is_aggregate_id(&staged.aggregate_id) {
            return Err(Fault::permanent(format!(
                "`{}` needs an aggregate id of 1 to 255 bytes, without U+0000",
                kind.key
            )));
        }
        let metadata = CommandMetadata {
            request_id: id.to_string(),
            command_id: id.to_string(),
            aggregate_id: staged.aggregate_id,
            visibility: kind.visibility as i32,
            issued_at,
            correlation_id: origin.correlation_id.to_owned(),
            causation_id: origin.causation_id.to_string(),
            ..CommandMetadata::default()
        };
        let row = self.row(id, kind.key, seal(&metadata, kind.number, &payload).into())?;
        Ok(NewRow { wait: due.map(|due| until(due, now)), ..row })
    }

    fn update(
        &self,
        origin: &Origin<'_>,
        id: Uuid,
        place: u32,
        Realtime { channel, data }: Realtime,
    ) -> Result<NewRow, Fault> {
        if !Realtime::is_channel(&channel) {
            return Err(Fault::permanent("a channel must be 1 to 255 visible ASCII characters; see `Realtime::on`"));
        }
        // Centrifugo drops an update whose version is not above the last of the same epoch. So the
        // epoch names exactly those updates whose revisions can be compared.
        let Origin { subscription, stream, aggregate_id, guard, .. } = origin;
        let place = format!("{} {}", guard.epoch, guard.index.saturating_add(place));
        let epoch = derived_id(Uuid::nil(), &[*subscription, *stream, *aggregate_id, &place]);
        let mut publish =
            json!({"channel": channel, "idempotency_key": id, "version": guard.revision, "version_epoch": epoch});
        publish["data"] = data;
        self.row(id, REALTIME, publish.to_string().into())
    }
}

/// The same whenever its inputs are. Ids are stored and given to others, so its making never
/// changes. It keeps the time with which `source` may begin, and so keeps indexes compact.
pub fn derived_id(source: Uuid, parts: &[impl AsRef<[u8]>]) -> Uuid {
    let hash = |sum: Sha256, part: &[u8]| sum.chain_update((part.len() as u64).to_be_bytes()).chain_update(part);
    let hash = parts.iter().map(AsRef::as_ref).fold(Sha256::new_with_prefix(source), hash).finalize();
    let bytes = std::array::from_fn(|at| if at < 6 && !source.is_nil() { source.as_bytes()[at] } else { hash[at] });
    uuid::Builder::from_custom_bytes(bytes).into_uuid()
}
