//! What `recover` reads from a sender's database and a receiver's, and what it writes.

use std::collections::HashSet;

use anyhow::{Context, Result};
use sqlx::PgConnection;
use sqlx::types::Json;
use symbolon_core::{Timestamp, Uuid};
use symbolon_engine::ports::{Headers, Row};

use crate::discarded::{Addressed, DISCARDED};

const SENT_AT_ONCE: i64 = 10_000;

/// What handles one kind: a subscription, or else a command's handler.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Handler {
    pub(super) key: String,
    pub(super) subscription: Option<String>,
    /// Anything older is from before its time, or may have lost its receipt to the retention period.
    pub(super) since: Timestamp,
}

pub(super) struct Sent {
    pub(super) id: Uuid,
    pub(super) key: String,
    pub(super) at: Timestamp,
}

pub(super) async fn has_sent(sender: &mut PgConnection, keys: &[&str]) -> Result<bool> {
    let is_migrated = sqlx::query_scalar("SELECT to_regclass('symbolon.outbox') IS NOT NULL");
    let select = "SELECT EXISTS (SELECT FROM symbolon.outbox WHERE finished_at IS NOT NULL AND routing_key = ANY ($1))";
    Ok(is_migrated.fetch_one(&mut *sender).await? && sqlx::query_scalar(select).bind(keys).fetch_one(sender).await?)
}

pub(super) async fn handlers(receiver: &mut PgConnection, keys: &[&str]) -> Result<Vec<Handler>> {
    let select = "SELECT key, nullif(subscription, ''), greatest(since, now() - retention)
        FROM unnest($1::text[]) key
        JOIN symbolon.handlers ON kind = CASE WHEN split_part(key, '.', 2) = 'command' THEN '' ELSE key END
        WHERE is_current";
    let rows = sqlx::query_as(select).bind(keys).fetch_all(receiver).await;
    let rows = rows.context("cannot read what the receiver handles; run `symbolon-admin migrate`")?;
    Ok(rows.into_iter().map(|(key, subscription, since)| Handler { key, subscription, since }).collect())
}

/// The next of the published messages that any of `handlers` may be owed, in order of id.
pub(super) async fn sent(sender: &mut PgConnection, handlers: &[Handler], after: Uuid) -> Result<Vec<Sent>> {
    let select = "SELECT id, routing_key, created_at FROM symbolon.outbox
        WHERE id > $1 AND caller = '' AND finished_at IS NOT NULL AND routing_key = ANY ($2) AND created_at >= $3
        ORDER BY id LIMIT $4";
    let rows = sqlx::query_as(select)
        .bind(after)
        .bind(Vec::from_iter(handlers.iter().map(|handler| &handler.key)))
        .bind(handlers.iter().map(|handler| handler.since).min())
        .bind(SENT_AT_ONCE)
        .fetch_all(sender)
        .await?;
    Ok(rows.into_iter().map(|(id, key, at)| Sent { id, key, at }).collect())
}

/// Those of `ids` that have neither an outcome nor a receipt, and were not discarded.
pub(super) async fn without_effect(
    receiver: &mut PgConnection,
    sender: &str,
    handler: &Handler,
    ids: &[Uuid],
) -> Result<Vec<Uuid>> {
    // OFFSET 0 keeps each test a look-up in its index, so the work does not grow with the tables.
    let select = "SELECT id FROM unnest($1::uuid[]) sent (id)
        WHERE NOT EXISTS (SELECT FROM symbolon.receipts r WHERE r.id = sent.id AND r.subscription IN ($2, $3, $3 || $2) OFFSET 0)
            AND ($2 IS NOT NULL OR NOT EXISTS (SELECT FROM symbolon.outcomes WHERE command_id = sent.id AND caller = $4 OFFSET 0))";
    let select = sqlx::query_scalar(select).bind(ids).bind(&handler.subscription).bind(DISCARDED).bind(sender);
    Ok(select.fetch_all(receiver).await?)
}

pub(super) async fn waiting_retries(receiver: &mut PgConnection, queue: &str) -> Result<HashSet<Addressed>> {
    let select = "SELECT headers ->> 'message_id', headers ->> 'x-symbolon-subscription' FROM symbolon.outbox
        WHERE finished_at IS NULL AND routing_key = $1";
    let rows: Vec<(String, Option<String>)> = sqlx::query_as(select).bind(queue).fetch_all(receiver).await?;
    Ok(rows.into_iter().filter_map(|(id, subscription)| Some((id.parse().ok()?, subscription))).collect())
}

pub(super) async fn contents(sender: &mut PgConnection, ids: &[Uuid]) -> Result<Vec<(Uuid, Headers, Vec<u8>)>> {
    let select = "SELECT id, coalesce(headers, '{}'), body FROM symbolon.outbox WHERE id = ANY ($1) AND caller = ''
        ORDER BY created_at";
    let rows = sqlx::query_as(select).bind(ids).fetch_all(sender).await?;
    Ok(rows.into_iter().map(|(id, Json(headers), body)| (id, headers, body)).collect())
}

pub(super) async fn add_retries(receiver: &mut PgConnection, rows: &[Row]) -> Result<()> {
    let insert =
        "INSERT INTO symbolon.outbox (id, caller, routing_key, headers, body, available_at, generation, in_doubt)
        SELECT id, '', key, headers, body, now(), 0, false
        FROM unnest($1::uuid[], $2::text[], $3::jsonb[], $4::bytea[]) retry (id, key, headers, body)";
    sqlx::query(insert)
        .bind(Vec::from_iter(rows.iter().map(|row| row.id)))
        .bind(Vec::from_iter(rows.iter().map(|row| &row.routing_key)))
        .bind(Vec::from_iter(rows.iter().map(|row| Json(&row.headers))))
        .bind(Vec::from_iter(rows.iter().map(|row| &row.body[..])))
        .execute(receiver)
        .await?;
    Ok(())
}
