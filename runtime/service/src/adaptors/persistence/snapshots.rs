//! An owner's checkpoints.

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::PgConnection;
use sqlx::postgres::PgArguments;
use sqlx::query::QueryAs;
use symbolon_wire::Bytes;

use super::columns::{column, document, stored_headers};
use super::connection::{run, with_connection};
use super::error::Error;
use super::store::Postgres;
use super::table::{AnyTable, adaptor_of};
use super::transaction::finish;
use crate::checkpoints::{CheckpointKey, NewCheckpoint, Part, Range, ScannedAggregate, Snapshots};
use crate::storage::Collection;
use symbolon_engine::ports::{LEASE, StoreFuture};

const BYTES_AT_ONCE: usize = 8 << 20;
/// The size of a state in an own table cannot be known, so these are bounded by number.
const OWN_STATES_AT_ONCE: usize = 250;
const LONGEST_SNAPSHOT: Duration = Duration::from_secs(60 * 60);

/// A condition on `id`, over the parameters `$1` to `$5` that [`ranged`] binds. Its own bounds keep a
/// scan to the part of the index that can match.
macro_rules! in_range {
    () => {
        "id > $1 AND id >= $2 AND id <= $3 AND starts_with(id, $2) AND (cardinality($4::text[]) = 0 OR id = ANY ($4)) ORDER BY id LIMIT $5"
    };
}
pub(super) use in_range;

/// It is planned for its values each time, so that a few selected ids are looked up and not scanned for.
pub(super) fn ranged<'q, T: for<'r> sqlx::FromRow<'r, sqlx::postgres::PgRow>>(
    statement: &'static str,
    range: &'q Range,
) -> QueryAs<'q, sqlx::Postgres, T, PgArguments> {
    // No id of 255 bytes sorts after this.
    let last = range.last.clone().unwrap_or_else(|| range.prefix.clone() + &char::MAX.to_string().repeat(64));
    sqlx::query_as(statement)
        .persistent(false)
        .bind(&range.after)
        .bind(&range.prefix)
        .bind(last)
        .bind(&range.only)
        .bind(range.limit as i64)
}

impl Snapshots for Postgres {
    fn make(&self, checkpoint: NewCheckpoint) -> StoreFuture<'_, bool> {
        let making = with_connection(&self.pool, LONGEST_SNAPSHOT, |connection| {
            Box::pin(async move {
                let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL enable_sort = off; SET LOCAL jit = off";
                sqlx::raw_sql(begin).execute(&mut *connection).await?;
                let made = make(connection, checkpoint).await;
                finish(connection, made).await
            })
        });
        Box::pin(async {
            match making.await {
                Err(Error::LostRace) => Ok(false),
                made => made.map_err(Error::into_store_error),
            }
        })
    }

    fn read(&self, CheckpointKey { reader, view, id }: CheckpointKey, part: Part) -> StoreFuture<'_, Option<Bytes>> {
        let (page, wants_items) = match part {
            Part::Summary => (None, false),
            Part::Manifest(page) => (Some(i64::from(page)), false),
            Part::Items(page) => (Some(i64::from(page)), true),
        };
        let select = "SELECT CASE WHEN $4::bigint IS NULL THEN summary ELSE
                (SELECT CASE WHEN $5 THEN items ELSE manifest END FROM symbolon.checkpoint_pages WHERE checkpoint = number AND page = $4) END
            FROM symbolon.checkpoints WHERE id = $1 AND consumer = $2 AND view = $3 AND expires_at > now()";
        let query = sqlx::query_scalar::<_, Option<Vec<u8>>>(select)
            .bind(id)
            .bind(reader.to_string())
            .bind(view)
            .bind(page)
            .bind(wants_items);
        run(&self.pool, |connection| {
            Box::pin(async { Ok(query.fetch_optional(connection).await?.flatten().map(Bytes::from)) })
        })
    }

    fn release(&self, CheckpointKey { reader, view, id }: CheckpointKey) -> StoreFuture<'_, ()> {
        let query = sqlx::query("DELETE FROM symbolon.checkpoints WHERE id = $1 AND consumer = $2 AND view = $3")
            .bind(id)
            .bind(reader.to_string())
            .bind(view);
        run(&self.pool, |connection| Box::pin(async { Ok(query.execute(connection).await.map(drop)?) }))
    }
}

