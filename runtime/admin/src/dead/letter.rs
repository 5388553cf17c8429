//! What a dead letter says about itself.

use std::time::{Duration, SystemTime};

use base64::Engine;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use prost_reflect::DynamicMessage;
use serde::Serialize;
use serde_json::{Value, json};
use symbolon::Outline;
use symbolon_core::Timestamp;
use symbolon_wire::envelope::open;
use symbolon_wire::metadata::{CommandMetadata, EventMetadata, QueryMetadata, required_time};
use symbolon_wire::names::{self, headers};
use symbolon_wire::{Bytes, Role};

use super::DeadQueue;
use super::link::Held;
use crate::deployment::Deployment;

#[derive(Default, Serialize)]
pub(super) struct Letter {
    context: String,
    queue: String,
    /// The request's or the event's.
    pub(super) id: String,
    /// `<owner>.<role>.<kind>`.
    pub(super) kind: String,
    caller: Option<String>,
    pub(super) subscription: Option<String>,
    attempts: Option<u64>,
    error: String,
    /// When it was issued or occurred. For a query, its deadline.
    time: Option<Timestamp>,
    age_seconds: Option<u64>,
    pub(super) metadata: Value,
    #[serde(skip)]
    body: Bytes,
}

fn text(table: &FieldTable, name: &str) -> Option<String> {
    Some(table.inner().get(name)?.as_long_string()?.to_string())
}

impl Letter {
    pub(super) fn read(deployment: &Deployment, queue: &DeadQueue, Held { properties, body, .. }: Held) -> Self {
        let context = queue.context.clone();
        let name = queue.name.clone();
        let mut letter = Self { context, queue: name, body: body.into(), ..Self::default() };
        letter.read_metadata(queue.role);
        let Some(properties) = properties else {
            return Self { error: "its properties cannot be parsed".to_owned(), ..letter };
        };
        let property = |value: &Option<ShortString>| value.as_ref().map(ToString::to_string);
        let table = properties.headers().clone().unwrap_or_default();
        let user = property(properties.user_id());
        // As for the service, these headers count only under its own name.
        let own = |name| text(&table, name).filter(|_| user == Some(deployment.principal(&queue.context)));
        let sender =
            user.as_deref().map(|user| user.strip_prefix(&deployment.principal("")).unwrap_or(user).to_owned());
        Self {
            id: Some(letter.id).filter(|id| !id.is_empty()).or(property(properties.message_id())).unwrap_or_default(),
            kind: property(properties.kind()).unwrap_or_default(),
            caller: own(headers::CALLER).or(sender),
            subscription: own(headers::SUBSCRIPTION),
            attempts: own(headers::ATTEMPTS).and_then(|count| count.parse().ok()),
            error: own(headers::ERROR).unwrap_or_else(|| brokers_reason(&table, queue.role).to_owned()),
            ..letter
        }
    }

    fn read_metadata(&mut self, role: Role) {
        let body = self.body.clone();
        let read = match role {
            Role::Event => open(body, |_| false).map(|opened| opened.metadata).map(|event: EventMetadata| {
                let shown = json!({"stream": event.stream, "aggregate_id": event.aggregate_id, "revision": event.revision,
                    "index": event.index, "correlation_id": event.correlation_id, "causation_id": event.causation_id});
                (event.event_id, event.occurred_at, shown)
            }),
            Role::Command => open(body, |_| false).map(|opened| opened.metadata).map(|command: CommandMetadata| {
                let shown = json!({"command_id": command.command_id, "aggregate_id": command.aggregate_id,
                    "expected_version": command.expected_version, "actor_id": command.actor_id, "actor_roles": command.actor_roles,
                    "correlation_id": command.correlation_id, "causation_id": command.causation_id});
                (command.request_id, command.issued_at, shown)
            }),
            Role::Query | Role::View => open(body, |_| false).map(|opened| opened.metadata).map(|query: QueryMetadata| {
                let shown = json!({"actor_id": query.actor_id, "actor_roles": query.actor_roles, "correlation_id": query.correlation_id});
                (query.request_id, query.deadline, shown)
            }),
        };
        let (id, time, metadata) = read.unwrap_or_default();
        self.id = id;
        self.time = required_time(time).ok();
        self.metadata = metadata;
        self.age_seconds = self.age().map(|age| age.as_secs());
    }

    pub(super) fn age(&self) -> Option<Duration> {
        Some((Timestamp::from(SystemTime::now()) - self.time?).to_std().unwrap_or_default())
    }

    /// With its payload in the Protobuf JSON mapping or, failing that, its whole body in base64.
    pub(super) fn with_payload(&self, outline: &Outline) -> Value {
        let decoded = || {
            let kind = outline.kinds.iter().find(|kind| names::key(&kind.owner, kind.role, &kind.name) == self.kind)?;
            let kind = Some(kind).filter(|kind| kind.role != Role::View)?;
            let (_, payload) = open::<()>(self.body.clone(), |number| number == kind.number).ok()?.member?;
            serde_json::to_value(DynamicMessage::decode(kind.message.clone(), payload).ok()?).ok()
        };
        let mut shown = json!(self);
        match decoded() {
            Some(payload) => shown["payload"] = payload,
            None => shown["body_base64"] = base64::engine::general_purpose::STANDARD.encode(&self.body).into(),
        }
        shown
    }
}

fn brokers_reason(headers: &FieldTable, role: Role) -> &'static str {
    let deaths = headers.inner().get("x-death").and_then(AMQPValue::as_array);
    let last = deaths.and_then(|deaths| text(deaths.as_slice().first()?.as_field_table()?, "reason"));
    match (last.as_deref(), role) {
        (Some("delivery_limit"), _) => "it was delivered too often without being settled; it may kill its process",
        (_, Role::Query | Role::View) => "it expired, its caller had gone, or it failed the receiver's checks",
        _ => "it failed the receiver's checks; the service's log says which",
    }
}
