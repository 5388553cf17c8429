//! The Protobuf JSON mapping of the model's types, as JSON Schema, for AsyncAPI and OpenAPI.

use prost_types::field_descriptor_proto::Type as Scalar;
use serde_json::{Map, Value as Json, json};

use crate::markdown::inline;
use crate::model::{Count, Field, Message, Model, Shape, TypeId, Value, WellKnown, is_wide};

const SAFE: i64 = (1 << 53) - 1;

pub(super) struct Schemas<'a> {
    pub(super) model: &'a Model,
}

/// Both specifications render a description as Markdown.
pub(super) fn described(mut schema: Json, comment: &str) -> Json {
    if !comment.trim().is_empty() {
        schema["description"] = inline(comment).into();
    }
    schema
}

impl Schemas<'_> {
    /// For `components.schemas`: all that `from` leads to.
    pub(super) fn components(&self, from: impl IntoIterator<Item = TypeId>) -> Map<String, Json> {
        let component = |id: TypeId| {
            let ty = &self.model.types[id];
            let schema = match &ty.shape {
                Shape::Message(message) => self.object(message, message.all_fields(), |field| self.field(field)),
                Shape::Enum(values) => {
                    let names =
                        json!({"type": "string", "enum": Json::from_iter(values.iter().map(|value| &*value.name))});
                    json!({"anyOf": [names, {"type": "integer", "minimum": i32::MIN, "maximum": i32::MAX}]})
                }
            };
            (ty.full_name.clone(), described(schema, &ty.comment))
        };
        self.model.reached(from).into_iter().map(component).collect()
    }

    /// Some of a message's fields.
    pub(super) fn object<'f>(
        &self,
        message: &Message,
        fields: impl Iterator<Item = &'f Field> + Clone,
        mut schema_of: impl FnMut(&Field) -> Json,
    ) -> Json {
        let properties =
            fields.clone().map(|field| (field.json_name.clone(), described(schema_of(field), &field.comment)));
        let mut schema =
            json!({"type": "object", "properties": Map::from_iter(properties), "additionalProperties": false});
        let required: Vec<&str> =
            fields.clone().filter(|field| field.count == Count::Required).map(|field| &*field.json_name).collect();
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        let is_shown = |member: &Field| fields.clone().any(|field| field.number == member.number);
        let choices = message.oneofs.iter().filter(|oneof| oneof.members.iter().all(is_shown)).map(|oneof| {
            let each = Vec::from_iter(oneof.members.iter().map(|member| json!({"required": [member.json_name]})));
            let none = (!oneof.required).then(|| json!({"not": {"anyOf": each}}));
            json!({"oneOf": Json::from_iter(each.iter().cloned().chain(none))})
        });
        if let choices @ [_, ..] = &choices.collect::<Vec<_>>()[..] {
            schema["allOf"] = choices.into();
        }
        schema
    }

    pub(super) fn field(&self, field: &Field) -> Json {
        let value = match field.value {
            Value::Scalar(ty) => scalar(ty, field.whole_range),
            value => self.value(value),
        };
        Self::counted(field, value)
    }

    /// A field's schema, from that of one of its values.
    pub(super) fn counted(field: &Field, value: Json) -> Json {
        match field.count {
            Count::List { .. } => json!({"type": "array", "items": value}),
            Count::Map { .. } => json!({"type": "object", "additionalProperties": value}),
            Count::One | Count::Optional | Count::Required => value,
        }
    }

    pub(super) fn value(&self, value: Value) -> Json {
        match value {
            Value::Scalar(ty) | Value::WellKnown(WellKnown::Wrapper(ty)) => scalar(ty, false),
            Value::Enum(id) | Value::Message(id) => {
                json!({"$ref": format!("#/components/schemas/{}", self.model.types[id].full_name)})
            }
            Value::WellKnown(WellKnown::Timestamp) => json!({"type": "string", "format": "date-time"}),
            Value::WellKnown(WellKnown::Duration) => {
                json!({"type": "string", "pattern": r"^-?[0-9]+(\.[0-9]{1,9})?s$"})
            }
            Value::WellKnown(WellKnown::FieldMask) => json!({"type": "string"}),
            Value::WellKnown(WellKnown::Empty) => json!({"type": "object", "additionalProperties": false}),
            Value::WellKnown(WellKnown::Any) => {
                json!({"type": "object", "properties": {"@type": {"type": "string"}, "value": scalar(Scalar::Bytes, false)}})
            }
            Value::WellKnown(WellKnown::Struct) => json!({"type": "object"}),
            Value::WellKnown(WellKnown::ListValue) => json!({"type": "array"}),
            Value::WellKnown(WellKnown::NullValue) => json!({"type": "null"}),
            Value::WellKnown(WellKnown::Value) => json!({}),
        }
    }
}

fn scalar(ty: Scalar, whole_range: bool) -> Json {
    let is_unsigned = matches!(ty, Scalar::Uint32 | Scalar::Fixed32 | Scalar::Uint64 | Scalar::Fixed64);
    match ty {
        Scalar::Bool => json!({"type": "boolean"}),
        Scalar::String => json!({"type": "string"}),
        Scalar::Bytes => json!({"type": "string", "contentEncoding": "base64"}),
        Scalar::Double | Scalar::Float => {
            json!({"anyOf": [{"type": "number"}, {"enum": ["NaN", "Infinity", "-Infinity"]}]})
        }
        // Written as a string, and read as either.
        _ if is_wide(ty) => {
            let pattern =
                format!("^{}[0-9]{{1,{}}}$", if is_unsigned { "" } else { "-?" }, if whole_range { 20 } else { 16 });
            json!({"type": ["string", "integer"], "pattern": pattern, "minimum": if is_unsigned { 0 } else { -SAFE }, "maximum": SAFE})
        }
        _ if is_unsigned => json!({"type": "integer", "minimum": 0, "maximum": u32::MAX}),
        _ => json!({"type": "integer", "minimum": i32::MIN, "maximum": i32::MAX}),
    }
}
