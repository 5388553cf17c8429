//! Loading aggregates, with the outcomes and replies of the commands that ask for them.

use std::sync::Arc;

use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row};
use symbolon_core::BoxFuture;

use super::batch::Work;
use super::columns::{column, document};
use super::error::Error;
use super::table::{AnyTable, by_table};
use super::transaction::{begin_snapshot, finish};
use crate::storage::{Loaded, Lookup};
use symbolon_engine::ports::{Outcome, StoredReply};

pub(super) struct Loads;

impl Work for Loads {
    type Member = Lookup;
    type Result = Loaded;

    fn run(connection: &mut PgConnection, lookups: Arc<Vec<Lookup>>) -> BoxFuture<'_, Result<Vec<Loaded>, Error>> {
        Box::pin(async move {
            // A command's commit finds out if its state was newer than its version. A read has no commit.
            if !lookups.iter().any(|lookup| lookup.command.is_none() && lookup.collection.own_table.is_some()) {
                return load(connection, &lookups).await;
            }
            begin_snapshot(connection).await?;
            let loaded = load(connection, &lookups).await;
            finish(connection, loaded).await
        })
    }
}

async fn load(connection: &mut PgConnection, lookups: &[Lookup]) -> Result<Vec<Loaded>, Error> {
    let rows = sqlx::query(
        "SELECT * FROM symbolon.load($1, $2, $3, $4, $5), (SELECT epoch, secret FROM symbolon.epoch LIMIT 1) e",
    )
    .bind(column(lookups, |lookup| lookup.collection.name))
    .bind(column(lookups, |lookup| lookup.aggregate_id.as_str()))
    .bind(column(lookups, |lookup| Some(&*lookup.command.as_ref()?.caller)))
    .bind(column(lookups, |lookup| Some(lookup.command.as_ref()?.command_id)))
    .bind(column(lookups, |lookup| Some(lookup.command.as_ref()?.request_id)))
    .fetch_all(&mut *connection)
    .await?;
    let mut loaded = column(lookups, |_| Loaded::default());
    for row in rows {
        if let Some(loaded) = loaded.get_mut(row.try_get::<i64, _>("member")? as usize - 1) {
            read(&row, loaded)?;
        }
    }
    let members =
        lookups.iter().zip(&mut loaded).map(|(lookup, loaded)| (&lookup.collection, (&*lookup.aggregate_id, loaded)));
    for (table, members) in by_table::<dyn AnyTable, _>(members) {
        let states = table.load(connection, column(&members, |(id, _)| *id)).await?;
        for (id, loaded) in members {
            loaded.state = states.get(id).cloned();
        }
    }
    Ok(loaded)
}

/// A member has one row for each of its outcomes, or one with none.
fn read(row: &PgRow, loaded: &mut Loaded) -> sqlx::Result<()> {
    let version = |name| row.try_get::<Option<i64>, _>(name).map(|version| version.map(i64::unsigned_abs));
    let bytes = |name| row.try_get::<Vec<u8>, _>(name);
    loaded.epoch = version("epoch")?.unwrap_or(0);
    loaded.secret = row.try_get("secret")?;
    loaded.version = version("version")?.unwrap_or(0);
    loaded.state = document(row.try_get("schema")?, row.try_get("state")?);
    if let Some(address) = row.try_get("address")? {
        loaded.reply = Some(StoredReply { address, command_identity: bytes("intent")?, body: bytes("reply")?.into() });
    }
    if let Some(fingerprint) = row.try_get("fingerprint")? {
        loaded.outcomes.push(Outcome {
            fingerprint,
            payload: bytes("request")?.into(),
            version: version("outcome_version")?,
            answer: bytes("answer")?.into(),
        });
    }
    Ok(())
}
