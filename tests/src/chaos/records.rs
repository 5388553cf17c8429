//! Waiting until the real system is at rest, and reading what it holds.

use std::time::{Duration, Instant};

use sqlx::types::Json;

use super::fleet::{Fleet, LISTENER, OWNER};
use super::ledger::Records;

pub(super) const QUEUES: [&str; 2] = ["testbed.commands", "testbed_listener.events.testbed"];
/// Longer than a retry's wait, so that nothing is in between two places all that time.
const STILLNESS: Duration = Duration::from_secs(3);
/// Messages wait, and for this long nothing has been committed. It allows for a row's back-off.
const STALL: Duration = Duration::from_secs(30);

async fn undrained(fleet: &Fleet) -> u64 {
    let pending = "SELECT count(*) FROM symbolon.pending";
    (fleet.real.number(OWNER, pending).await + fleet.real.number(LISTENER, pending).await).unsigned_abs()
}

#[derive(Default)]
pub(super) struct Rest {
    /// A dead letter is not lost, but needs an operator.
    pub(super) dead_letters_replayed: u32,
    /// How many messages were still waiting when nothing moved any more.
    pub(super) stalled: u64,
}

pub(super) async fn until_at_rest(fleet: &mut Fleet) -> Rest {
    let mut rest = Rest::default();
    let mut committed = [0; 2];
    let mut last_commit = Instant::now();
    let mut last_waiting = Instant::now();
    loop {
        fleet.revive().await;
        let real = &fleet.real;
        let mut waiting = undrained(fleet).await;
        for queue in QUEUES {
            let dead = real.depth(&format!("{queue}.dead")).await;
            if dead > 0 {
                let output = real.program("symbolon-admin").args(["dead", "replay"]).output().await.unwrap();
                assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
                rest.dead_letters_replayed += dead;
            }
            waiting += u64::from(dead + real.depth(queue).await);
        }
        let now_committed = [
            real.count("symbolon.outcomes").await,
            real.number(LISTENER, "SELECT count(*) FROM symbolon.receipts").await,
        ];
        if std::mem::replace(&mut committed, now_committed) != now_committed {
            last_commit = Instant::now();
        }
        if waiting > 0 {
            last_waiting = Instant::now();
        } else if last_commit.max(last_waiting).elapsed() >= STILLNESS {
            // Only the statistics count what is unacknowledged or between queues, and they lag.
            for queue in QUEUES {
                waiting += held_by_broker(fleet, queue, "messages").await;
                waiting += held_by_broker(fleet, &format!("{queue}.dead"), "messages").await;
            }
            if waiting == 0 {
                return rest;
            }
        }
        if waiting > 0 && last_commit.elapsed() >= STALL {
            return Rest { stalled: waiting, ..rest };
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// One of a queue's statistics, such as `messages`.
pub(super) async fn held_by_broker(fleet: &Fleet, queue: &str, statistic: &str) -> u64 {
    let statistics = fleet.real.api.get(&["queues", &fleet.real.deployment.name, queue]).await.unwrap();
    statistics[statistic].as_u64().unwrap_or(0)
}

pub(super) async fn read(fleet: &Fleet) -> Records {
    let mut owners = fleet.real.database(OWNER).await;
    let mut listeners = fleet.real.database(LISTENER).await;
    let journals = "SELECT a.id, version, coalesce(state::jsonb, tags) FROM symbolon.aggregates a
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
