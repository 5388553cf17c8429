//! The relay's statements.

use std::sync::Arc;
use std::time::Duration;

use sqlx::PgConnection;
use symbolon_core::{BoxFuture, Uuid};

use super::batch::Work;
use super::columns::{column, stored_headers};
use super::error::Error;
use symbolon_engine::ports::{Backlog, Claimed, LEASE, NewRow, PublishAttempt, Row};

const CLAIM_ROWS: i32 = 512;
const CLAIM_BYTES: i64 = 16 << 20;

pub(super) async fn claim(connection: &mut PgConnection) -> Result<Option<Vec<Claimed>>, Error> {
    type Leased = (Uuid, String, String, Option<String>, Option<Vec<u8>>, i32, bool);
    let query = sqlx::query_as("SELECT * FROM symbolon.claim($1, $2, $3)")
        .bind(CLAIM_ROWS)
        .bind(CLAIM_BYTES)
        .bind(LEASE.as_secs_f64());
    let rows: Vec<Leased> = query.fetch_all(connection).await?;
    let claimed = |(id, caller, routing_key, headers, body, generation, in_doubt): Leased| {
        let headers = headers.and_then(|headers| serde_json::from_str(&headers).ok()).unwrap_or_default();
        Some(Claimed {
            row: Row { id, caller, routing_key, headers, body: body?.into(), generation: generation.cast_unsigned() },
            in_doubt,
        })
    };
    Ok((!rows.is_empty()).then(|| rows.into_iter().filter_map(claimed).collect()))
}

/// Rows that wait for their time, and are part of no other commit.
pub(super) struct Timers;

impl Work for Timers {
    type Member = NewRow;
    type Result = ();

    fn bytes(timer: &NewRow) -> usize {
        timer.row.body.len()
    }

    fn run(connection: &mut PgConnection, timers: Arc<Vec<NewRow>>) -> BoxFuture<'_, Result<Vec<()>, Error>> {
        let insert = "INSERT INTO symbolon.outbox (id, caller, routing_key, headers, body, available_at, created_at, generation, in_doubt)
            SELECT id, '', key, headers::jsonb, body, now() + make_interval(secs => wait), now() + make_interval(secs => wait), 0, false
            FROM unnest($1::uuid[], $2::text[], $3::text[], $4::bytea[], $5::float8[]) t (id, key, headers, body, wait)
            ON CONFLICT DO NOTHING";
        Box::pin(async move {
            sqlx::query(insert)
                .bind(column(&timers, |timer| timer.row.id))
                .bind(column(&timers, |timer| timer.row.routing_key.as_str()))
                .bind(column(&timers, |timer| stored_headers(&timer.row)))
                .bind(column(&timers, |timer| &timer.row.body[..]))
                .bind(column(&timers, |timer| timer.wait.unwrap_or_default().as_secs_f64()))
                .execute(connection)
                .await?;
            Ok(vec![(); timers.len()])
        })
    }
}

pub(super) struct Attempts;

impl Work for Attempts {
    type Member = PublishAttempt;
    type Result = ();

    const PACE: Duration = Duration::from_millis(50);

    fn run(connection: &mut PgConnection, attempts: Arc<Vec<PublishAttempt>>) -> BoxFuture<'_, Result<Vec<()>, Error>> {
        Box::pin(async move {
            sqlx::query("SELECT symbolon.settle($1, $2, $3, $4, $5, $6)")
                .bind(column(&attempts, |each| each.id))
                .bind(column(&attempts, |each| each.caller.as_str()))
                .bind(column(&attempts, |each| each.generation.cast_signed()))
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
        "SELECT count(*), coalesce(extract(epoch FROM now() - min(created_at)), 0)::float8 FROM symbolon.outbox
        WHERE finished_at IS NULL AND available_at <= now() + interval '5 minutes' AND created_at <= now()";
    let (rows, seconds): (i64, f64) = sqlx::query_as(statement).fetch_one(connection).await?;
    Ok(Backlog { rows: rows.unsigned_abs(), oldest: Duration::try_from_secs_f64(seconds).unwrap_or_default() })
}
