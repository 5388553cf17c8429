//! The system as an AsyncAPI 3 document, seen from its owners.

use serde_json::{Map, Value as Json, json};
use symbolon_wire::{Role, names};

use super::json_schema::{Schemas, described};
use crate::model::{Model, Value};

pub(super) fn document(model: &Model) -> Json {
    let schemas = Schemas { model };
    let [mut channels, mut operations] = [Map::new(), Map::new()];
    let reference = |path: String| json!({"$ref": format!("#/channels/{path}")});
    for (id, unit) in model.units.iter().enumerate() {
        let owner = &unit.name;
        let mut replies = Map::new();
        let replies_id = names::reply_exchange(owner);
        for (index, kind) in unit.kinds.iter().enumerate() {
            let key = &kind.key;
            let ty = &model.types[kind.message];
            let is_event = kind.role == Role::Event;
            let users = Json::from_iter(model.users(id, index).map(|(context, _)| &*context.name));
            let message = |payload, number: u32| json!({"name": kind.name, "payload": schemas.value(payload), "x-envelope-field": number});
            let binding = match is_event {
                true => {
                    json!({"is": "routingKey", "exchange": {"name": names::out_exchange(owner), "type": "topic", "durable": true}})
                }
                false => {
                    json!({"is": "queue", "queue": {"name": names::work_queue(owner, owner, kind.role), "durable": true}})
                }
            };
            let messages = json!({&kind.name: message(Value::Message(kind.message), kind.number)});
            channels.insert(key.clone(), json!({"address": key, "messages": messages, "bindings": {"amqp": binding}}));

            let mut operation = json!({
                "action": if is_event { "send" } else { "receive" },
                "channel": reference(key.clone()),
                "messages": [reference(format!("{key}/messages/{}", kind.name))],
                "tags": [{"name": owner}],
                if is_event { "x-subscribers" } else { "x-callers" }: users,
                "x-visibility": format!("{:?}", kind.visibility).to_uppercase(),
            });
            if let Some(response) = kind.response {
                replies.insert(kind.name.clone(), message(response, kind.reply_number));
                let messages = [reference(format!("{replies_id}/messages/{}", kind.name))];
                operation["reply"] = json!({"channel": reference(replies_id.clone()), "messages": messages});
            }
            if kind.role == Role::View {
                operation["summary"] =
                    "A view. The message is one item; `symbolon/v1/checkpoint.proto` has the requests.".into();
                operation["x-streams"] = json!(kind.streams);
            }
            if let Some(rejection) = kind.rejection {
                operation["x-rejection"] = model.types[rejection].full_name.clone().into();
            }
            operations.insert(key.clone(), described(operation, &ty.comment));
        }
        if !replies.is_empty() {
            let binding =
                json!({"is": "routingKey", "exchange": {"name": replies_id, "type": "topic", "durable": true}});
            let description = "Each reply goes to its request's `reply_to`.";
            channels.insert(replies_id, json!({"address": null, "description": description, "messages": replies, "bindings": {"amqp": binding}}));
        }
    }
    let description = "Each body is a Protobuf envelope that holds metadata and one message. \
        The schemas here describe those messages in the Protobuf JSON mapping.";
    json!({
        "asyncapi": "3.0.0",
        "info": {"title": model.system, "version": "1", "description": description},
        "defaultContentType": "application/x-protobuf",
        "channels": channels,
        "operations": operations,
        "components": {"schemas": schemas.components(model.units.iter().flat_map(|unit| &unit.kinds).flat_map(|kind| kind.types()))},
    })
}
