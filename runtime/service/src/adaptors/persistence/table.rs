//! A context's own [`Table`], with its aggregate's type hidden.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use sqlx::PgConnection;
use symbolon_core::{Aggregate, BoxFuture, Fault, HandlerError};
use symbolon_wire::Failure;

use super::error::Error;
use super::own_tables::{SaveError, Table, Write};
use crate::storage::{AggregateStore, Collection, Mapping, OwnTable, State};

pub(super) trait AnyTable: Send + Sync {
    fn load<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        ids: Vec<&'a str>,
    ) -> BoxFuture<'a, Result<HashMap<String, State>, Error>>;

    fn save<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        writes: Vec<Write<'a, State>>,
    ) -> BoxFuture<'a, Result<(), Error>>;
}

impl<T: Table> AnyTable for T {
    fn load<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        ids: Vec<&'a str>,
    ) -> BoxFuture<'a, Result<HashMap<String, State>, Error>> {
        Box::pin(async move {
            let found = Table::load(self, connection, &ids).await?;
            Ok(found.into_iter().map(|(id, state)| (id, State::own(state))).collect())
        })
    }

    fn save<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        writes: Vec<Write<'a, State>>,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let writes = writes.into_iter().map(|Write { id, version, state }| {
                Ok(Write { id, version, state: state.map(State::as_own).transpose()? })
            });
            let writes: Vec<_> = writes.collect::<Result<_, Fault>>()?;
            Table::save(self, connection, &writes).await.map_err(|error| match error {
                SaveError::Database(error) => error.into(),
                SaveError::Refused(refusal) => Error::Refused(refusal),
                SaveError::Rejected(reason) => match HandlerError::Rejected(reason).into() {
                    Failure::Refused(refusal) => Error::Refused(refusal),
                    Failure::Fault(fault) => fault.into(),
                },
            })
        })
    }
}

impl<T: Table> AggregateStore<T::Aggregate> for T {
    fn mapping(self) -> Mapping<T::Aggregate> {
        let adaptor: Box<dyn AnyTable> = Box::new(self);
        own_mapping::<T, _>(OwnTable {
            adaptor: Arc::new(adaptor),
            load_reads_copies: T::LOAD_READS_COPIES,
            save_reads_copies: T::SAVE_READS_COPIES,
        })
    }
}

/// For values of type `A` in the table that a value of type `T` stands for.
pub(super) fn own_mapping<T: Any, A: Aggregate>(table: OwnTable) -> Mapping<A> {
    Mapping {
        collection: Collection { name: A::NAME, identity: TypeId::of::<T>(), own_table: Some(table), add: None },
        encode: |state| Ok(State::own(state)),
        decode: |state| state.as_own().cloned(),
    }
}

/// The collection's `dyn AnyTable` or `dyn AnyModel`, unless it keeps documents.
pub(super) fn adaptor_of<T: ?Sized + 'static>(collection: &Collection) -> Option<&T> {
    Some(collection.own_table.as_ref()?.adaptor.downcast_ref::<Box<T>>()?)
}

/// Groups the members of a batch by their own table. Tables are in order of name, so that locks are taken in one order.
pub(super) fn by_table<'a, T: ?Sized + 'static, Member>(
    members: impl IntoIterator<Item = (&'a Collection, Member)>,
) -> Vec<(&'a T, Vec<Member>)> {
    let mut tables = BTreeMap::new();
    for (collection, member) in members {
        if let Some(table) = adaptor_of(collection) {
            let (_, members) = tables.entry((collection.name, collection.identity)).or_insert((table, Vec::new()));
            members.push(member);
        }
    }
    tables.into_values().collect()
}
