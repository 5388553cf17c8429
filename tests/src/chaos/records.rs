//! Waiting until the real system is at rest, and reading what it holds.

use std::time::{Duration, Instant};

use sqlx::types::Json;

use super::fleet::{Fleet, LISTENER, OWNER};
use super::ledger::Records;

const QUEUES: [&str; 2] = ["testbed.commands", "testbed_listener.events.testbed"];
/// Longer than a delay queue's wait, so that nothing is in between two places all that time.
const STILLNESS: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(400);

async fn undrained(fleet: &Fleet) -> u64 {
    let pending = "SELECT count(*) FROM symbolon.outbox WHERE finished_at IS NULL";
    (fleet.real.number(OWNER, pending).await + fleet.real.number(LISTENER, pending).await).unsigned_abs()
}

/// Gives how many dead letters were replayed on the way. One is not lost, but needs an operator.
pub(super) async fn until_at_rest(fleet: &mut Fleet) -> u32 {
    let (began, mut replayed, mut last) = (Instant::now(), 0, (Instant::now(), [0; 2]));
    while last.0.elapsed() < STILLNESS && began.elapsed() < PATIENCE {
        fleet.revive().await;
        let (real, mut waiting) = (&fleet.real, undrained(fleet).await);
        for queue in QUEUES {
            let dead = real.depth(&format!("{queue}.dead")).await;
            if dead > 0 {
                let output = real.program("symbolon-admin").args(["dead", "replay"]).output().await.unwrap();
                assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
                replayed += dead;
            }
            waiting += u64::from(dead + real.depth(queue).await + real.depth(&format!("{queue}.delay.1")).await);
        }
        let done = [
            real.count("symbolon.outcomes").await,
            real.number(LISTENER, "SELECT count(*) FROM symbolon.receipts").await,
        ];
        if waiting > 0 || done != last.1 {
            last = (Instant::now(), done);
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    replayed
}

pub(super) async fn read(fleet: &Fleet) -> Records {
    let (mut owners, mut listeners) = (fleet.real.database(OWNER).await, fleet.real.database(LISTENER).await);
    let journals = "SELECT a.id, version, coalesce(state, tags) FROM symbolon.aggregates a
        LEFT JOIN journals j ON j.id = a.id WHERE version > 0";
    let journals: Vec<(String, i64, Json<Vec<i64>>)> = sqlx::query_as(journals).fetch_all(&mut owners).await.unwrap();
    let latest = sqlx::query_as("SELECT id, state::bigint FROM symbolon.copies WHERE model = 'total'");
    let told = std::fs::read_to_string(fleet.file("told")).unwrap_or_default();
    let told = told.lines().filter_map(|line| line.split_once(' '));
    Records {
        journals: journals.into_iter().map(|(id, version, tags)| (id, (version.unsigned_abs(), tags.0))).collect(),
        sightings: sqlx::query_scalar("SELECT tag FROM sightings").fetch_all(&mut listeners).await.unwrap(),
        latest: latest.fetch_all(&mut listeners).await.unwrap().into_iter().collect(),
        told: told.map(|(tag, key)| (tag.parse().unwrap(), key.parse().unwrap())).collect(),
        undrained: undrained(fleet).await,
    }
}
