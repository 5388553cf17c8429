//! The testbed's `bump` as an engineer would write it for speed: one statement to load and one to commit, a lock for
//! each counter within the process, and messages sent from memory, whose rows are deleted in batches.
//!
//! It has no relay for what a crash leaves behind, and keeps no history. Both are in its favour.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use prost::Message;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;
use sqlx::types::Json;
use symbolon_core::Uuid;
use symbolon_tests::real::required;
use testbed_messaging::kinds::BUMPED;

use crate::bare::{Publisher, consumer};
use crate::usual::{Command, envelopes};

pub(crate) const SCHEMA: &str = "
    CREATE SCHEMA tuned;
    CREATE TABLE tuned.counters (id text PRIMARY KEY, version bigint NOT NULL, state jsonb COMPRESSION lz4 NOT NULL) WITH (fillfactor = 85);
    CREATE TABLE tuned.outcomes (command_id uuid, at timestamptz DEFAULT now(), version bigint NOT NULL, total bigint NOT NULL,
        caller text, fingerprint bytea NOT NULL, PRIMARY KEY (command_id, caller));
    CREATE INDEX ON tuned.outcomes (at);
    CREATE TABLE tuned.outbox (id uuid PRIMARY KEY, key text, body bytea);";

const LOAD: &str = "SELECT c.version, c.state, o.version, o.total FROM (SELECT) one
    LEFT JOIN tuned.counters c ON c.id = $1 LEFT JOIN tuned.outcomes o ON o.command_id = $2 AND o.caller = $3";
const COMMIT: &str = "WITH saved AS (
        INSERT INTO tuned.counters AS c VALUES ($1, $4, $5) ON CONFLICT (id)
        DO UPDATE SET version = $4, state = excluded.state WHERE c.version = $4 - 1 RETURNING 1
    ), answered AS (
        INSERT INTO tuned.outcomes (command_id, caller, version, total, fingerprint) SELECT $2, $3, $4, $6, $7 FROM saved
    )
    INSERT INTO tuned.outbox SELECT $8, $9, $10 FROM saved";

#[derive(Serialize, Deserialize)]
struct Counter {
    total: i64,
    note: String,
}

struct Service {
    pool: PgPool,
    publisher: Publisher,
    locks: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    published: Mutex<Vec<Uuid>>,
}

/// Its statements are planned once, and for their indexes, as ours are.
pub(crate) async fn pool(variable: &str) -> PgPool {
    let settings = [("enable_seqscan", "off"), ("plan_cache_mode", "force_generic_plan"), ("jit", "off")];
    let options = required(variable).parse::<sqlx::postgres::PgConnectOptions>().unwrap().options(settings);
    PgPoolOptions::new().max_connections(10).test_before_acquire(false).connect_with(options).await.unwrap()
}

pub(crate) async fn serve() {
    let service = Arc::new(Service {
        pool: pool("TESTBED_DATABASE_URL").await,
        publisher: Publisher::connect().await,
        locks: Mutex::default(),
        published: Mutex::default(),
    });
    tokio::spawn(Arc::clone(&service).delete_published());
    let mut commands = consumer("TESTBED_BROKER_URL", "testbed.commands").await;
    while let Some(Ok(delivery)) = commands.next().await {
        let service = Arc::clone(&service);
        tokio::spawn(async move {
            let caller = delivery.properties.user_id().as_ref().unwrap().as_str();
            let address = delivery.properties.reply_to().as_ref().unwrap().as_str();
            let command = Command::decode(&*delivery.data).unwrap();
            let reply = service.decide(caller, &command).await.unwrap();
            let request_id = &command.metadata.request_id;
            service.publisher.publish("testbed.replies", address, "testbed.reply", request_id, &reply).await;
            delivery.ack(Default::default()).await.unwrap();
        });
    }
}

impl Service {
    /// Gives the reply.
    async fn decide(self: &Arc<Self>, caller: &str, Command { metadata, bump }: &Command) -> sqlx::Result<Vec<u8>> {
        type Loaded = (Option<i64>, Option<Json<Counter>>, Option<i64>, Option<i64>);
        let id = &metadata.aggregate_id;
        let command_id = Uuid::parse_str(&metadata.command_id).unwrap();
        let fingerprint = Sha256::digest(bump.encode_to_vec());
        let lock = Arc::clone(self.locks.lock().unwrap().entry(id.clone()).or_default());
        let _turn = lock.lock().await;
        let mut connection = self.pool.acquire().await?;
        loop {
            let load = sqlx::query_as(LOAD).bind(id).bind(command_id).bind(caller);
            let (version, state, answered_version, answered_total): Loaded = load.fetch_one(&mut *connection).await?;
            if let Some((version, total)) = answered_version.zip(answered_total) {
                let [reply, _] = envelopes(metadata, "", version, total);
                return Ok(reply);
            }
            let version = version.unwrap_or(0) + 1;
            let total = state.map_or(0, |counter| counter.total) + bump.amount;
            let event_id = Uuid::now_v7();
            let [reply, event] = envelopes(metadata, &event_id.to_string(), version, total);
            let commit = sqlx::query(COMMIT).bind(id).bind(command_id).bind(caller).bind(version);
            let commit =
                commit.bind(Json(Counter { total, note: bump.note.clone() })).bind(total).bind(&fingerprint[..]);
            let commit = commit.bind(event_id).bind(BUMPED.kind.key).bind(&event);
            if commit.execute(&mut *connection).await?.rows_affected() == 1 {
                tokio::spawn(Arc::clone(self).publish(event_id, event));
                return Ok(reply);
            }
        }
    }

    async fn publish(self: Arc<Self>, id: Uuid, event: Vec<u8>) {
        self.publisher.publish("testbed.out", BUMPED.kind.key, BUMPED.kind.key, &id.to_string(), &event).await;
        self.published.lock().unwrap().push(id);
    }

    async fn delete_published(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_millis(50)).await;
            let ids = std::mem::take(&mut *self.published.lock().unwrap());
            sqlx::query("DELETE FROM tuned.outbox WHERE id = ANY ($1)").bind(ids).execute(&self.pool).await.unwrap();
        }
    }
}