async fn make(
    connection: &mut PgConnection,
    NewCheckpoint { key, lifetime, max_kept, marker, mut pager }: NewCheckpoint,
) -> Result<bool, Error> {
    let begin = "SELECT pg_try_advisory_xact_lock(hashtextextended('symbolon checkpoint ' || $1, 0)), epoch FROM symbolon.epoch";
    let (is_alone, epoch): (bool, i64) = sqlx::query_as(begin).bind(&*key.reader).fetch_one(&mut *connection).await?;
    if !is_alone {
        return Ok(false);
    }
    let make_room = "DELETE FROM symbolon.checkpoints WHERE consumer = $1 AND view = $2 AND (expires_at <= now() OR number IN
        (SELECT number FROM symbolon.checkpoints WHERE consumer = $1 AND view = $2 ORDER BY number DESC OFFSET $3 - 1))";
    sqlx::query(make_room)
        .bind(&*key.reader)
        .bind(key.view)
        .bind(i64::from(max_kept))
        .execute(&mut *connection)
        .await?;
    let insert = "INSERT INTO symbolon.checkpoints (id, consumer, view, expires_at, summary) VALUES ($1, $2, $3, now(), '') RETURNING number";
    let number: i64 =
        sqlx::query_scalar(insert).bind(key.id).bind(&*key.reader).bind(key.view).fetch_one(&mut *connection).await?;

    let mut pages = 0..;
    while let Some((collection, range)) = pager.next() {
        let (aggregates, is_last) = scan(connection, &collection, range).await?;
        for (page, place) in pager.add(aggregates, is_last)?.into_iter().zip(&mut pages) {
            let insert = sqlx::query("INSERT INTO symbolon.checkpoint_pages VALUES ($1, $2, $3, $4)")
                .bind(number)
                .bind::<i32>(place);
            insert.bind(&page.manifest[..]).bind(&page.items[..]).execute(&mut *connection).await?;
        }
    }
    let complete = "UPDATE symbolon.checkpoints SET summary = $2, expires_at = clock_timestamp() + make_interval(secs => $3) WHERE number = $1";
    sqlx::query(complete)
        .bind(number)
        .bind(&pager.summary(epoch.unsigned_abs())[..])
        .bind(lifetime.as_secs_f64())
        .execute(&mut *connection)
        .await?;
    if let Some(marker) = marker {
        let insert = "INSERT INTO symbolon.outbox (id, routing_key, headers, body, created_at, available_at, expires_at, generation, in_doubt)
            SELECT $1, $2, $3::jsonb, $4, t, t + make_interval(secs => $5), t + interval '1 minute', 1, true FROM clock_timestamp() t";
        let insert = sqlx::query(insert)
            .bind(marker.id)
            .bind(&marker.routing_key)
            .bind(stored_headers(&marker))
            .bind(&marker.body[..]);
        insert.bind(LEASE.as_secs_f64()).execute(connection).await?;
    }
    Ok(true)
}

/// Also says whether the range holds no more.
async fn scan(
    connection: &mut PgConnection,
    collection: &Collection,
    mut range: Range,
) -> Result<(Vec<ScannedAggregate>, bool), Error> {
    let select =
        concat!("SELECT id, version, schema, state FROM symbolon.aggregates WHERE type = $6 AND ", in_range!());
    range.limit = if collection.own_table.is_some() { range.limit.min(OWN_STATES_AT_ONCE) } else { range.limit };
    let mut rows = Vec::<(String, i64, Option<i32>, Option<String>)>::new();
    let mut bytes = 0;
    let mut reading = ranged(select, &range).bind(collection.name).fetch(&mut *connection);
    while bytes < BYTES_AT_ONCE
        && let Some(row) = reading.try_next().await?
    {
        rows.push(row);
        bytes += rows.last().and_then(|(.., json)| json.as_ref()).map_or(0, String::len);
    }
    drop(reading);
    let is_last = bytes < BYTES_AT_ONCE && rows.len() < range.limit;
    let mut own_states = match adaptor_of::<dyn AnyTable>(collection) {
        Some(table) => table.load(connection, column(&rows, |(id, ..)| id.as_str())).await?,
        None => Default::default(),
    };
    let scanned = |(id, version, schema, json): (String, i64, _, _)| {
        let state = own_states.remove(&id).or_else(|| document(schema, json));
        ScannedAggregate { id, version: version.unsigned_abs(), state }
    };
    Ok((rows.into_iter().map(scanned).collect(), is_last))
}
