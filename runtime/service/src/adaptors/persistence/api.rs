//! For a context that keeps aggregates or read models in tables of its own, or reads with SQL of its own.

use std::sync::{Arc, OnceLock};

pub use sqlx;
use sqlx::{PgConnection, PgPool};
use symbolon_core::{Aggregate, Enumeration, Fault, Projection, Refusal};

use super::error::Error;
use super::migrations::Migration;
use crate::Builder;
use crate::first_load::FirstLoads;

/// Keeps one type of aggregate in the context's own tables. The runtime keeps their versions.
///
/// Both methods take many aggregates, since commands that wait at the same moment share a round trip.
pub trait Table: Send + Sync + 'static {
    /// What it keeps.
    type Aggregate: Aggregate;
    /// What a save may refuse with: a request's rejection enum, or `NoRejection`.
    type Rejection: Enumeration;

    /// Whether `load` may read a [`ReadModel`]'s table. If so, it waits for the first load of each that follows a view.
    const LOAD_READS_COPIES: bool = true;
    /// The same for `save`.
    const SAVE_READS_COPIES: bool = true;

    /// Those of `ids` that exist, each with its id.
    fn load(
        &self,
        database: &mut PgConnection,
        ids: &[&str],
    ) -> impl Future<Output = sqlx::Result<Vec<(String, Self::Aggregate)>>> + Send;

    /// Runs in the commit's transaction, once the versions have been checked, with `writes` in order
    /// of id. It may lock and check other rows. If it fails for several writes, they are rolled back
    /// and it is called for each alone, so an error need not say whose it is.
    fn save(
        &self,
        transaction: &mut PgConnection,
        writes: &[Write<'_, Self::Aggregate>],
    ) -> impl Future<Output = Result<(), SaveError<Self::Rejection>>> + Send;
}

/// One aggregate's change.
#[derive(Debug)]
#[non_exhaustive]
pub struct Write<'a, A> {
    /// Which aggregate.
    pub id: &'a str,
    /// The version that it will have.
    pub version: u64,
    /// `None` if it is removed.
    pub state: Option<&'a A>,
}

/// Why a save did not happen. `?` converts a database's error and a [`Refusal`].
#[derive(Debug)]
pub enum SaveError<R> {
    /// An answer for the caller: one of the request's declared business reasons.
    Rejected(R),
    /// An answer for the caller: a general reason.
    Refused(Refusal),
    /// Retried or dead-lettered, by its SQLSTATE.
    Database(sqlx::Error),
}

impl<R> From<sqlx::Error> for SaveError<R> {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

impl<R> From<Refusal> for SaveError<R> {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// Keeps one read model in the context's own tables. The runtime keeps its guards and receipts.
pub trait ReadModel: Send + Sync + 'static {
    /// What its projections give. `NAME` is the read model's durable name.
    type State: Aggregate;

    /// Those of one stream's `ids` that exist, each with its id.
    fn load(
        &self,
        database: &mut PgConnection,
        stream: &str,
        ids: &[&str],
    ) -> impl Future<Output = sqlx::Result<Vec<(String, Self::State)>>> + Send;

    /// Runs in the receipts' transaction, with `updates` in order of id. Of the states and removals
    /// of one stream and id it gets only the newest, and it gets every increment. If it fails for
    /// several updates, they are rolled back and it is called for each alone.
    fn apply(
        &self,
        transaction: &mut PgConnection,
        updates: &[Update<'_, Self::State>],
    ) -> impl Future<Output = sqlx::Result<()>> + Send;

    /// For a read model that follows a view: up to `limit` of one stream's ids, in any one order,
    /// after `after`. That is empty at first, and then the last id given. By default there is no
    /// such list, and following fails.
    fn ids(
        &self,
        database: &mut PgConnection,
        stream: &str,
        after: &str,
        limit: u32,
    ) -> impl Future<Output = sqlx::Result<Option<Vec<String>>>> + Send {
        let _ = (database, stream, after, limit);
        async { Ok(None) }
    }
}

/// One event's change to a read model.
#[derive(Debug)]
#[non_exhaustive]
pub struct Update<'a, T> {
    /// `<owner>.<stream>`, such as `catalog.exercise`.
    pub stream: &'a str,
    /// The aggregate that the event is about.
    pub id: &'a str,
    /// That aggregate's version at its owner.
    pub revision: u64,
    /// What the handler returned.
    pub change: Projection<&'a T>,
}

/// The context's database, for an adaptor that reads with its own SQL.
#[derive(Clone, Default)]
pub struct Database {
    pub(super) pool: Arc<OnceLock<PgPool>>,
    /// `None` for SQL that reads no copy.
    first_loads: Option<FirstLoads>,
}

impl Database {
    /// The service's pool. There is none before the start, or in the test kit. Until each [`ReadModel`] that
    /// follows a view has had its first load, this is a fault that makes the message wait.
    pub fn pool(&self) -> Result<&PgPool, Fault> {
        self.first_loads.iter().try_for_each(FirstLoads::require_tables)?;
        self.pool.get().ok_or_else(|| {
            Fault::permanent("there is no database here; in the test kit, give the handler a fake of this port")
        })
    }

    /// The same database, for SQL that reads no [`ReadModel`]'s table and so need not wait for a first load.
    #[must_use]
    pub fn without_copies(self) -> Self {
        Self { first_loads: None, ..self }
    }
}

/// A query's error as a fault, without any value that it quoted. If the database is to blame, the message waits
/// and uses no attempt.
pub fn fault(error: sqlx::Error) -> Fault {
    Error::from(error).into_store_error().into()
}

impl Builder {
    /// For the context's own read adaptors.
    pub fn database(&self) -> Database {
        Database { first_loads: Some(self.first_loads.clone()), ..self.database.clone() }
    }

    /// Names a file of the context's `migrations/` that this build needs, with its text. The service
    /// refuses to start unless exactly that has been applied.
    pub fn migration(mut self, file_name: &str, sql: &str) -> Self {
        self.migrations.push(Migration::new(file_name, sql));
        self
    }
}
