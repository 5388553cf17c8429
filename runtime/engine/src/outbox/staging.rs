//! Turning what a handler staged into rows, which are stored and then published. All of it is checked before
//! anything is committed.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;
use symbolon_core::{Fault, Realtime, Timestamp, Uuid};
use symbolon_wire::envelope::seal;
use symbolon_wire::metadata::{CommandMetadata, EventMetadata, required_time, wire_time};
use symbolon_wire::{Bytes, Role};

use super::REALTIME;
use crate::clock::until;
use crate::ids::{derived_id, is_aggregate_id};
use crate::manifest::{Kind, Name};
use crate::node::Node;
use crate::ports::{Position, Row, Source, StagedRow};
use crate::registry::{EncodedCommand, EncodedEvent, Staged, not_allowed};
use crate::telemetry::trace;

pub(crate) struct Staging {
    node: Arc<Node>,
    /// The context's own events and the requests that it may send, by key.
    allowed: HashMap<Name, Kind>,
}

/// The command's decision, or the event, that staged messages follow from.
pub(crate) struct Origin<'a> {
    /// The same whenever the handler runs for the same cause. The messages' ids are derived from it.
    pub(crate) id: Uuid,
    /// The subscription whose handler staged them, or empty for a command's handler.
    pub(crate) subscription: &'a str,
    pub(crate) time: Timestamp,
    pub(crate) stream: &'a str,
    pub(crate) aggregate_id: &'a str,
    /// That of the first staged event. Each further one has the next index.
    pub(crate) position: Position,
    pub(crate) correlation_id: &'a str,
    pub(crate) causation_id: Uuid,
}

impl Staging {
    pub(crate) fn new(node: &Arc<Node>) -> Self {
        let own_events = node.manifest.offers.iter().filter(|kind| kind.role == Role::Event);
        let allowed = own_events.chain(node.manifest.sendable()).map(|kind| (kind.key.clone(), kind.clone()));
        Self { node: Arc::clone(node), allowed: allowed.collect() }
    }

    pub(crate) fn rows(&self, origin: &Origin<'_>, staged: Staged) -> Result<Vec<StagedRow>, Fault> {
        let mut count = 0_u64;
        let mut next_id = || {
            count += 1;
            derived_id(origin.id, &[count.to_string()])
        };
        let mut rows = Vec::new();
        for (offset, event) in (0..).zip(staged.events) {
            rows.push(self.event_row(origin, next_id(), offset, event)?);
        }
        for command in staged.commands {
            rows.push(self.command_row(origin, next_id(), command)?);
        }
        for (offset, update) in (0..).zip(staged.updates) {
            rows.push(self.update_row(origin, next_id(), offset, update)?);
        }
        Ok(rows)
    }

    /// A row that is sent at once, in the current trace.
    fn row(&self, origin: &Origin<'_>, id: Uuid, routing_key: &str, body: Bytes) -> Result<StagedRow, Fault> {
        let limit = self.node.limits.message_bytes;
        if body.len() > limit {
            return Err(Fault::permanent(format!("a staged message is larger than the limit of {limit} bytes")));
        }
        let source = Source {
            stream: origin.stream.to_owned(),
            aggregate_id: origin.aggregate_id.to_owned(),
            correlation_id: origin.correlation_id.to_owned(),
            causation_id: origin.causation_id,
        };
        let row = Row { id, routing_key: routing_key.to_owned(), headers: trace::current(), body };
        Ok(StagedRow { row, source, wait: None })
    }

    fn allowed_kind(&self, key: &str, role: Role) -> Result<&Kind, Fault> {
        self.allowed.get(key).filter(|kind| kind.role == role).ok_or_else(|| not_allowed(self.node.context_name(), key))
    }

    fn event_row(&self, origin: &Origin<'_>, id: Uuid, offset: u32, event: EncodedEvent) -> Result<StagedRow, Fault> {
        let kind = self.allowed_kind(&event.key, Role::Event)?;
        let metadata = EventMetadata {
            event_id: id.to_string(),
            occurred_at: Some(wire_time(origin.time)),
            stream: origin.stream.to_owned(),
            aggregate_id: origin.aggregate_id.to_owned(),
            epoch: origin.position.epoch,
            revision: origin.position.revision,
            index: origin.position.index.saturating_add(offset),
            correlation_id: origin.correlation_id.to_owned(),
            causation_id: origin.causation_id.to_string(),
            visibility: kind.visibility as i32,
        };
        self.row(origin, id, &kind.key, seal(&metadata, kind.number, &event.payload).into())
    }

    fn command_row(&self, origin: &Origin<'_>, id: Uuid, command: EncodedCommand) -> Result<StagedRow, Fault> {
        let kind = self.allowed_kind(&command.key, Role::Command)?;
        let key = &kind.key;
        let now = self.node.clock.now();
        let due = command.due.filter(|due| *due > now);
        // A timer counts as issued when it is due, or a distant one would arrive too old to run.
        let issued_at = Some(wire_time(due.unwrap_or(now)));
        if required_time(issued_at).is_err() {
            return Err(Fault::permanent(format!("`{key}` is due after the year 9999")));
        }
        if !is_aggregate_id(&command.aggregate_id) {
            return Err(Fault::permanent(format!("`{key}` needs an aggregate id of 1 to 255 bytes, without U+0000")));
        }
        let metadata = CommandMetadata {
            request_id: id.to_string(),
            command_id: id.to_string(),
            aggregate_id: command.aggregate_id,
            visibility: kind.visibility as i32,
            issued_at,
            correlation_id: origin.correlation_id.to_owned(),
            causation_id: origin.causation_id.to_string(),
            ..CommandMetadata::default()
        };
        let row = self.row(origin, id, key, seal(&metadata, kind.number, &command.payload).into())?;
        Ok(StagedRow { wait: due.map(|due| until(due, now)), ..row })
    }

    fn update_row(&self, origin: &Origin<'_>, id: Uuid, offset: u32, update: Realtime) -> Result<StagedRow, Fault> {
        if !Realtime::is_channel(&update.channel) {
            return Err(Fault::permanent("a channel must be 1 to 255 visible ASCII characters; see `Realtime::on`"));
        }
        // Centrifugo drops an update whose `version` is not above the last one with the same `version_epoch`. So only
        // updates whose revisions can be compared share one: those of one handler, aggregate, epoch and index. It is
        // Centrifugo's name for a group of updates, and is not the database's epoch.
        let position = origin.position;
        let epoch_and_index = format!("{} {}", position.epoch, position.index.saturating_add(offset));
        let version_epoch =
            derived_id(Uuid::nil(), &[origin.subscription, origin.stream, origin.aggregate_id, &epoch_and_index]);
        let mut request = json!({
            "channel": update.channel,
            "idempotency_key": id,
            "version": position.revision,
            "version_epoch": version_epoch,
        });
        request["data"] = update.data;
        self.row(origin, id, REALTIME, request.to_string().into())
    }
}
