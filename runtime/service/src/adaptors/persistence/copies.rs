//! Scanning and repairing a reader's copy, and the record of its runs.

use std::collections::HashSet;
use std::time::Duration;

use sqlx::PgConnection;
use symbolon_core::staged::Change;
use symbolon_core::{BoxFuture, Projection, Timestamp};

use super::columns::{column, document, presence, stored_document};
use super::connection::run;
use super::error::Error;
use super::read_model::AnyModel;
use super::snapshots::{in_range, ranged};
use super::store::Postgres;
use super::table::adaptor_of;
use super::transaction::{begin, finish};
use crate::checkpoints::{Copies, FollowRecord, Lease, Range, Repair, StoredItem, Untracked};
use crate::storage::{Collection, Projected};
use symbolon_engine::ports::{Position, StoreFuture};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const IDS_AT_ONCE: u32 = 2000;

impl Copies for Postgres {
    fn read_follow(&self, view: &'static str) -> StoreFuture<'_, (FollowRecord, Timestamp)> {
        let select = "SELECT coalesce(generation, 0), coalesce(epoch, 0), coalesce(progress::text, ''), coalesce(wanted::text, ''), t
            FROM now() t LEFT JOIN symbolon.follows ON view = $1";
        run(&self.pool, move |connection| {
            Box::pin(async move {
                let (generation, epoch, progress, wanted, now): (i64, i64, _, _, _) =
                    sqlx::query_as(select).bind(view).fetch_one(connection).await?;
                Ok((
                    FollowRecord {
                        generation: generation.unsigned_abs(),
                        epoch: epoch.unsigned_abs(),
                        progress,
                        wanted,
                    },
                    now,
                ))
            })
        })
    }

    fn write_follow(&self, view: &'static str, model: &'static str, follow: FollowRecord) -> StoreFuture<'_, bool> {
        let upsert = "INSERT INTO symbolon.follows AS f (view, model, epoch, generation, progress) VALUES ($1, $2, $3, $4 + 1, $5::jsonb)
            ON CONFLICT (view) DO UPDATE SET model = $2, epoch = $3, generation = $4 + 1, progress = $5::jsonb WHERE f.generation = $4";
        let query = sqlx::query(upsert)
            .bind(view)
            .bind(model)
            .bind(follow.epoch.cast_signed())
            .bind(follow.generation.cast_signed())
            .bind(follow.progress);
        run(&self.pool, |connection| Box::pin(async { Ok(query.execute(connection).await?.rows_affected() == 1) }))
    }

    fn until_changed(&self) -> BoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(POLL_INTERVAL))
    }

    fn scan(&self, collection: Collection, stream: String, range: Range) -> StoreFuture<'_, Vec<StoredItem>> {
        run(&self.pool, move |connection| {
            Box::pin(async move {
                // A table that is being filled has no statistics yet, and must be read by its index all the same.
                let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off;
                    SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off";
                sqlx::raw_sql(begin).execute(&mut *connection).await?;
                let items = scan(connection, &collection, &stream, &range).await;
                finish(connection, items).await
            })
        })
    }

    fn untracked(&self, collection: Collection, stream: String, after: String) -> StoreFuture<'_, Untracked> {
        run(&self.pool, move |connection| {
            Box::pin(async move {
                let Some(model) = adaptor_of::<dyn AnyModel>(&collection) else { return Ok(Untracked::default()) };
                let mut ids = model.ids(connection, &stream, &after, IDS_AT_ONCE).await?;
                let select = "SELECT w.id FROM unnest($3::text[]) w (id)
                    LEFT JOIN LATERAL (SELECT c.id FROM symbolon.copies c WHERE model = $1 AND c.id = w.id AND stream = $2 LIMIT 1) c ON true WHERE c.id IS NULL";
                let untracked = sqlx::query_scalar(select)
                    .persistent(false)
                    .bind(collection.name)
                    .bind(&stream)
                    .bind(&ids)
                    .fetch_all(connection)
                    .await?;
                Ok(Untracked { ids: untracked, next_after: ids.pop().filter(|last| *last != after) })
            })
        })
    }

    fn is_empty(&self, collection: Collection, stream: String) -> StoreFuture<'_, bool> {
        run(&self.pool, move |connection| {
            Box::pin(async move {
                if let Some(model) = adaptor_of::<dyn AnyModel>(&collection) {
                    return Ok(model.ids(connection, &stream, "", 1).await?.is_empty());
                }
                let select =
                    "SELECT NOT EXISTS (SELECT FROM symbolon.copies WHERE model = $1 AND stream = $2 AND present)";
                Ok(sqlx::query_scalar(select).bind(collection.name).bind(&stream).fetch_one(connection).await?)
            })
        })
    }

    fn repair(
        &self,
        Lease { view, generation }: Lease,
        collection: Collection,
        stream: String,
        repairs: Vec<Repair>,
    ) -> StoreFuture<'_, bool> {
        run(&self.pool, move |connection| {
            Box::pin(async move {
                begin(connection, 1).await?;
                let repairing = async {
                    let hold =
                        sqlx::query("SELECT FROM symbolon.follows WHERE view = $1 AND generation = $2 FOR SHARE");
                    match hold.bind(view).bind(generation.cast_signed()).fetch_optional(&mut *connection).await? {
                        Some(_) => repair(connection, &collection, &stream, repairs).await.map(|()| true),
                        None => Ok(false),
                    }
                };
                let repaired = repairing.await;
                match finish(connection, repaired).await {
                    // Its caller looks again in any case.
                    Err(Error::LostRace) => Ok(true),
                    repaired => repaired,
                }
            })
        })
    }
}

