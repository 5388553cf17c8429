//! Databases in stored format 1, from the dumps in `tests/format-1/` that its own release made.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Child;

use crate::dumps::restore;
use crate::real::{Real, repository};

pub fn recording() -> PathBuf {
    repository().join("tests/format-1")
}

/// Replaces a context's database with the recorded one.
pub async fn restore_recorded(real: &Real, recording: &Path, context: &str) {
    restore(real, context, &std::fs::read(recording.join(format!("{context}.sql"))).unwrap()).await;
}

/// Adds four rows for each of `commands` to the testbed's recorded ones: an aggregate, an outcome, a reply and an event.
pub async fn add_history(real: &Real, commands: u32) {
    real.execute(&format!(
        "CREATE TEMPORARY TABLE added AS
         SELECT gen_random_uuid() AS command_id, gen_random_uuid() AS request_id, sha256(n::text::bytea) AS fingerprint
         FROM generate_series(1, {commands}) n;
         INSERT INTO symbolon.aggregates
         SELECT 'counter', command_id::text, 1, true, 3, jsonb_build_object('total', 1, 'note', repeat('n', 150)) FROM added;
         INSERT INTO symbolon.outcomes (command_id, version, caller, fingerprint, request, answer)
         SELECT command_id, 1, 'testbed_peer', fingerprint, repeat('r', 150)::bytea, repeat('a', 150)::bytea FROM added;
         INSERT INTO symbolon.outbox (id, available_at, finished_at, caller, routing_key, body, intent)
         SELECT request_id, now(), now(), 'testbed_peer', 'reply.testbed_peer.testbed.' || request_id,
                repeat('a', 200)::bytea, uuid_send(command_id) || fingerprint FROM added;
         INSERT INTO symbolon.outbox (id, available_at, finished_at, caller, routing_key, body)
         SELECT gen_random_uuid(), now(), now(), '', event.routing_key, overlay(
                    event.body PLACING request_id::text::bytea FROM cause_at FOR 36)
         FROM added, (
             SELECT routing_key, body, position('\\x4224'::bytea IN body) + 2 AS cause_at
             FROM symbolon.outbox WHERE routing_key = 'testbed.event.bumped' LIMIT 1
         ) event"
    ))
    .await;
}

/// Starts `migrate` for the testbed, and returns once it has moved at least this share of the rows.
pub async fn migrate_until(real: &Real, share: f64) -> Child {
    let mut migrate = real.program("symbolon-admin");
    let mut migrate = migrate.args(["migrate", "--context", "testbed"]).stdout(Stdio::null()).spawn().unwrap();
    let mut database = real.database("testbed").await;
    loop {
        let progress = sqlx::query_scalar("SELECT moved_rows::float8 / all_rows FROM symbolon_format_1.progress");
        if progress.fetch_one(&mut database).await.is_ok_and(|moved: f64| moved >= share) {
            return migrate;
        }
        assert_eq!(migrate.try_wait().unwrap(), None, "`migrate` has ended");
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
}
