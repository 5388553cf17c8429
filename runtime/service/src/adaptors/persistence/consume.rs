//! Committing what subscriptions made of events, and finding their receipts.

use std::sync::Arc;

use sqlx::PgConnection;
use symbolon_core::{BoxFuture, Projection};

use super::batch::Work;
use super::columns::{column, numbered, stored_document};
use super::error::Error;
use super::messages::{self, add_messages};
use super::read_model::AnyModel;
use super::table::by_table;
use super::transaction::{begin, finish};
use crate::storage::{EventCommit, Projected};
use symbolon_engine::ports::{EventCommitResult, Position, ReceiptKey, RowLease, StoreError};

pub(super) struct EventCommits;

impl Work for EventCommits {
    type Member = Arc<EventCommit>;
    type Result = EventCommitResult;

    fn bytes(member: &Self::Member) -> usize {
        document(member).map_or(0, |(_, json)| json.len()) + messages::bytes(&member.rows)
    }

    fn run(
        connection: &mut PgConnection,
        members: Arc<Vec<Self::Member>>,
    ) -> BoxFuture<'_, Result<Vec<EventCommitResult>, Error>> {
        Box::pin(async move {
            let has_own_table =
                members.iter().flat_map(|member| &member.projected).any(|each| each.collection.own_table.is_some());
            let written = if has_own_table {
                begin(connection, members.len()).await?;
                let written = write_with_own_tables(connection, &members).await;
                finish(connection, written).await?
            } else {
                write(connection, &members).await?
            };
            Ok(column(&written, |each| {
                if each.is_first { EventCommitResult::Committed(each.lease) } else { EventCommitResult::Duplicate }
            }))
        })
    }

    fn failed(error: Error) -> Result<EventCommitResult, StoreError> {
        match error {
            Error::LostRace => Ok(EventCommitResult::LostRace),
            error => Err(error.into_store_error()),
        }
    }
}

/// What the statement did for one member.
struct Written {
    /// It had no receipt.
    is_first: bool,
    /// Its state or removal is newer than what the read model had.
    is_newest: bool,
    lease: RowLease,
}

fn is_increment(projected: &Projected) -> bool {
    matches!(projected.change, Projection::Add(_))
}

/// Increments come in any order. Each gets the lowest position, which only tells readers that the id has a row.
fn position(projected: &Projected) -> Position {
    if is_increment(projected) { Position::default() } else { projected.position }
}

fn document(member: &EventCommit) -> Option<(i32, &str)> {
    match &member.projected.as_ref()?.change {
        Projection::Replace(state) => stored_document(state),
        _ => None,
    }
}

async fn write_with_own_tables(
    connection: &mut PgConnection,
    members: &[Arc<EventCommit>],
) -> Result<Vec<Written>, Error> {
    let written = write(connection, members).await?;
    let changes = members.iter().zip(&written).filter_map(|(member, written)| {
        let projected = member.projected.as_ref()?;
        let applies = if is_increment(projected) { written.is_first } else { written.is_newest };
        applies.then_some((&projected.collection, projected))
    });
    for (model, changes) in by_table::<dyn AnyModel, _>(changes) {
        model.apply(connection, changes).await?;
    }
    Ok(written)
}

async fn write(connection: &mut PgConnection, members: &[Arc<EventCommit>]) -> Result<Vec<Written>, Error> {
    let rows: Vec<_> =
        numbered(members).flat_map(|(number, member)| member.rows.iter().map(move |staged| (number, staged))).collect();
    let changes = column(members, |member| member.projected.as_ref());
    let statement = concat!(
        "SELECT first_members, newest_members, ",
        add_messages!("first_members"),
        " FROM symbolon.add_receipts($12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)"
    );
    let (first, newest, batch): (Vec<i32>, Vec<i32>, i64) = messages::bind(sqlx::query_as(statement), &rows)
        .bind(column(members, |member| member.receipt.id))
        .bind(column(members, |member| &*member.receipt.subscription))
        .bind(column(&changes, |change| change.map(|each| each.collection.name)))
        .bind(column(&changes, |change| change.map(|each| each.id.as_str())))
        .bind(column(&changes, |change| change.map(|each| each.stream.as_str())))
        .bind(column(&changes, |change| change.map(|each| position(each).epoch.cast_signed())))
        .bind(column(&changes, |change| change.map(|each| position(each).revision.cast_signed())))
        .bind(column(&changes, |change| change.map(|each| i64::from(position(each).index))))
        .bind(column(&changes, |change| change.map(|each| !matches!(each.change, Projection::Remove))))
        .bind(column(members, |member| document(member).map(|(schema, _)| schema)))
        .bind(column(members, |member| document(member).map(|(_, json)| json)))
        .fetch_one(connection)
        .await?;
    let lease = RowLease::Batch(batch.unsigned_abs());
    let written = |number| Written { is_first: first.contains(&number), is_newest: newest.contains(&number), lease };
    Ok(numbered(members).map(|(number, _)| written(number)).collect())
}

pub(super) struct Receipts;

impl Work for Receipts {
    type Member = ReceiptKey;
    type Result = bool;

    fn run(connection: &mut PgConnection, keys: Arc<Vec<ReceiptKey>>) -> BoxFuture<'_, Result<Vec<bool>, Error>> {
        Box::pin(async move {
            let query = sqlx::query_scalar("SELECT symbolon.find_receipts($1, $2)")
                .bind(column(&keys, |key| key.id))
                .bind(column(&keys, |key| &*key.subscription));
            Ok(query.fetch_all(connection).await?)
        })
    }
}
