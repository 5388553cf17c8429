//! Committing what subscriptions made of events, and finding their receipts.

use std::sync::Arc;

use sqlx::PgConnection;
use symbolon_core::{BoxFuture, Projection};

use super::batch::Work;
use super::columns::{column, stored_document, stored_headers};
use super::error::Error;
use super::read_model::AnyModel;
use super::table::by_table;
use super::transaction::{begin, finish};
use crate::ports::store::{Consumed, Consumption, LEASE, Projected, ReceiptKey, StoreError};

pub(super) struct Consumptions;

impl Work for Consumptions {
    type Member = Arc<Consumption>;
    type Result = Consumed;

    fn bytes(member: &Self::Member) -> usize {
        document(member).map_or(0, |(_, json)| json.len())
            + member.rows.iter().map(|new| new.row.body.len()).sum::<usize>()
    }

    fn run(
        connection: &mut PgConnection,
        members: Arc<Vec<Self::Member>>,
    ) -> BoxFuture<'_, Result<Vec<Consumed>, Error>> {
        Box::pin(async move {
            let won = if members.iter().flat_map(|member| &member.projected).any(|each| each.home.table.is_some()) {
                begin(connection, members.len()).await?;
                let won = write_with_own_tables(connection, &members).await;
                finish(connection, won).await?
            } else {
                write(connection, &members).await?
            };
            Ok(column(&won, |won| if won.is_some() { Consumed::Yes } else { Consumed::Before }))
        })
    }

    fn failed(error: Error) -> Result<Consumed, StoreError> {
        match error {
            Error::Lost => Ok(Consumed::Lost),
            error => Err(error.into_store_error()),
        }
    }
}

/// An increment has only its receipt.
fn guarded(member: &Consumption) -> Option<&Projected> {
    member.projected.as_ref().filter(|projected| !matches!(projected.change, Projection::Add(_)))
}

fn document(member: &Consumption) -> Option<(i32, &str)> {
    match &member.projected.as_ref()?.change {
        Projection::Replace(state) => stored_document(state),
        _ => None,
    }
}

async fn write_with_own_tables(
    connection: &mut PgConnection,
    members: &[Arc<Consumption>],
) -> Result<Vec<Option<bool>>, Error> {
    let won = write(connection, members).await?;
    let applies = |(member, won): &(&Arc<Consumption>, &Option<bool>)| {
        won.is_some_and(|newest| newest || guarded(member).is_none())
    };
    let changes: Vec<&Projected> =
        members.iter().zip(&won).filter(applies).flat_map(|(member, _)| &member.projected).collect();
    for (model, places) in by_table::<dyn AnyModel>(changes.iter().map(|change| &*change.home).enumerate()) {
        model.apply(connection, column(&places, |place| changes[*place])).await?;
    }
    Ok(won)
}

/// For each member that had no receipt, whether its state was the newest.
async fn write(connection: &mut PgConnection, members: &[Arc<Consumption>]) -> Result<Vec<Option<bool>>, Error> {
    let rows: Vec<_> =
        (1_i64..).zip(members).flat_map(|(place, member)| member.rows.iter().map(move |new| (place, new))).collect();
    let guards = column(members, |member| guarded(member));
    let statement = "SELECT * FROM symbolon.consume($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)";
    let winners: Vec<(i64, bool)> = sqlx::query_as(statement)
        .bind(column(members, |member| member.receipt.id))
        .bind(column(members, |member| member.receipt.subscription))
        .bind(column(&guards, |guard| guard.map(|each| each.home.name)))
        .bind(column(&guards, |guard| guard.map(|each| each.id.as_str())))
        .bind(column(&guards, |guard| guard.map(|each| each.stream.as_str())))
        .bind(column(&guards, |guard| guard.map(|each| each.guard.epoch.cast_signed())))
        .bind(column(&guards, |guard| guard.map(|each| each.guard.revision.cast_signed())))
        .bind(column(&guards, |guard| guard.map(|each| i64::from(each.guard.index))))
        .bind(column(&guards, |guard| guard.map(|each| matches!(each.change, Projection::Replace(_)))))
        .bind(column(members, |member| document(member).map(|(schema, _)| schema)))
        .bind(column(members, |member| document(member).map(|(_, json)| json)))
        .bind(column(&rows, |(place, _)| *place))
        .bind(column(&rows, |(_, new)| new.row.id))
        .bind(column(&rows, |(_, new)| new.row.routing_key.as_str()))
        .bind(column(&rows, |(_, new)| stored_headers(&new.row)))
        .bind(column(&rows, |(_, new)| &new.row.body[..]))
        .bind(column(&rows, |(_, new)| new.wait.map(|wait| wait.as_secs_f64())))
        .bind(LEASE.as_secs_f64())
        .fetch_all(connection)
        .await?;
    let mut won = vec![None; members.len()];
    winners.into_iter().for_each(|(place, is_newest)| won[place as usize - 1] = Some(is_newest));
    Ok(won)
}

pub(super) struct Receipts;

impl Work for Receipts {
    type Member = ReceiptKey;
    type Result = bool;

    fn run(connection: &mut PgConnection, keys: Arc<Vec<ReceiptKey>>) -> BoxFuture<'_, Result<Vec<bool>, Error>> {
        Box::pin(async move {
            let query = sqlx::query_scalar("SELECT symbolon.find_receipts($1, $2)")
                .bind(column(&keys, |key| key.id))
                .bind(column(&keys, |key| key.subscription));
            Ok(query.fetch_all(connection).await?)
        })
    }
}
