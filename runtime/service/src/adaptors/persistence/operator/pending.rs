//! What has yet to be published. No payload is read.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Map, Value};
use sqlx::types::Json;
use sqlx::{Connection, PgConnection};
use symbolon_core::Uuid;
use symbolon_engine::ports::{PostponedRow, Row};

use super::super::outbox;
use super::receipts::{Addressed, record_discarded};

/// One line of a report, by the names of its columns.
pub type Line = Map<String, Value>;

/// What a row is, in an operator's words. A reply's key is its address, which would make a group of each connection.
macro_rules! what {
    () => {
        "CASE WHEN headers ? 'x-symbolon-caller' THEN 'retry of ' || (headers ->> 'type')
              WHEN headers ? 'type' THEN 'reply to ' || split_part(routing_key, '.', 2) ELSE routing_key END"
    };
}

/// For each kind: how many rows, how old, why they wait, and when they are next tried. With `timers` these are the rows
/// that are not due yet, and otherwise those that are.
pub async fn groups(database: &mut PgConnection, timers: bool) -> sqlx::Result<Vec<Line>> {
    let select = concat!(
        "SELECT to_jsonb(g) FROM (SELECT ",
        what!(),
        " AS what, count(*) AS pending,
            greatest(floor(extract(epoch FROM now() - min(created_at))), 0)::bigint AS oldest_seconds,
            greatest(ceil(extract(epoch FROM min(available_at) - now())), 0)::bigint AS next_try_seconds,
            (array_agg(last_error ORDER BY created_at) FILTER (WHERE last_error IS NOT NULL))[1] AS last_error
        FROM symbolon.pending WHERE (created_at > now()) = $1 GROUP BY 1 ORDER BY 3 DESC) g"
    );
    let lines: Vec<Json<Line>> = sqlx::query_scalar(select).bind(timers).fetch_all(database).await?;
    Ok(lines.into_iter().map(|line| line.0).collect())
}

/// The same rows one by one, oldest first.
pub async fn list(database: &mut PgConnection, timers: bool, limit: u32) -> sqlx::Result<Vec<Line>> {
    let select = concat!(
        "SELECT to_jsonb(r) FROM (SELECT id, ",
        what!(),
        " AS what, generation AS attempts, created_at, available_at AS next_try_at,
            coalesce(last_error, headers ->> 'x-symbolon-error') AS last_error,
            greatest(floor(extract(epoch FROM now() - created_at)), 0)::bigint AS age_seconds,
            greatest(ceil(extract(epoch FROM available_at - now())), 0)::bigint AS next_try_seconds
        FROM symbolon.pending WHERE (created_at > now()) = $1 ORDER BY created_at LIMIT $2) r"
    );
    let lines: Vec<Json<Line>> =
        sqlx::query_scalar(select).bind(timers).bind(i64::from(limit)).fetch_all(database).await?;
    Ok(lines.into_iter().map(|line| line.0).collect())
}

/// Which rows to discard. A list that is empty restricts nothing.
pub struct Undeliverable<'a> {
    /// Without ids, a row is chosen only once an attempt at it has failed.
    pub ids: &'a [Uuid],
    /// Keys, or their last parts.
    pub kinds: &'a [String],
    /// A part of the last error.
    pub error: Option<&'a str>,
    /// How long a row must have waited.
    pub older_than: Option<Duration>,
}

/// A reply is never chosen, since it ends by itself.
pub async fn choose(database: &mut PgConnection, filter: &Undeliverable<'_>) -> sqlx::Result<Vec<Uuid>> {
    let select = "SELECT id FROM symbolon.pending
        WHERE (headers ? 'type' AND NOT headers ? 'x-symbolon-caller') IS NOT TRUE
        AND CASE WHEN cardinality($1::uuid[]) = 0 THEN last_error IS NOT NULL ELSE id = ANY ($1) END
        AND (cardinality($2::text[]) = 0 OR routing_key = ANY ($2) OR split_part(routing_key, '.', 3) = ANY ($2))
        AND ($3::text IS NULL OR strpos(last_error, $3) > 0)
        AND ($4::float8 IS NULL OR now() - created_at > make_interval(secs => $4))";
    let select = sqlx::query_scalar(select).bind(filter.ids).bind(filter.kinds).bind(filter.error);
    select.bind(filter.older_than.map(|age| age.as_secs_f64())).fetch_all(database).await
}

/// Deletes those of `ids` that are still pending, also from the history. Says how many they were.
pub async fn discard(database: &mut PgConnection, ids: &[Uuid]) -> sqlx::Result<usize> {
    let delete = "WITH chosen AS (SELECT DISTINCT id, headers FROM symbolon.pending WHERE id = ANY ($1)),
        rows AS (DELETE FROM symbolon.outbox WHERE id IN (SELECT id FROM chosen)),
        history AS (DELETE FROM symbolon.messages WHERE id IN (SELECT id FROM chosen))
        SELECT headers ->> 'message_id', headers ->> 'x-symbolon-subscription' FROM chosen";
    let mut transaction = database.begin().await?;
    let rows: Vec<(Option<String>, Option<String>)> =
        sqlx::query_as(delete).bind(ids).fetch_all(&mut *transaction).await?;
    let deleted = rows.len();
    // A retry stands for a message that its sender still has.
    record_discarded(&mut transaction, &Vec::from_iter(retried_messages(rows))).await?;
    transaction.commit().await?;
    Ok(deleted)
}

fn retried_messages(rows: Vec<(Option<String>, Option<String>)>) -> impl Iterator<Item = Addressed> {
    rows.into_iter().filter_map(|(id, subscription)| Some((id?.parse().ok()?, subscription)))
}

/// The messages that wait to return to a work queue.
pub async fn retries(receiver: &mut PgConnection, queue: &str) -> sqlx::Result<HashSet<Addressed>> {
    let select = "SELECT headers ->> 'message_id', headers ->> 'x-symbolon-subscription' FROM symbolon.outbox WHERE routing_key = $1";
    Ok(retried_messages(sqlx::query_as(select).bind(queue).fetch_all(receiver).await?).collect())
}

/// They are due at once.
pub async fn add_retries(receiver: &mut PgConnection, rows: impl IntoIterator<Item = Row>) -> sqlx::Result<()> {
    let rows = rows.into_iter().map(|row| PostponedRow { row, wait: Duration::ZERO, lifetime: None });
    outbox::postpone(receiver, &Vec::from_iter(rows)).await
}
