//! Between the store's values and a statement's columns.

use symbolon_core::Uuid;
use symbolon_core::staged::Change;
use symbolon_engine::ports::Row;

use crate::storage::State;

pub(super) fn column<'a, M, T>(members: &'a [M], value: impl FnMut(&'a M) -> T) -> Vec<T> {
    members.iter().map(value).collect()
}

pub(super) fn document(schema: Option<i32>, json: Option<String>) -> Option<State> {
    schema.zip(json).map(|(schema, json)| State::Document { schema: schema.cast_unsigned(), json })
}

pub(super) fn stored_document(state: &State) -> Option<(i32, &str)> {
    match state {
        State::Document { schema, json } => Some((schema.cast_signed(), json)),
        State::Own(_) => None,
    }
}

/// The number that a statement knows each member by.
pub(super) fn numbered<M>(members: &[M]) -> impl Iterator<Item = (i32, &M)> {
    (1..).zip(members)
}

/// A correlation id is mostly the id of the request that began it all, which has a column already.
pub(super) fn correlation_unless(correlation_id: &str, implied: Uuid) -> Option<&[u8]> {
    let is_implied = correlation_id == implied.hyphenated().encode_lower(&mut Uuid::encode_buffer());
    (!is_implied).then_some(correlation_id.as_bytes())
}

pub(super) fn stored_headers(row: &Row) -> Option<String> {
    (!row.headers.is_empty()).then(|| serde_json::json!(row.headers).to_string())
}

/// Whether a state exists after the change. `None` if that stays as it was.
pub(super) fn presence(change: &Change<State>) -> Option<bool> {
    match change {
        Change::Keep => None,
        Change::Save(_) => Some(true),
        Change::Remove => Some(false),
    }
}
