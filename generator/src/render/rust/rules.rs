//! Which of `symbolon_wire::rules` checks a field. Both its wire type and its codec depend on that.

use std::borrow::Cow;

use crate::model::{Count, Field, Value, WellKnown, is_wide};

const UNCHECKED: &str = "Unchecked";

pub(super) fn rule(field: &Field) -> Cow<'static, str> {
    let is_limited = |scalar| !field.whole_range && is_wide(scalar);
    let scalar = |scalar| if is_limited(scalar) { "FitsJson" } else { UNCHECKED };
    let value = match field.value {
        Value::Scalar(ty) => scalar(ty),
        Value::Enum(_) => "Enum",
        Value::WellKnown(WellKnown::NullValue) => "Null",

        Value::Message(_) if field.recursive => "Boxed<Message>",
        Value::Message(_) | Value::WellKnown(_) => "Message",
    };
    match field.count {
        Count::Required => format!("Required<{value}>").into(),
        Count::Map { key } if value != UNCHECKED || is_limited(key) => format!("Map<{}, {value}>", scalar(key)).into(),
        Count::Optional if value != UNCHECKED => format!("Optional<{value}>").into(),
        Count::List { .. } if value != UNCHECKED => format!("Repeated<{value}>").into(),
        _ => value.into(),
    }
}

/// A map whose keys or values are checked is a list of entries in its wire type, so that it is built only once.
pub(super) fn is_entry_list(field: &Field) -> bool {
    matches!(field.count, Count::Map { .. }) && rule(field) != UNCHECKED
}

/// No oneof's enum can have this name, since none of the layout's names begins with a digit.
pub(super) fn entry_name(field: &Field) -> String {
    format!("_{}", field.number)
}
