//! Deleting what is older than the retention period, a little at a time.

use std::time::Duration;

use sqlx::PgConnection;

use super::error::Error;

const PURGE_ROWS: i64 = 1000;

pub(super) async fn purge(connection: &mut PgConnection, retention: Duration) -> Result<u64, Error> {
    let expired = "DELETE FROM symbolon.checkpoints WHERE number =
        (SELECT number FROM symbolon.checkpoints WHERE expires_at < now() LIMIT 1 FOR UPDATE SKIP LOCKED)";
    let mut deleted = sqlx::query(expired).execute(&mut *connection).await?.rows_affected();
    for statement in [
        "DELETE FROM symbolon.outcomes WHERE ctid = ANY (ARRAY(SELECT ctid FROM symbolon.outcomes
         WHERE created_at < now() - make_interval(secs => $1) ORDER BY created_at LIMIT $2 FOR UPDATE SKIP LOCKED))",
        "DELETE FROM symbolon.receipts WHERE ctid = ANY (ARRAY(SELECT ctid FROM symbolon.receipts
         WHERE created_at < now() - make_interval(secs => $1) ORDER BY created_at LIMIT $2 FOR UPDATE SKIP LOCKED))",
        "DELETE FROM symbolon.outbox WHERE ctid = ANY (ARRAY(SELECT ctid FROM symbolon.outbox
         WHERE finished_at < now() - make_interval(secs => $1) ORDER BY finished_at LIMIT $2 FOR UPDATE SKIP LOCKED))",
    ] {
        deleted += sqlx::query(statement)
            .bind(retention.as_secs_f64())
            .bind(PURGE_ROWS)
            .execute(&mut *connection)
            .await?
            .rows_affected();
    }
    Ok(deleted)
}
