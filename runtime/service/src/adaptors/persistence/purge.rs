//! Deleting what is older than the retention period, a little at a time.
//!
//! An index keeps the entries of deleted rows until the next vacuum, which may be days away. So each purge begins at the
//! age where the last one ended, and does not read those again.

use std::time::{Duration, Instant};

use sqlx::{AssertSqlSafe, PgConnection};
use symbolon_core::Timestamp;

use super::error::Error;
use super::transaction::finish;

const PURGE_ROWS: i64 = 1000;
/// How often a purge begins at the oldest row all the same, for those that were locked or pending when it passed.
const RESTART_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// A message is kept for as long as it is pending. So is all that came after a batch that is still unconfirmed.
macro_rules! may_expire {
    () => {
        "NOT EXISTS (SELECT FROM symbolon.outbox o WHERE o.id = messages.id OFFSET 0)
         AND created_at < (SELECT coalesce(min(created_at), 'infinity') FROM symbolon.unconfirmed)"
    };
}

/// Each table, and which of its rows are meant.
const HISTORIES: [(&str, &str); 4] = [
    ("outcomes", "true"),
    ("receipts", "true"),
    ("messages", concat!("is_event AND ", may_expire!())),
    ("messages", concat!("NOT is_event AND ", may_expire!())),
];

/// How far the purge of each of [`HISTORIES`] has come.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    began: Instant,
    purged_until: [Option<Timestamp>; HISTORIES.len()],
}

impl Default for Progress {
    fn default() -> Self {
        Self { began: Instant::now(), purged_until: Default::default() }
    }
}

/// Also says whether more is left.
pub(super) async fn purge(
    connection: &mut PgConnection,
    retention: Duration,
    earlier: Progress,
) -> Result<(Progress, bool), Error> {
    // Without statistics, the planner would fetch and sort all that has expired for each batch.
    let begin = "BEGIN; SET LOCAL enable_sort = off; SET LOCAL jit = off; SET LOCAL idle_in_transaction_session_timeout = '30s'";
    sqlx::raw_sql(begin).execute(&mut *connection).await?;
    let purged = delete_batch(connection, retention, earlier).await;
    finish(connection, purged).await
}

async fn delete_batch(
    connection: &mut PgConnection,
    retention: Duration,
    earlier: Progress,
) -> Result<(Progress, bool), Error> {
    let mut progress = if earlier.began.elapsed() < RESTART_INTERVAL { earlier } else { Progress::default() };
    let expired = "DELETE FROM symbolon.checkpoints WHERE number =
        (SELECT number FROM symbolon.checkpoints WHERE expires_at < now() LIMIT 1 FOR UPDATE SKIP LOCKED)";
    let mut is_more_left = sqlx::query(expired).execute(&mut *connection).await?.rows_affected() > 0;

    for ((table, condition), purged_until) in HISTORIES.into_iter().zip(&mut progress.purged_until) {
        let delete = format!(
            "WITH deleted AS (
                DELETE FROM symbolon.{table} WHERE ctid = ANY (ARRAY(
                    SELECT ctid FROM symbolon.{table}
                    WHERE created_at >= coalesce($1, '-infinity'::timestamptz)
                        AND created_at < now() - make_interval(secs => $2) AND {condition}
                    ORDER BY created_at LIMIT $3 FOR UPDATE SKIP LOCKED
                )) RETURNING created_at
            )
            SELECT count(*), max(created_at) FROM deleted"
        );
        // It is planned afresh each time, since a plan made while the table was small would go on scanning it.
        let delete = sqlx::query_as(AssertSqlSafe(delete)).persistent(false);
        let (count, newest): (i64, Option<Timestamp>) = delete
            .bind(*purged_until)
            .bind(retention.as_secs_f64())
            .bind(PURGE_ROWS)
            .fetch_one(&mut *connection)
            .await?;
        *purged_until = newest.or(*purged_until);
        is_more_left |= count == PURGE_ROWS;
    }
    Ok((progress, is_more_left))
}
