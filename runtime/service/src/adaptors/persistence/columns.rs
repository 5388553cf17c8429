//! Between the store's values and a statement's columns.

use crate::storage::State;
use symbolon_core::staged::Change;
use symbolon_engine::ports::Row;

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
