//! Loading aggregates, with the histories of the commands that ask for them.

use std::sync::Arc;

use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row};
use symbolon_core::BoxFuture;

use super::batch::Work;
use super::columns::{column, document};
use super::error::Error;
use super::locks::lock_key;
use super::table::{AnyTable, by_table};
use super::transaction::{begin_snapshot, finish};
use crate::storage::{Loaded, Lookup};
use symbolon_engine::ports::{History, Outcome, StoredReply};

pub(super) struct Loads;

impl Work for Loads {
    type Member = Lookup;
    type Result = Loaded;

    fn run(connection: &mut PgConnection, lookups: Arc<Vec<Lookup>>) -> BoxFuture<'_, Result<Vec<Loaded>, Error>> {
        Box::pin(async move {
            // A command's commit finds out if its state was newer than its version. A read has no commit.
            if !lookups.iter().any(|lookup| lookup.commands.is_empty() && lookup.collection.own_table.is_some()) {
                return load(connection, &lookups).await;
            }
            begin_snapshot(connection).await?;
            let loaded = load(connection, &lookups).await;
            finish(connection, loaded).await
        })
    }
}

/// The indexes of a lookup in its batch, and of a command in that lookup.
struct Member {
    lookup: usize,
    command: usize,
}

async fn load(connection: &mut PgConnection, lookups: &[Lookup]) -> Result<Vec<Loaded>, Error> {
    // The statement has a member for each command, or one for a plain read. Only a lookup's first names the aggregate.
    let mut members = Vec::new();
    for (lookup, Lookup { commands, .. }) in lookups.iter().enumerate() {
        members.extend((0..commands.len().max(1)).map(|command| Member { lookup, command }));
    }
    let aggregates = column(&members, |member| (member.command == 0).then(|| &lookups[member.lookup]));
    let commands = column(&members, |member| lookups[member.lookup].commands.get(member.command));
    let to_lock =
        |lookup: &Lookup| (!lookup.commands.is_empty()).then(|| lock_key(&lookup.collection, &lookup.aggregate_id));
    let rows = sqlx::query(
        "SELECT * FROM symbolon.load_aggregates($1, $2, $3, $4, $5, $6), (SELECT epoch, secret FROM symbolon.epoch LIMIT 1) e",
    )
    .bind(column(&aggregates, |lookup| lookup.map(|lookup| lookup.collection.name)))
    .bind(column(&aggregates, |lookup| lookup.map(|lookup| lookup.aggregate_id.as_str())))
    .bind(column(&aggregates, |lookup| lookup.and_then(to_lock)))
    .bind(column(&commands, |key| key.map(|key| &*key.caller)))
    .bind(column(&commands, |key| key.map(|key| key.command_id)))
    .bind(column(&commands, |key| key.map(|key| key.request_id)))
    .fetch_all(&mut *connection)
    .await?;

    let mut loaded = column(lookups, |lookup| Loaded {
        histories: column(&lookup.commands, |_| History::default()),
        ..Loaded::default()
    });
    for row in rows {
        let Some(member) = members.get(row.try_get::<i64, _>("member")? as usize - 1) else { continue };
        let loaded = &mut loaded[member.lookup];
        if member.command == 0 {
            read_aggregate(&row, loaded)?;
        }
        if let Some(history) = loaded.histories.get_mut(member.command) {
            read_history(&row, history)?;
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

fn read_aggregate(row: &PgRow, loaded: &mut Loaded) -> sqlx::Result<()> {
    loaded.epoch = row.try_get::<i64, _>("epoch")?.unsigned_abs();
    loaded.secret = row.try_get("secret")?;
    loaded.is_locked = row.try_get::<Option<bool>, _>("is_locked")? == Some(true);
    loaded.version = row.try_get::<Option<i64>, _>("version")?.map_or(0, i64::unsigned_abs);
    loaded.state = document(row.try_get("schema")?, row.try_get("state")?);
    Ok(())
}

/// A member has one row for each of its outcomes, or one with none.
fn read_history(row: &PgRow, history: &mut History) -> sqlx::Result<()> {
    if let Some(reply_queue) = row.try_get("reply_queue")? {
        history.reply = Some(StoredReply {
            reply_queue,
            command_id: row.try_get("replied_command_id")?,
            fingerprint: row.try_get("replied_fingerprint")?,
        });
    }
    if let Some(place) = row.try_get::<Option<i32>, _>("place")? {
        history.outcomes.push(Outcome {
            place: place.cast_unsigned(),
            fingerprint: row.try_get("fingerprint")?,
            payload: row.try_get::<Option<Vec<u8>>, _>("payload")?.map(Into::into),
            version: row.try_get::<Option<i64>, _>("outcome_version")?.map(i64::unsigned_abs),
            answer: row.try_get::<Vec<u8>, _>("answer")?.into(),
        });
    }
    Ok(())
}
