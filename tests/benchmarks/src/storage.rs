//! What a command stores and logs, with the same random text in it, its state, its event and its answer.
//!
//! Each ratio is to a goal, so one above 1 meets it.

use futures_util::StreamExt;
use symbolon_core::Uuid;

use crate::Measured;
use crate::echoing::{Echoing, OWNER};
use crate::load::random_text;

const CALLERS: usize = 64;
const COMMANDS_FOR_EACH_AGGREGATE: usize = 10;

/// For each command.
struct Bytes {
    /// In all tables and indexes, but for the aggregates.
    history: f64,
    /// The outcome's part of that.
    outcome: f64,
    /// Its share of its aggregate, once the earlier states have been vacuumed away.
    aggregate: f64,
    logged: f64,
}

pub(crate) async fn run() -> Vec<Measured> {
    let small = bytes_for_each(30_000, 150).await;
    let large = bytes_for_each(3000, 10_000).await;
    let stored = |name, goal: f64, bytes: &Bytes| {
        let total = bytes.history + bytes.aggregate;
        let aggregate = bytes.aggregate * COMMANDS_FOR_EACH_AGGREGATE as f64;
        let detail = format!(
            "{total:.0} bytes: {:.0} of history ({:.0} the outcome), and a tenth of an aggregate of {aggregate:.0}",
            bytes.history, bytes.outcome
        );
        Measured::new(name, goal / total, detail)
    };
    vec![
        stored("stored-150", 1100.0, &small),
        Measured::new(
            "logged-150",
            1900.0 / small.logged,
            format!("{:.0} bytes; {:.0} with 10 KB", small.logged, large.logged),
        ),
        stored("stored-10k", 25_000.0, &large),
    ]
}

async fn bytes_for_each(commands: usize, text_bytes: usize) -> Bytes {
    let mut echoing = Echoing::start(1).await;
    let client = echoing.client();
    let real = &echoing.real;
    let sizes = async || {
        let all =
            "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables WHERE relname <> 'aggregates'";
        let logged = "SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint";
        [real.number(OWNER, all).await, real.number(OWNER, logged).await]
    };
    // The first change of each page after this logs the whole page, as it does in production.
    real.execute_in(OWNER, "CHECKPOINT").await;
    let before = sizes().await;

    let ids = Vec::from_iter((0..commands / COMMANDS_FOR_EACH_AGGREGATE).map(|_| Uuid::new_v4().to_string()));
    let sends = ids.iter().cycle().take(commands).map(|id| client.send(id.clone(), random_text(text_bytes)));
    futures_util::stream::iter(sends).buffer_unordered(CALLERS).count().await;
    real.until_published(OWNER).await;
    let after = sizes().await;
    assert_eq!(real.number(OWNER, "SELECT sum(version)::bigint FROM symbolon.aggregates").await, commands as i64);

    real.execute_in(OWNER, "VACUUM FULL symbolon.aggregates").await;
    let aggregates = real.number(OWNER, "SELECT pg_total_relation_size('symbolon.aggregates')").await;
    let outcomes = real.number(OWNER, "SELECT pg_total_relation_size('symbolon.outcomes')").await;
    echoing.close().await;
    let each = |bytes: i64| bytes as f64 / commands as f64;
    Bytes {
        history: each(after[0] - before[0]),
        outcome: each(outcomes),
        aggregate: each(aggregates),
        logged: each(after[1] - before[1]),
    }
}
