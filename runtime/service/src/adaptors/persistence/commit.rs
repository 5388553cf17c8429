//! Committing decisions. Documents take one statement; own tables add their saves to its transaction.

use std::collections::HashSet;
use std::sync::Arc;

use sqlx::PgConnection;
use symbolon_core::BoxFuture;
use symbolon_core::staged::Change;

use super::batch::Work;
use super::columns::{column, presence, stored_document, stored_headers};
use super::error::Error;
use super::own_tables::Write;
use super::table::{AnyTable, by_table};
use super::transaction::{begin, finish};
use crate::storage::{Commit, State};
use symbolon_engine::ports::{CommitResult, LEASE, Outcome, StoreError};

pub(super) struct Commits;

impl Work for Commits {
    type Member = Commit;
    type Result = CommitResult;

    fn bytes(commit: &Commit) -> usize {
        let stored = outcome(commit).map_or(0, |outcome| outcome.payload.len() + outcome.answer.len());
        stored
            + document(commit).map_or(0, |(_, json)| json.len())
            + commit.rows.iter().map(|new| new.row.body.len()).sum::<usize>()
    }

    fn run(
        connection: &mut PgConnection,
        commits: Arc<Vec<Commit>>,
    ) -> BoxFuture<'_, Result<Vec<CommitResult>, Error>> {
        Box::pin(async move {
            if changes_one_aggregate_twice(&commits) {
                return Err(Error::LostRace);
            }
            let won = if commits.iter().any(saves_to_own_table) {
                begin(connection, commits.len()).await?;
                let won = write_with_own_tables(connection, &commits).await;
                finish(connection, won).await?
            } else {
                write(connection, &commits).await?
            };
            Ok(won.into_iter().map(|won| if won { CommitResult::Committed } else { CommitResult::LostRace }).collect())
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

fn outcome(commit: &Commit) -> Option<&Outcome> {
    Some(&commit.new_outcome.as_ref()?.outcome)
}

fn change(commit: &Commit) -> Option<&Change<State>> {
    commit.new_outcome.as_ref()?.change.as_ref()
}

fn document(commit: &Commit) -> Option<(i32, &str)> {
    match change(commit)? {
        Change::Save(state) => stored_document(state),
        _ => None,
    }
}

/// The statement knows a winner by its aggregate, so two commits for one aggregate cannot share it.
fn changes_one_aggregate_twice(commits: &[Commit]) -> bool {
    let mut changed = HashSet::new();
    commits
        .iter()
        .any(|commit| change(commit).is_some() && !changed.insert((commit.collection.name, &commit.aggregate_id)))
}

fn saves_to_own_table(commit: &Commit) -> bool {
    commit.collection.own_table.is_some() && change(commit).and_then(presence).is_some()
}

/// The versions are written first. That locks them in order of their keys, and says whose saves may run.
async fn write_with_own_tables(connection: &mut PgConnection, commits: &[Commit]) -> Result<Vec<bool>, Error> {
    let won = write(connection, commits).await?;
    let saving = commits.iter().zip(&won).filter(|(commit, won)| **won && saves_to_own_table(commit));
    let writes = saving.map(|(commit, _)| {
        let version = outcome(commit).and_then(|outcome| outcome.version).unwrap_or(0);
        let state = if let Some(Change::Save(state)) = change(commit) { Some(state) } else { None };
        (&commit.collection, Write { id: &commit.aggregate_id, version, state })
    });
    for (table, mut writes) in by_table::<dyn AnyTable, _>(writes) {
        writes.sort_by_key(|write| write.id);
        table.save(connection, writes).await?;
    }
    Ok(won)
}

/// Says which members still had their versions.
async fn write(connection: &mut PgConnection, commits: &[Commit]) -> Result<Vec<bool>, Error> {
    let rows: Vec<_> =
        (1_i64..).zip(commits).flat_map(|(member, commit)| commit.rows.iter().map(move |new| (member, new))).collect();

    let statement = "SELECT symbolon.commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23)";
    let winners: Vec<i64> = sqlx::query_scalar(statement)
        .bind(column(commits, |commit| commit.collection.name))
        .bind(column(commits, |commit| commit.aggregate_id.as_str()))
        .bind(column(commits, |commit| commit.new_outcome.as_ref().map(|new| new.loaded_version.cast_signed())))
        .bind(column(commits, |commit| change(commit).is_some()))
        .bind(column(commits, |commit| change(commit).and_then(presence)))
        .bind(column(commits, |commit| document(commit).map(|(schema, _)| schema)))
        .bind(column(commits, |commit| document(commit).map(|(_, json)| json)))
        .bind(column(commits, |commit| &*commit.command.caller))
        .bind(column(commits, |commit| commit.command.command_id))
        .bind(column(commits, |commit| outcome(commit).map(|outcome| &outcome.fingerprint[..])))
        .bind(column(commits, |commit| outcome(commit).map(|outcome| &outcome.payload[..])))
        .bind(column(commits, |commit| outcome(commit)?.version.map(u64::cast_signed)))
        .bind(column(commits, |commit| outcome(commit).map(|outcome| &outcome.answer[..])))
        .bind(column(&rows, |(member, _)| *member))
        .bind(column(&rows, |(_, new)| new.row.id))
        .bind(column(&rows, |(_, new)| new.row.caller.as_str()))
        .bind(column(&rows, |(_, new)| new.row.routing_key.as_str()))
        .bind(column(&rows, |(_, new)| stored_headers(&new.row)))
        .bind(column(&rows, |(_, new)| &new.row.body[..]))
        .bind(column(&rows, |(_, new)| new.reply.as_ref().map(|reply| reply.lifetime.as_secs_f64())))
        .bind(column(&rows, |(_, new)| new.reply.as_ref().map(|reply| &reply.command_identity[..])))
        .bind(LEASE.as_secs_f64())
        .bind(column(&rows, |(_, new)| new.wait.map(|wait| wait.as_secs_f64())))
        .fetch_all(connection)
        .await?;
    Ok((1..).take(commits.len()).map(|member| winners.contains(&member)).collect())
}
