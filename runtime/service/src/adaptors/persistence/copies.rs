//! Reading single states of read models.

use std::sync::Arc;

use sqlx::PgConnection;
use symbolon_core::{BoxFuture, Versioned};

use super::batch::Work;
use super::columns::{column, document};
use super::error::Error;
use super::read_model::AnyModel;
use super::table::by_table;
use super::transaction::{begin_snapshot, finish};
use crate::ports::store::{Home, State};

pub(super) struct CopyReads;

type Wanted = (Arc<Home>, String);
type Found = Vec<(String, Versioned<State>)>;

impl Work for CopyReads {
    type Member = Wanted;
    type Result = Found;

    fn run(connection: &mut PgConnection, wanted: Arc<Vec<Wanted>>) -> BoxFuture<'_, Result<Vec<Found>, Error>> {
        Box::pin(async move {
            if wanted.iter().all(|(home, _)| home.table.is_none()) {
                return read(connection, &wanted).await;
            }
            begin_snapshot(connection).await?;
            let found = read(connection, &wanted).await;
            finish(connection, found).await
        })
    }
}

async fn read(connection: &mut PgConnection, wanted: &[Wanted]) -> Result<Vec<Found>, Error> {
    type Guard = (i64, String, i64, Option<i32>, Option<String>);
    let guards: Vec<Guard> = sqlx::query_as("SELECT * FROM symbolon.read_copies($1, $2)")
        .bind(column(wanted, |(home, _)| home.name))
        .bind(column(wanted, |(_, id)| id.as_str()))
        .fetch_all(&mut *connection)
        .await?;
    let (mut found, mut elsewhere) = (vec![Found::new(); wanted.len()], Vec::new());
    for (place, stream, revision, schema, json) in guards {
        let (place, version) = (place as usize - 1, revision.unsigned_abs());
        match document(schema, json) {
            Some(state) => found[place].push((stream, Versioned { state, version })),
            None => elsewhere.push((stream, place, version)),
        }
    }
    elsewhere.sort();
    for of_stream in elsewhere.chunk_by(|a, b| a.0 == b.0) {
        for (model, members) in
            by_table::<dyn AnyModel>(of_stream.iter().map(|(_, place, _)| &*wanted[*place].0).enumerate())
        {
            let ids = column(&members, |member| wanted[of_stream[*member].1].1.as_str());
            let states = model.load(connection, &of_stream[0].0, ids).await?;
            for (stream, place, version) in members.into_iter().map(|member| &of_stream[member]) {
                let state = states.get(&wanted[*place].1).cloned();
                found[*place].extend(state.map(|state| (stream.clone(), Versioned { state, version: *version })));
            }
        }
    }
    Ok(found)
}
