//! A context's own [`Table`], with its aggregate's type hidden.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use sqlx::PgConnection;
use symbolon_core::{Aggregate, BoxFuture, Fault, HandlerError};
use symbolon_wire::Failure;

use super::api::{SaveError, Table, Write};
use super::error::Error;
use crate::aggregates::{Keeper, Keeps};
use crate::ports::store::{Home, ReadsCopies, State};

/// An id, the version that it will have, and its state unless it is removed.
type AnyWrite<'a> = (&'a str, u64, Option<&'a State>);

pub(super) trait AnyTable: Send + Sync {
    fn load<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        ids: Vec<&'a str>,
    ) -> BoxFuture<'a, Result<HashMap<String, State>, Error>>;

    fn save<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        writes: Vec<AnyWrite<'a>>,
    ) -> BoxFuture<'a, Result<(), Error>>;
}

pub(super) fn typed<A: Any>(state: &State) -> Result<&A, Fault> {
    let own = if let State::Own(own) = state { own.downcast_ref() } else { None };
    own.ok_or_else(|| Fault::permanent("two types of aggregate have one name"))
}

impl<T: Table> AnyTable for T {
    fn load<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        ids: Vec<&'a str>,
    ) -> BoxFuture<'a, Result<HashMap<String, State>, Error>> {
        Box::pin(async move {
            Ok(Table::load(self, connection, &ids)
                .await?
                .into_iter()
                .map(|(id, state)| (id, State::Own(Arc::new(state))))
                .collect())
        })
    }

    fn save<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        writes: Vec<AnyWrite<'a>>,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let writes = writes
                .into_iter()
                .map(|(id, version, state)| Ok(Write { id, version, state: state.map(typed).transpose()? }));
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

impl<T: Table> Keeps<T::Aggregate> for T {
    fn keeper(self) -> Keeper<T::Aggregate> {
        let reads_copies = ReadsCopies { in_load: T::LOAD_READS_COPIES, in_save: T::SAVE_READS_COPIES };
        own_keeper::<T, _>(Box::new(self) as Box<dyn AnyTable>, reads_copies)
    }
}

pub(super) fn own_keeper<T: Any, A: Aggregate>(
    adaptor: impl Any + Send + Sync,
    reads_copies: ReadsCopies,
) -> Keeper<A> {
    Keeper {
        home: Arc::new(Home { name: A::NAME, keeper: TypeId::of::<T>(), table: Some(Arc::new(adaptor)), reads_copies }),
        encode: |state| Ok(State::Own(Arc::new(state))),
        decode: |state| typed(&state).cloned(),
    }
}

pub(super) fn own<T: ?Sized + 'static>(home: &Home) -> Option<&T> {
    Some(home.table.as_ref()?.downcast_ref::<Box<T>>()?)
}

/// The members that have an own table, by table, in order of name so that locks are taken in one order.
pub(super) fn by_table<'a, T: ?Sized + 'static>(
    members: impl Iterator<Item = (usize, &'a Home)>,
) -> Vec<(&'a T, Vec<usize>)> {
    let mut tables = BTreeMap::new();
    for (member, home) in members {
        if let Some(table) = own(home) {
            tables.entry((home.name, home.keeper)).or_insert_with(|| (table, Vec::new())).1.push(member);
        }
    }
    tables.into_values().collect()
}
