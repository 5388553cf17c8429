//! Staged messages on their way into `symbolon.messages`, and back.
//!
//! Most of an event's metadata has columns of its own. It is left out of the stored envelope, and put back byte for byte.

use sqlx::postgres::PgArguments;
use sqlx::query::QueryAs;
use sqlx::types::Json;
use sqlx::{FromRow, Postgres, Row as _};
use symbolon_core::Uuid;
use symbolon_engine::ports::{Headers, Row, StagedRow};
use symbolon_wire::envelope::{Opened, open, seal};
use symbolon_wire::metadata::EventMetadata;
use symbolon_wire::{Bytes, Role};

use super::columns::{column, correlation_unless, stored_headers};

/// A call of `add_messages` for the members in `$winners`, on the parameters `$1` to `$11` that [`bind`] gives.
macro_rules! add_messages {
    ($winners:literal) => {
        concat!("symbolon.add_messages(", $winners, ", $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)")
    };
}
pub(super) use add_messages;

/// Each of `rows` has the number of its member.
pub(super) fn bind<'q, T>(
    query: QueryAs<'q, Postgres, T, PgArguments>,
    rows: &'q [(i32, &StagedRow)],
) -> QueryAs<'q, Postgres, T, PgArguments> {
    query
        .bind(column(rows, |(member, _)| *member))
        .bind(column(rows, |(_, staged)| staged.row.id))
        .bind(column(rows, |(_, staged)| staged.source.causation_id))
        .bind(column(rows, |(_, staged)| is_event(&staged.row)))
        .bind(column(rows, |(_, staged)| staged.row.routing_key.as_str()))
        .bind(column(rows, |(_, staged)| staged.source.stream.as_str()))
        .bind(column(rows, |(_, staged)| staged.source.aggregate_id.as_str()))
        .bind(column(rows, |(_, StagedRow { source, .. })| {
            correlation_unless(&source.correlation_id, source.causation_id)
        }))
        .bind(column(rows, |(_, staged)| stored_headers(&staged.row)))
        .bind(column(rows, |(_, staged)| stored_body(&staged.row)))
        .bind(column(rows, |(_, staged)| staged.wait.map(|wait| wait.as_secs_f64())))
}

pub(super) fn bytes(rows: &[StagedRow]) -> usize {
    rows.iter().map(|staged| staged.row.body.len()).sum()
}

fn is_event(row: &Row) -> bool {
    row.routing_key.split('.').nth(1) == Some(Role::Event.name())
}

fn stored_body(row: &Row) -> Vec<u8> {
    if !is_event(row) {
        return row.body.to_vec();
    }
    with_metadata(&row.body, |metadata| EventMetadata {
        event_id: String::new(),
        stream: String::new(),
        aggregate_id: String::new(),
        correlation_id: String::new(),
        causation_id: String::new(),
        ..metadata
    })
}

fn with_metadata(envelope: &Bytes, change: impl FnOnce(EventMetadata) -> EventMetadata) -> Vec<u8> {
    match open(envelope.clone(), |_| true) {
        Ok(Opened { metadata, member: Some((number, payload)) }) => seal(&change(metadata), number, &payload),
        _ => envelope.to_vec(),
    }
}

/// A message as it was staged. `None` if the query gave it no body.
pub(super) struct Restored(pub(super) Option<Row>);

impl FromRow<'_, sqlx::postgres::PgRow> for Restored {
    fn from_row(stored: &sqlx::postgres::PgRow) -> sqlx::Result<Self> {
        let Some(body) = stored.try_get::<Option<Vec<u8>>, _>("body")? else { return Ok(Self(None)) };
        let mut body = Bytes::from(body);
        let id: Uuid = stored.try_get("id")?;
        if stored.try_get("is_event")? {
            let text = |name| stored.try_get::<Option<String>, _>(name).map(Option::unwrap_or_default);
            let causation_id = stored.try_get::<Option<Uuid>, _>("causation_id")?.unwrap_or_default().to_string();
            let correlation_id = match stored.try_get::<Option<&[u8]>, _>("correlation_id")? {
                Some(bytes) => String::from_utf8_lossy(bytes).into_owned(),
                None => causation_id.clone(),
            };
            let stream = text("stream")?;
            let aggregate_id = text("aggregate_id")?;
            body = with_metadata(&body, |metadata| {
                // An envelope that was converted from format 1 is whole.
                if !metadata.event_id.is_empty() {
                    return metadata;
                }
                EventMetadata {
                    event_id: id.to_string(),
                    stream,
                    aggregate_id,
                    correlation_id,
                    causation_id,
                    ..metadata
                }
            })
            .into();
        }
        let headers = stored.try_get::<Option<Json<Headers>>, _>("headers")?.unwrap_or_default().0;
        Ok(Self(Some(Row { id, routing_key: stored.try_get("routing_key")?, headers, body })))
    }
}
