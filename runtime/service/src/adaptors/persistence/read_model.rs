//! A context's own [`ReadModel`], with its state's type hidden.

use std::collections::HashMap;
use std::sync::Arc;

use sqlx::PgConnection;
use symbolon_core::{Aggregate, BoxFuture, Fault};

use super::error::Error;
use super::own_tables::{ReadModel, Update};
use super::table::own_mapping;
use crate::storage::{Mapping, OwnTable, Projected, ReadModelStore, State, SummingStore};

pub(super) trait AnyModel: Send + Sync {
    fn load<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        stream: &'a str,
        ids: Vec<&'a str>,
    ) -> BoxFuture<'a, Result<HashMap<String, State>, Error>>;

    fn apply<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        changes: Vec<&'a Projected>,
    ) -> BoxFuture<'a, Result<(), Error>>;

    #[cfg_attr(not(checkpoints), expect(dead_code))]
    fn ids<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        stream: &'a str,
        after: &'a str,
        limit: u32,
    ) -> BoxFuture<'a, Result<Vec<String>, Error>>;
}

impl<M: ReadModel> AnyModel for M {
    fn load<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        stream: &'a str,
        ids: Vec<&'a str>,
    ) -> BoxFuture<'a, Result<HashMap<String, State>, Error>> {
        Box::pin(async move {
            let found = ReadModel::load(self, connection, stream, &ids).await?;
            Ok(found.into_iter().map(|(id, state)| (id, State::own(state))).collect())
        })
    }

    fn apply<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        mut changes: Vec<&'a Projected>,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            changes.sort_by_key(|each| (&each.id, &each.stream));
            let updates = changes.into_iter().map(|Projected { stream, id, position, change, .. }| {
                Ok(Update { stream, id, revision: position.revision, change: change.as_ref().try_map(State::as_own)? })
            });
            let updates: Vec<_> = updates.collect::<Result<_, Fault>>()?;
            Ok(ReadModel::apply(self, connection, &updates).await?)
        })
    }

    fn ids<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        stream: &'a str,
        after: &'a str,
        limit: u32,
    ) -> BoxFuture<'a, Result<Vec<String>, Error>> {
        let unlisted = || {
            Error::from(Fault::permanent(format!(
                "`{}` follows a view, so its `ReadModel` must implement `ids`",
                M::State::NAME
            )))
        };
        Box::pin(async move { ReadModel::ids(self, connection, stream, after, limit).await?.ok_or_else(unlisted) })
    }
}

impl<M: ReadModel> ReadModelStore<M::State> for M {
    fn mapping(self) -> Mapping<M::State> {
        let adaptor: Box<dyn AnyModel> = Box::new(self);
        own_mapping::<M, _>(OwnTable { adaptor: Arc::new(adaptor), load_reads_copies: false, save_reads_copies: false })
    }
}

impl<M: ReadModel> SummingStore<M::State> for M {}
