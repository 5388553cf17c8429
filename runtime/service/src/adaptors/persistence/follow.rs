//! Scanning and mending a consumer's copy, and the record of its runs.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use sqlx::PgConnection;
use symbolon_core::{BoxFuture, Projection, Timestamp};

use super::columns::{column, document, stored_document};
use super::connection::{Pool, run};
use super::error::Error;
use super::read_model::AnyModel;
use super::snapshots::{in_range, ranged};
use super::table::own;
use super::transaction::{begin, finish};
use crate::ports::checkpoints::{Copies, Follow, Held, Mend, Range};
use crate::ports::store::{Guard, Home, Projected, Stored};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const IDS_AT_ONCE: u32 = 2000;

impl Copies for Pool {
    fn read_follow(&self, view: &'static str) -> Stored<'_, (Follow, Timestamp)> {
        let select = "SELECT coalesce(generation, 0), coalesce(epoch, 0), coalesce(progress::text, ''), coalesce(wanted::text, ''), t
            FROM now() t LEFT JOIN symbolon.follows ON view = $1";
        run(self, move |connection| {
            Box::pin(async move {
                let (generation, epoch, progress, wanted, now): (i64, i64, _, _, _) =
                    sqlx::query_as(select).bind(view).fetch_one(connection).await?;
                Ok((
                    Follow { generation: generation.unsigned_abs(), epoch: epoch.unsigned_abs(), progress, wanted },
                    now,
                ))
            })
        })
    }

    fn write_follow(&self, view: &'static str, model: &'static str, follow: Follow) -> Stored<'_, bool> {
        let upsert = "INSERT INTO symbolon.follows AS f (view, model, epoch, generation, progress) VALUES ($1, $2, $3, $4 + 1, $5::jsonb)
            ON CONFLICT (view) DO UPDATE SET model = $2, epoch = $3, generation = $4 + 1, progress = $5::jsonb WHERE f.generation = $4";
        let query = sqlx::query(upsert)
            .bind(view)
            .bind(model)
            .bind(follow.epoch.cast_signed())
            .bind(follow.generation.cast_signed())
            .bind(follow.progress);
        run(self, |connection| Box::pin(async { Ok(query.execute(connection).await?.rows_affected() == 1) }))
    }

    fn until_changed(&self) -> BoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(POLL_INTERVAL))
    }

    fn scan(&self, home: Arc<Home>, stream: String, range: Range) -> Stored<'_, Vec<Held>> {
        run(self, move |connection| {
            Box::pin(async move {
                // A table that is being filled has no statistics yet, and must be read by its index all the same.
                let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off;
                    SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off";
                sqlx::raw_sql(begin).execute(&mut *connection).await?;
                let held = scan(connection, &home, &stream, &range).await;
                finish(connection, held).await
            })
        })
    }

    fn unguarded(&self, home: Arc<Home>, stream: String, after: String) -> Stored<'_, (Vec<String>, Option<String>)> {
        run(self, move |connection| {
            Box::pin(async move {
                let Some(model) = own::<dyn AnyModel>(&home) else { return Ok((Vec::new(), None)) };
                let mut ids = model.ids(connection, &stream, &after, IDS_AT_ONCE).await?;
                let select = "SELECT w.id FROM unnest($3::text[]) w (id)
                    LEFT JOIN LATERAL (SELECT c.id FROM symbolon.copies c WHERE model = $1 AND c.id = w.id AND stream = $2 LIMIT 1) c ON true WHERE c.id IS NULL";
                let unguarded = sqlx::query_scalar(select)
                    .persistent(false)
                    .bind(home.name)
                    .bind(&stream)
                    .bind(&ids)
                    .fetch_all(connection)
                    .await?;
                Ok((unguarded, ids.pop().filter(|last| *last != after)))
            })
        })
    }

    fn is_empty(&self, home: Arc<Home>, stream: String) -> Stored<'_, bool> {
        run(self, move |connection| {
            Box::pin(async move {
                if let Some(model) = own::<dyn AnyModel>(&home) {
                    return Ok(model.ids(connection, &stream, "", 1).await?.is_empty());
                }
                let select =
                    "SELECT NOT EXISTS (SELECT FROM symbolon.copies WHERE model = $1 AND stream = $2 AND present)";
                Ok(sqlx::query_scalar(select).bind(home.name).bind(&stream).fetch_one(connection).await?)
            })
        })
    }

    fn mend(
        &self,
        (view, generation): (&'static str, u64),
        home: Arc<Home>,
        stream: String,
        mends: Vec<Mend>,
    ) -> Stored<'_, bool> {
        run(self, move |connection| {
            Box::pin(async move {
                begin(connection, 1).await?;
                let mending = async {
                    let hold =
                        sqlx::query("SELECT FROM symbolon.follows WHERE view = $1 AND generation = $2 FOR SHARE");
                    match hold.bind(view).bind(generation.cast_signed()).fetch_optional(&mut *connection).await? {
                        Some(_) => mend(connection, &home, &stream, mends).await.map(|()| true),
                        None => Ok(false),
                    }
                };
                let mended = mending.await;
                match finish(connection, mended).await {
                    // Its caller looks again in any case.
                    Err(Error::Lost) => Ok(true),
                    mended => mended,
                }
            })
        })
    }
}

