//! Committing chains of commands. Documents take one statement; own tables add their saves to its transaction.

use std::collections::HashSet;
use std::sync::Arc;

use sqlx::PgConnection;
use symbolon_core::BoxFuture;
use symbolon_core::staged::Change;
use symbolon_engine::ports::{AnsweredRequest, CommitResult, Outcome, RowLease, StoreError};

use super::batch::Work;
use super::columns::{column, correlation_unless, numbered, presence, stored_document};
use super::error::Error;
use super::messages::{self, add_messages};
use super::own_tables::Write;
use super::table::{AnyTable, by_table};
use super::transaction::{begin, finish};
use crate::storage::{Commit, State};

pub(super) struct Commits;

impl Work for Commits {
    type Member = Commit;
    type Result = CommitResult;

    fn bytes(commit: &Commit) -> usize {
        let outcomes = commit.requests.iter().filter_map(new_outcome).map(Outcome::stored_bytes).sum::<usize>();
        outcomes + document(commit).map_or(0, |(_, json)| json.len()) + messages::bytes(&commit.rows)
    }

    fn run(
        connection: &mut PgConnection,
        commits: Arc<Vec<Commit>>,
    ) -> BoxFuture<'_, Result<Vec<CommitResult>, Error>> {
        Box::pin(async move {
            if changes_one_aggregate_twice(&commits) {
                return Err(Error::LostRace);
            }
            if !commits.iter().any(saves_to_own_table) {
                return write(connection, &commits).await;
            }
            begin(connection, commits.len()).await?;
            let results = write_with_own_tables(connection, &commits).await;
            finish(connection, results).await
        })
    }

    fn failed(error: Error) -> Result<CommitResult, StoreError> {
        match error {
            Error::LostRace => Ok(CommitResult::LostRace),
            Error::Refused(refusal) => Ok(CommitResult::Refused(refusal)),
            error => Err(error.into_store_error()),
        }
    }
}

fn new_outcome(request: &AnsweredRequest) -> Option<&Outcome> {
    (!request.is_repeat).then_some(&request.outcome)
}

/// Only a request with a reply can be found by its id, so only there may that stand for the correlation id.
fn correlation_id(request: &AnsweredRequest) -> Option<&[u8]> {
    match request.reply_queue {
        Some(_) => correlation_unless(&request.correlation_id, request.key.request_id),
        None => Some(request.correlation_id.as_bytes()),
    }
}

fn saved_state(commit: &Commit) -> Option<&State> {
    if let Change::Save(state) = &commit.change { Some(state) } else { None }
}

fn document(commit: &Commit) -> Option<(i32, &str)> {
    stored_document(saved_state(commit)?)
}

/// The statement knows a winner by its aggregate, so two commits that change one aggregate cannot share it.
fn changes_one_aggregate_twice(commits: &[Commit]) -> bool {
    let mut changed = HashSet::new();
    let mut changing = commits.iter().filter(|commit| commit.version != commit.loaded_version);
    changing.any(|commit| !changed.insert((commit.collection.name, &commit.aggregate_id)))
}

fn saves_to_own_table(commit: &Commit) -> bool {
    commit.collection.own_table.is_some() && presence(&commit.change).is_some()
}

/// The versions are written first. That locks them in order of their keys, and says whose saves may run.
async fn write_with_own_tables(connection: &mut PgConnection, commits: &[Commit]) -> Result<Vec<CommitResult>, Error> {
    let results = write(connection, commits).await?;
    let won = commits.iter().zip(&results).filter(|(_, result)| **result != CommitResult::LostRace);
    let writes = won.filter(|(commit, _)| saves_to_own_table(commit)).map(|(commit, _)| {
        (&commit.collection, Write { id: &commit.aggregate_id, version: commit.version, state: saved_state(commit) })
    });
    for (table, mut writes) in by_table::<dyn AnyTable, _>(writes) {
        writes.sort_by_key(|write| write.id);
        table.save(connection, writes).await?;
    }
    Ok(results)
}

async fn write(connection: &mut PgConnection, commits: &[Commit]) -> Result<Vec<CommitResult>, Error> {
    let mut rows = Vec::new();
    let mut requests = Vec::new();
    for (member, commit) in numbered(commits) {
        rows.extend(commit.rows.iter().map(|staged| (member, staged)));
        requests.extend(commit.requests.iter().map(|request| (member, request)));
    }
    let statement = concat!(
        "SELECT winners, symbolon.add_outcomes(winners, $12, $13, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31), ",
        add_messages!("winners"),
        " FROM symbolon.save_aggregates($12, $13, $14, $15, $16, $17, $18) winners"
    );
    let (winners, (), batch): (Vec<i32>, (), i64) = messages::bind(sqlx::query_as(statement), &rows)
        .bind(column(commits, |commit| commit.collection.name))
        .bind(column(commits, |commit| commit.aggregate_id.as_str()))
        .bind(column(commits, |commit| commit.loaded_version.cast_signed()))
        .bind(column(commits, |commit| commit.version.cast_signed()))
        .bind(column(commits, |commit| presence(&commit.change)))
        .bind(column(commits, |commit| document(commit).map(|(schema, _)| schema)))
        .bind(column(commits, |commit| document(commit).map(|(_, json)| json)))
        .bind(column(&requests, |(member, _)| *member))
        .bind(column(&requests, |(_, request)| request.key.command_id))
        .bind(column(&requests, |(_, request)| request.key.request_id))
        .bind(column(&requests, |(_, request)| request.reply_queue))
        .bind(column(&requests, |(_, request)| request.outcome.version.map(u64::cast_signed)))
        .bind(column(&requests, |(_, request)| Some(new_outcome(request)?.place.cast_signed())))
        .bind(column(&requests, |(_, request)| &*request.key.caller))
        .bind(column(&requests, |(_, request)| &*request.kind))
        .bind(column(&requests, |(_, request)| request.actor_id.as_deref().map(str::as_bytes)))
        .bind(column(&requests, |(_, request)| correlation_id(request)))
        .bind(column(&requests, |(_, request)| &request.outcome.fingerprint[..]))
        .bind(column(&requests, |(_, request)| new_outcome(request)?.payload.as_deref()))
        .bind(column(&requests, |(_, request)| Some(&new_outcome(request)?.answer[..])))
        .fetch_one(connection)
        .await?;
    let lease = RowLease::Batch(batch.unsigned_abs());
    let result =
        |member| if winners.contains(&member) { CommitResult::Committed(lease) } else { CommitResult::LostRace };
    Ok(numbered(commits).map(|(member, _)| result(member)).collect())
}
