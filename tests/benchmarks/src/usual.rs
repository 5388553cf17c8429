//! The testbed's `bump` as a team would write it on lapin and sqlx: a transaction of seven round
//! trips, with a receipt, an outcome and an outbox, and a relay that publishes in batches.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use prost::Message;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sqlx::postgres::PgPoolOptions;
use sqlx::{Connection, PgConnection, PgPool};
use symbolon_core::Uuid;
use symbolon_tests::real::required;
use symbolon_wire::envelope::seal;
use symbolon_wire::metadata::{CommandMetadata, EventMetadata, ReplyMetadata};
use testbed_messaging::kinds::{BUMP, BUMPED};
use testbed_messaging::wire::package_v1 as wire;
use tokio::sync::Notify;

use crate::bare::{Publisher, consumer};

pub(crate) const SCHEMA: &str = "
    CREATE SCHEMA usual;
    CREATE TABLE usual.counters (id text PRIMARY KEY, version bigint NOT NULL, state jsonb COMPRESSION lz4 NOT NULL);
    CREATE TABLE usual.receipts (caller text, command_id uuid, fingerprint bytea NOT NULL, at timestamptz DEFAULT now(), PRIMARY KEY (caller, command_id));
    CREATE TABLE usual.outcomes (caller text, command_id uuid, version bigint NOT NULL, answer bytea NOT NULL, PRIMARY KEY (caller, command_id));
    CREATE TABLE usual.outbox (n bigserial PRIMARY KEY, id text, exchange text, key text, body bytea, sent_at timestamptz);
    CREATE INDEX ON usual.outbox (n) WHERE sent_at IS NULL;";

#[derive(Message)]
#[prost(skip_debug)]
pub(crate) struct Command {
    #[prost(message, required, tag = "1")]
    pub(crate) metadata: CommandMetadata,
    #[prost(message, required, tag = "10")]
    pub(crate) bump: wire::Bump,
}

pub(crate) async fn serve() {
    let pool = PgPoolOptions::new()
        .max_connections(10)
        .test_before_acquire(false)
        .connect(&required("TESTBED_DATABASE_URL"))
        .await
        .unwrap();
    let mut commands = consumer("TESTBED_BROKER_URL", "testbed.commands").await;
    let staged = Arc::new(Notify::new());
    tokio::spawn(relay(Arc::clone(&staged)));
    while let Some(Ok(delivery)) = commands.next().await {
        let pool = pool.clone();
        let staged = Arc::clone(&staged);
        tokio::spawn(async move {
            let caller = delivery.properties.user_id().as_ref().unwrap();
            let address = delivery.properties.reply_to().as_ref().unwrap();
            handle(&pool, caller.as_str(), address.as_str(), Command::decode(&*delivery.data).unwrap()).await.unwrap();
            staged.notify_one();
            delivery.ack(Default::default()).await.unwrap();
        });
    }
}

async fn handle(pool: &PgPool, caller: &str, address: &str, Command { metadata, bump }: Command) -> sqlx::Result<()> {
    let command_id = Uuid::parse_str(&metadata.command_id).unwrap();
    let id = &metadata.aggregate_id;
    let mut transaction = pool.begin().await?;
    let receipt = sqlx::query("INSERT INTO usual.receipts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
        .bind(caller)
        .bind(command_id);
    if receipt.bind(&Sha256::digest(bump.encode_to_vec())[..]).execute(&mut *transaction).await?.rows_affected() == 0 {
        return Ok(());
    }
    let current = sqlx::query_as("SELECT version, state FROM usual.counters WHERE id = $1 FOR UPDATE").bind(id);
    let (version, state): (i64, Value) = current.fetch_optional(&mut *transaction).await?.unwrap_or_default();
    let version = version + 1;
    let total = state["total"].as_i64().unwrap_or(0) + bump.amount;
    let save = "INSERT INTO usual.counters VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET version = $2, state = $3";
    sqlx::query(save)
        .bind(id)
        .bind(version)
        .bind(json!({"total": total, "note": bump.note}))
        .execute(&mut *transaction)
        .await?;
    let answer = wire::Total { total }.encode_to_vec();
    let outcome = sqlx::query("INSERT INTO usual.outcomes VALUES ($1, $2, $3, $4)")
        .bind(caller)
        .bind(command_id)
        .bind(version)
        .bind(&answer);
    outcome.execute(&mut *transaction).await?;

    let event_id = Uuid::now_v7().to_string();
    let [reply, event] = envelopes(&metadata, &event_id, version, total);
    sqlx::query("INSERT INTO usual.outbox (id, exchange, key, body) VALUES ($1, 'testbed.replies', $2, $3), ($4, 'testbed.out', $5, $6)")
        .bind(&metadata.request_id)
        .bind(address)
        .bind(reply)
        .bind(event_id)
        .bind(BUMPED.kind.key)
        .bind(event)
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await
}

/// A command's reply, and its event.
pub(crate) fn envelopes(command: &CommandMetadata, event_id: &str, version: i64, total: i64) -> [Vec<u8>; 2] {
    let revision = version.unsigned_abs();
    let event = EventMetadata {
        event_id: event_id.to_owned(),
        occurred_at: command.issued_at,
        stream: "counter".to_owned(),
        aggregate_id: command.aggregate_id.clone(),
        revision,
        correlation_id: command.correlation_id.clone(),
        causation_id: command.request_id.clone(),
        ..Default::default()
    };
    let reply = ReplyMetadata { request_id: command.request_id.clone(), version: Some(revision) };
    [
        seal(&reply, BUMP.kind.reply_number, &wire::Total { total }.encode_to_vec()),
        seal(&event, BUMPED.kind.number, &wire::Bumped { total }.encode_to_vec()),
    ]
}

/// It is woken by each commit, and has its own connection so that it never queues behind handlers.
async fn relay(staged: Arc<Notify>) -> sqlx::Result<()> {
    let mut database = PgConnection::connect(&required("TESTBED_DATABASE_URL")).await?;
    sqlx::raw_sql("SET enable_seqscan = off").execute(&mut database).await?;
    let publisher = Publisher::connect().await;
    loop {
        let mut transaction = database.begin().await?;
        let claim = "SELECT n, id, exchange, key, body FROM usual.outbox WHERE sent_at IS NULL ORDER BY n LIMIT 512 FOR UPDATE SKIP LOCKED";
        let rows: Vec<(i64, String, String, String, Vec<u8>)> =
            sqlx::query_as(claim).fetch_all(&mut *transaction).await?;
        join_all(rows.iter().map(|(_, id, exchange, key, body)| publisher.publish(exchange, key, key, id, body))).await;
        let sent: Vec<i64> = rows.iter().map(|row| row.0).collect();
        sqlx::query("UPDATE usual.outbox SET sent_at = now() WHERE n = ANY ($1)")
            .bind(sent)
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        if rows.len() < 512 {
            let _ = tokio::time::timeout(Duration::from_millis(500), staged.notified()).await;
        }
    }
}
