//! How much a context's database stores.

use sqlx::PgConnection;

/// One sort of thing that is stored.
pub struct Stored {
    /// Such as `outcomes`, or `own tables` for all that is not the runtime's.
    pub what: String,
    /// PostgreSQL's estimate, since counting a month of history would take minutes.
    pub rows: i64,
    /// On disk, with indexes and the room that deleted rows have left.
    pub bytes: i64,
}

/// The largest is first.
pub async fn all(database: &mut PgConnection) -> sqlx::Result<Vec<Stored>> {
    // The running count is lost in a crash, and the planner's is only as fresh as the last vacuum.
    let select = "SELECT what, sum(greatest(n_live_tup, reltuples))::bigint, sum(pg_total_relation_size(relid))::bigint
        FROM pg_stat_user_tables JOIN pg_class c ON c.oid = relid, LATERAL (SELECT CASE
            WHEN schemaname <> 'symbolon' THEN 'own tables'
            WHEN c.relname IN ('outbox', 'unconfirmed') THEN 'pending'
            WHEN c.relname IN ('checkpoints', 'checkpoint_pages') THEN 'checkpoints'
            WHEN c.relname IN ('aggregates', 'outcomes', 'messages', 'receipts', 'copies') THEN c.relname::text
        END AS what) sorted
        WHERE what IS NOT NULL GROUP BY what ORDER BY 3 DESC, 1";
    let rows = sqlx::query_as(select).fetch_all(database).await?;
    Ok(rows.into_iter().map(|(what, rows, bytes)| Stored { what, rows, bytes }).collect())
}
