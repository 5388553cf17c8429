//! The record of what a context handles, which `symbolon-admin recover` reads.

use sqlx::PgConnection;

use super::columns::column;
use super::error::Error;
use symbolon_engine::ports::SubscriptionList;

/// A longer retention period does not bring back the receipts that were deleted under the shorter one. So `since` moves
/// up to the oldest time that they still cover.
pub(super) async fn record(connection: &mut PgConnection, handlers: SubscriptionList) -> Result<(), Error> {
    let statement = "WITH handler AS (
            SELECT * FROM unnest($1::text[], $2::text[]) h (subscription, kind) UNION SELECT '', ''
        ), dropped AS (
            UPDATE symbolon.handlers SET is_current = false
            WHERE $4 AND is_current AND (subscription, kind) NOT IN (SELECT * FROM handler)
        )
        INSERT INTO symbolon.handlers AS known (subscription, kind, retention)
        SELECT subscription, kind, make_interval(secs => $3) FROM handler ORDER BY 1, 2
        ON CONFLICT (subscription, kind) DO UPDATE SET retention = excluded.retention, is_current = true,
            since = greatest(known.since, now() - known.retention)
        WHERE NOT known.is_current OR ($4 AND known.retention <> excluded.retention)";
    sqlx::query(statement)
        .bind(column(&handlers.subscriptions, |(name, _)| &**name))
        .bind(column(&handlers.subscriptions, |(_, kind)| &**kind))
        .bind(handlers.retention.as_secs_f64())
        .bind(handlers.is_starting)
        .execute(connection)
        .await?;
    Ok(())
}