async fn scan(
    connection: &mut PgConnection,
    collection: &Collection,
    stream: &str,
    range: &Range,
) -> Result<Vec<StoredItem>, Error> {
    type Row = (String, i64, i64, i64, Option<Timestamp>, bool, Option<i32>, Option<String>);
    let select = concat!(
        "SELECT id, epoch, revision, index, event_at, present, schema, state::text FROM symbolon.copies WHERE model = $6 AND stream = $7 AND ",
        in_range!()
    );
    let rows: Vec<Row> = ranged(select, range).bind(collection.name).bind(stream).fetch_all(&mut *connection).await?;
    let mut own_states = match adaptor_of::<dyn AnyModel>(collection).filter(|_| !rows.is_empty()) {
        Some(model) => model.load(connection, stream, column(&rows, |(id, ..)| id.as_str())).await?,
        None => Default::default(),
    };
    let item = |(id, epoch, revision, index, event_at, is_present, schema, json): Row| {
        let position =
            Position { epoch: epoch.cast_unsigned(), revision: revision.cast_unsigned(), index: index as u32 };
        StoredItem {
            state: own_states.remove(&id).or_else(|| document(schema, json)),
            id,
            position,
            event_at,
            is_present,
        }
    };
    Ok(rows.into_iter().map(item).collect())
}

async fn repair(
    connection: &mut PgConnection,
    collection: &Collection,
    stream: &str,
    repairs: Vec<Repair>,
) -> Result<(), Error> {
    let documents = column(&repairs, |repair| match &repair.change {
        Change::Save(state) => stored_document(state),
        Change::Keep | Change::Remove => None,
    });
    let repaired: Vec<String> =
        sqlx::query_scalar("SELECT symbolon.mend($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)")
            .bind(collection.name)
            .bind(stream)
            .bind(column(&repairs, |repair| repair.id.as_str()))
            .bind(column(&repairs, |repair| repair.seen.map(|seen| seen.epoch.cast_signed())))
            .bind(column(&repairs, |repair| repair.seen.map(|seen| seen.revision.cast_signed())))
            .bind(column(&repairs, |repair| repair.seen.map(|seen| i64::from(seen.index))))
            .bind(column(&repairs, |repair| repair.position.epoch.cast_signed()))
            .bind(column(&repairs, |repair| repair.position.revision.cast_signed()))
            .bind(column(&repairs, |repair| i64::from(repair.position.index)))
            .bind(column(&repairs, |repair| presence(&repair.change)))
            .bind(column(&documents, |document| document.map(|(schema, _)| schema)))
            .bind(column(&documents, |document| document.map(|(_, json)| json)))
            .fetch_all(&mut *connection)
            .await?;
    let Some(model) = adaptor_of::<dyn AnyModel>(collection) else { return Ok(()) };
    let repaired = HashSet::<String>::from_iter(repaired);
    let changes = repairs.into_iter().filter(|repair| repaired.contains(&repair.id)).filter_map(|repair| {
        let change = match repair.change {
            Change::Keep => return None,
            Change::Save(state) => Projection::Replace(state),
            Change::Remove => Projection::Remove,
        };
        let collection = collection.clone();
        Some(Projected { collection, stream: stream.to_owned(), id: repair.id, position: repair.position, change })
    });
    match &changes.collect::<Vec<_>>()[..] {
        [] => Ok(()),
        changes => model.apply(connection, changes.iter().collect()).await,
    }
}
