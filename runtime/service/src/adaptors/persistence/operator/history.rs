//! What a sender has published, and what its receivers have made of it.

use std::time::Duration;

use sqlx::PgConnection;
use symbolon_core::{Timestamp, Uuid};
use symbolon_engine::ports::Row;

use super::super::columns::column;
use super::super::messages::Restored;
use super::receipts::DISCARDED;

const SENT_AT_ONCE: i64 = 10_000;

macro_rules! is_published {
    () => {
        "NOT EXISTS (SELECT FROM symbolon.outbox o WHERE o.id = messages.id)
         AND id NOT IN (SELECT unnest(message_ids) FROM symbolon.unconfirmed)"
    };
}

/// What handles one kind: a subscription, or else a command's handler.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Handler {
    /// The kind's key.
    pub key: String,
    /// `None` for a command's handler.
    pub subscription: Option<String>,
    /// Anything older is from before its time, or may have lost its receipt to the retention period.
    pub since: Timestamp,
}

/// A message that has been published.
pub struct Sent {
    /// Its id.
    pub id: Uuid,
    /// Its kind's key.
    pub key: String,
    /// When it was committed, or fell due.
    pub at: Timestamp,
}

/// Whether the history has a published message with one of these keys. A database that has no tables yet has none.
pub async fn has_sent(sender: &mut PgConnection, keys: &[&str]) -> sqlx::Result<bool> {
    let has_tables = sqlx::query_scalar("SELECT to_regclass('symbolon.outbox') IS NOT NULL");
    let select =
        concat!("SELECT EXISTS (SELECT FROM symbolon.messages WHERE routing_key = ANY ($1) AND ", is_published!(), ")");
    Ok(has_tables.fetch_one(&mut *sender).await? && sqlx::query_scalar(select).bind(keys).fetch_one(sender).await?)
}

/// What the receiver's replicas have recorded that they do with these keys.
pub async fn handlers(receiver: &mut PgConnection, keys: &[&str]) -> sqlx::Result<Vec<Handler>> {
    let select = "SELECT key, nullif(subscription, ''), greatest(since, now() - retention)
        FROM unnest($1::text[]) key
        JOIN symbolon.handlers ON kind = CASE WHEN split_part(key, '.', 2) = 'command' THEN '' ELSE key END
        WHERE is_current";
    let rows = sqlx::query_as(select).bind(keys).fetch_all(receiver).await?;
    Ok(rows.into_iter().map(|(key, subscription, since)| Handler { key, subscription, since }).collect())
}

/// The next of the published messages that any of `handlers` may be owed, in order of id.
pub async fn sent(sender: &mut PgConnection, handlers: &[Handler], after: Uuid) -> sqlx::Result<Vec<Sent>> {
    let select = concat!(
        "SELECT id, routing_key, created_at FROM symbolon.messages
        WHERE id > $1 AND routing_key = ANY ($2) AND created_at >= $3 AND ",
        is_published!(),
        " ORDER BY id LIMIT $4"
    );
    let rows = sqlx::query_as(select)
        .bind(after)
        .bind(column(handlers, |handler| &handler.key))
        .bind(handlers.iter().map(|handler| handler.since).min())
        .bind(SENT_AT_ONCE)
        .fetch_all(sender)
        .await?;
    Ok(rows.into_iter().map(|(id, key, at)| Sent { id, key, at }).collect())
}

/// Those of `ids` that have neither an outcome nor a receipt, and were not discarded.
pub async fn without_effect(
    receiver: &mut PgConnection,
    sender: &str,
    handler: &Handler,
    ids: &[Uuid],
) -> sqlx::Result<Vec<Uuid>> {
    // OFFSET 0 keeps each test a look-up in its index, so the work does not grow with the tables.
    let select = "SELECT id FROM unnest($1::uuid[]) sent (id)
        WHERE NOT EXISTS (SELECT FROM symbolon.receipts r WHERE r.id = sent.id AND r.subscription IN ($2, $3, $3 || $2) OFFSET 0)
            AND ($2 IS NOT NULL OR NOT EXISTS (SELECT FROM symbolon.outcomes WHERE command_id = sent.id AND caller = $4 OFFSET 0))";
    let select = sqlx::query_scalar(select).bind(ids).bind(&handler.subscription).bind(DISCARDED).bind(sender);
    select.fetch_all(receiver).await
}

/// These messages as they were published, oldest first.
pub async fn contents(sender: &mut PgConnection, ids: &[Uuid]) -> sqlx::Result<Vec<Row>> {
    let select = sqlx::query_as("SELECT * FROM symbolon.messages WHERE id = ANY ($1) ORDER BY created_at").bind(ids);
    Ok(select.fetch_all(sender).await?.into_iter().filter_map(|Restored(row)| row).collect())
}

/// The published events that are still kept, oldest first. A list that is empty restricts nothing.
pub async fn events(
    owner: &mut PgConnection,
    keys: &[String],
    ids: &[Uuid],
    newer_than: Option<Duration>,
) -> sqlx::Result<Vec<Uuid>> {
    let select = concat!(
        "SELECT id FROM symbolon.messages WHERE is_event AND (cardinality($1::text[]) = 0 OR routing_key = ANY ($1))
        AND (cardinality($2::uuid[]) = 0 OR id = ANY ($2))
        AND ($3::float8 IS NULL OR created_at > now() - make_interval(secs => $3)) AND ",
        is_published!(),
        " ORDER BY created_at"
    );
    sqlx::query_scalar(select).bind(keys).bind(ids).bind(newer_than.map(|age| age.as_secs_f64())).fetch_all(owner).await
}

/// Makes these messages pending again.
pub async fn resend(sender: &mut PgConnection, ids: &[Uuid]) -> sqlx::Result<()> {
    let insert = "INSERT INTO symbolon.outbox (id, routing_key, created_at, available_at, generation, in_doubt)
        SELECT id, routing_key, created_at, now(), 1, true FROM symbolon.messages WHERE id = ANY ($1)
        ORDER BY created_at ON CONFLICT DO NOTHING";
    sqlx::query(insert).bind(ids).execute(sender).await.map(drop)
}
