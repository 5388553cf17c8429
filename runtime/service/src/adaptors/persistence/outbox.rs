//! The relay's statements.

use std::sync::Arc;
use std::time::Duration;

use sqlx::{FromRow, PgConnection, Row as _};
use symbolon_core::BoxFuture;
use symbolon_engine::ports::{Backlog, Claimed, LEASE, PostponedRow, PublishAttempt, RowLease};

use super::batch::Work;
use super::columns::{column, stored_headers};
use super::error::Error;
use super::messages::Restored;

const CLAIM_ROWS: i32 = 512;
const CLAIM_BYTES: i64 = 16 << 20;

pub(super) async fn claim(connection: &mut PgConnection) -> Result<Option<Vec<Claimed>>, Error> {
    let query = sqlx::query("SELECT * FROM symbolon.claim_rows($1, $2, $3)");
    let due = query.bind(CLAIM_ROWS).bind(CLAIM_BYTES).bind(LEASE).fetch_all(connection).await?;
    let mut claimed = Vec::new();
    for stored in &due {
        if let Restored(Some(row)) = Restored::from_row(stored)? {
            let lease = RowLease::Claim { generation: stored.try_get::<i32, _>("generation")?.cast_unsigned() };
            claimed.push(Claimed { row, lease, in_doubt: stored.try_get("in_doubt")? });
        }
    }
    Ok((!due.is_empty()).then_some(claimed))
}

pub(super) async fn postpone(connection: &mut PgConnection, rows: &[PostponedRow]) -> sqlx::Result<()> {
    let insert = "INSERT INTO symbolon.outbox (id, routing_key, headers, body, created_at, available_at, expires_at)
        SELECT id, key, headers::jsonb, body, now() + make_interval(secs => wait), now() + make_interval(secs => wait),
               now() + make_interval(secs => lifetime)
        FROM unnest($1::uuid[], $2::text[], $3::text[], $4::bytea[], $5::float8[], $6::float8[])
            postponed (id, key, headers, body, wait, lifetime)
        ON CONFLICT DO NOTHING";
    let insert = sqlx::query(insert)
        .bind(column(rows, |each| each.row.id))
        .bind(column(rows, |each| each.row.routing_key.as_str()))
        .bind(column(rows, |each| stored_headers(&each.row)))
        .bind(column(rows, |each| &each.row.body[..]))
        .bind(column(rows, |each| each.wait.as_secs_f64()))
        .bind(column(rows, |each| each.lifetime.map(|lifetime| lifetime.as_secs_f64())));
    insert.execute(connection).await.map(drop)
}

pub(super) struct Postponements;

impl Work for Postponements {
    type Member = PostponedRow;
    type Result = ();

    fn bytes(postponed: &PostponedRow) -> usize {
        postponed.row.body.len()
    }

    fn run(connection: &mut PgConnection, rows: Arc<Vec<PostponedRow>>) -> BoxFuture<'_, Result<Vec<()>, Error>> {
        Box::pin(async move {
            postpone(connection, &rows).await?;
            Ok(vec![(); rows.len()])
        })
    }
}

pub(super) struct Attempts;

impl Work for Attempts {
    type Member = PublishAttempt;
    type Result = ();

    const PACE: Duration = Duration::from_millis(50);

    fn run(connection: &mut PgConnection, attempts: Arc<Vec<PublishAttempt>>) -> BoxFuture<'_, Result<Vec<()>, Error>> {
        let batch = |attempt: &PublishAttempt| match attempt.lease {
            RowLease::Batch(number) => Some(number.cast_signed()),
            RowLease::Claim { .. } => None,
        };
        Box::pin(async move {
            sqlx::query("SELECT symbolon.record_attempts($1, $2, $3, $4, $5, $6)")
                .bind(column(&attempts, |each| each.id))
                .bind(column(&attempts, batch))
                .bind(column(&attempts, |each| each.lease.generation().cast_signed()))
                .bind(column(&attempts, |each| each.failure.as_ref().map(|failure| failure.error.as_str())))
                .bind(column(&attempts, |each| each.failure.as_ref().map_or(0.0, |failure| failure.wait.as_secs_f64())))
                .bind(column(&attempts, |each| each.failure.as_ref().is_some_and(|failure| failure.in_doubt)))
                .execute(connection)
                .await?;
            Ok(vec![(); attempts.len()])
        })
    }
}

pub(super) async fn backlog(connection: &mut PgConnection) -> Result<Backlog, Error> {
    // No back-off is longer than five minutes, so the index can skip distant timers.
    let statement =
        "SELECT count(*), coalesce(extract(epoch FROM now() - min(created_at)), 0)::float8 FROM symbolon.pending
        WHERE available_at <= now() + interval '5 minutes' AND created_at <= now()";
    let (rows, seconds): (i64, f64) = sqlx::query_as(statement).fetch_one(connection).await?;
    Ok(Backlog { rows: rows.unsigned_abs(), oldest: Duration::try_from_secs_f64(seconds).unwrap_or_default() })
}
