//! Reading single states of read models.

use std::collections::BTreeMap;
use std::sync::Arc;

use sqlx::PgConnection;
use symbolon_core::BoxFuture;
use symbolon_engine::ports::StreamState;

use super::batch::Work;
use super::columns::{column, document};
use super::error::Error;
use super::read_model::AnyModel;
use super::table::by_table;
use super::transaction::{begin_snapshot, finish};
use crate::storage::{Collection, State};

pub(super) struct ProjectedReads;

pub(super) struct Wanted {
    pub(super) collection: Collection,
    pub(super) id: String,
}

type Found = Vec<StreamState<State>>;

impl Work for ProjectedReads {
    type Member = Wanted;
    type Result = Found;

    fn run(connection: &mut PgConnection, wanted: Arc<Vec<Wanted>>) -> BoxFuture<'_, Result<Vec<Found>, Error>> {
        Box::pin(async move {
            if wanted.iter().all(|each| each.collection.own_table.is_none()) {
                return read(connection, &wanted).await;
            }
            begin_snapshot(connection).await?;
            let found = read(connection, &wanted).await;
            finish(connection, found).await
        })
    }
}

async fn read(connection: &mut PgConnection, wanted: &[Wanted]) -> Result<Vec<Found>, Error> {
    type Row = (i64, String, i64, Option<i32>, Option<String>);
    let rows: Vec<Row> = sqlx::query_as("SELECT * FROM symbolon.read_copies($1, $2)")
        .bind(column(wanted, |each| each.collection.name))
        .bind(column(wanted, |each| each.id.as_str()))
        .fetch_all(&mut *connection)
        .await?;
    let mut found = column(wanted, |_| Found::new());
    // For each stream, the members whose state is not in the row, with their revisions.
    let mut in_own_tables = BTreeMap::<String, Vec<(usize, u64)>>::new();
    for (place, stream, revision, schema, json) in rows {
        let member = place as usize - 1;
        let revision = revision.unsigned_abs();
        match document(schema, json) {
            Some(state) => found[member].push(StreamState { stream, revision, state }),
            None => in_own_tables.entry(stream).or_default().push((member, revision)),
        }
    }
    for (stream, members) in in_own_tables {
        let members = members.into_iter().map(|(member, revision)| (&wanted[member].collection, (member, revision)));
        for (model, members) in by_table::<dyn AnyModel, _>(members) {
            let states =
                model.load(connection, &stream, column(&members, |(member, _)| wanted[*member].id.as_str())).await?;
            for (member, revision) in members {
                let state = states.get(&wanted[member].id).cloned();
                found[member].extend(state.map(|state| StreamState { stream: stream.clone(), revision, state }));
            }
        }
    }
    Ok(found)
}