async fn scan(connection: &mut PgConnection, home: &Home, stream: &str, range: &Range) -> Result<Vec<Held>, Error> {
    type Row = (String, i64, i64, i64, Option<Timestamp>, bool, Option<i32>, Option<String>);
    let select = concat!(
        "SELECT id, epoch, revision, index, event_at, present, schema, state::text FROM symbolon.copies WHERE model = $6 AND stream = $7 AND ",
        in_range!()
    );
    let rows: Vec<Row> = ranged(select, range).bind(home.name).bind(stream).fetch_all(&mut *connection).await?;
    let mut own_states = match own::<dyn AnyModel>(home).filter(|_| !rows.is_empty()) {
        Some(model) => model.load(connection, stream, column(&rows, |(id, ..)| id.as_str())).await?,
        None => Default::default(),
    };
    let held = |(id, epoch, revision, index, event_at, is_present, schema, json): Row| {
        let guard = Guard { epoch: epoch.cast_unsigned(), revision: revision.cast_unsigned(), index: index as u32 };
        Held { state: own_states.remove(&id).or_else(|| document(schema, json)), id, guard, event_at, is_present }
    };
    Ok(rows.into_iter().map(held).collect())
}

async fn mend(connection: &mut PgConnection, home: &Arc<Home>, stream: &str, mends: Vec<Mend>) -> Result<(), Error> {
    let documents = column(&mends, |mend| stored_document(mend.state.as_ref()?.as_ref()?));
    let mended: Vec<String> =
        sqlx::query_scalar("SELECT symbolon.mend($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)")
            .bind(home.name)
            .bind(stream)
            .bind(column(&mends, |mend| mend.id.as_str()))
            .bind(column(&mends, |mend| mend.seen.map(|seen| seen.epoch.cast_signed())))
            .bind(column(&mends, |mend| mend.seen.map(|seen| seen.revision.cast_signed())))
            .bind(column(&mends, |mend| mend.seen.map(|seen| i64::from(seen.index))))
            .bind(column(&mends, |mend| mend.guard.epoch.cast_signed()))
            .bind(column(&mends, |mend| mend.guard.revision.cast_signed()))
            .bind(column(&mends, |mend| i64::from(mend.guard.index)))
            .bind(column(&mends, |mend| mend.state.as_ref().map(Option::is_some)))
            .bind(column(&documents, |document| document.map(|(schema, _)| schema)))
            .bind(column(&documents, |document| document.map(|(_, json)| json)))
            .fetch_all(&mut *connection)
            .await?;
    let Some(model) = own::<dyn AnyModel>(home) else { return Ok(()) };
    let mended = HashSet::<String>::from_iter(mended);
    let changes =
        mends.into_iter().filter(|mend| mended.contains(&mend.id)).filter_map(|Mend { id, guard, state, .. }| {
            Some(Projected {
                home: Arc::clone(home),
                stream: stream.to_owned(),
                id,
                guard,
                change: state?.map_or(Projection::Remove, Projection::Replace),
            })
        });
    match &changes.collect::<Vec<_>>()[..] {
        [] => Ok(()),
        changes => model.apply(connection, changes.iter().collect()).await,
    }
}
