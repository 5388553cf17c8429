//! The traits that a context implements to keep aggregates or read models in tables of its own.

use sqlx::PgConnection;
use symbolon_core::{Aggregate, Enumeration, Projection, Refusal};

/// Keeps one type of aggregate in the context's own tables. The runtime keeps their versions.
///
/// Both methods take many aggregates, since commands that wait at the same moment share a round trip.
/// [`RowTable`] is simpler to write, and slower under load.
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

/// Keeps one read model in the context's own tables. The runtime keeps its receipts, and the position of each state.
///
/// Its methods take many ids at once. [`RowReadModel`] is simpler to write, and slower under load.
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

/// A [`Table`] that is written one aggregate at a time. Each costs a round trip of its own.
pub trait RowTable: Send + Sync + 'static {
    /// What it keeps.
    type Aggregate: Aggregate;
    /// What a save may refuse with: a request's rejection enum, or `NoRejection`.
    type Rejection: Enumeration;

    /// As [`Table::LOAD_READS_COPIES`].
    const LOAD_READS_COPIES: bool = true;
    /// As [`Table::SAVE_READS_COPIES`].
    const SAVE_READS_COPIES: bool = true;

    /// `None` if it does not exist.
    fn load_one(
        &self,
        database: &mut PgConnection,
        id: &str,
    ) -> impl Future<Output = sqlx::Result<Option<Self::Aggregate>>> + Send;

    /// Runs in the commit's transaction, once the version has been checked. It may lock and check other rows.
    fn save_one(
        &self,
        transaction: &mut PgConnection,
        write: &Write<'_, Self::Aggregate>,
    ) -> impl Future<Output = Result<(), SaveError<Self::Rejection>>> + Send;
}

impl<T: RowTable> Table for T {
    type Aggregate = T::Aggregate;
    type Rejection = T::Rejection;

    const LOAD_READS_COPIES: bool = <T as RowTable>::LOAD_READS_COPIES;
    const SAVE_READS_COPIES: bool = <T as RowTable>::SAVE_READS_COPIES;

    async fn load(&self, database: &mut PgConnection, ids: &[&str]) -> sqlx::Result<Vec<(String, T::Aggregate)>> {
        let mut found = Vec::new();
        for &id in ids {
            found.extend(self.load_one(database, id).await?.map(|state| (id.to_owned(), state)));
        }
        Ok(found)
    }

    async fn save(
        &self,
        transaction: &mut PgConnection,
        writes: &[Write<'_, T::Aggregate>],
    ) -> Result<(), SaveError<T::Rejection>> {
        for write in writes {
            self.save_one(transaction, write).await?;
        }
        Ok(())
    }
}

/// A [`ReadModel`] that is written one row at a time. Each costs a round trip of its own.
pub trait RowReadModel: Send + Sync + 'static {
    /// What its projections give. `NAME` is the read model's durable name.
    type State: Aggregate;

    /// `None` if it does not exist.
    fn load_one(
        &self,
        database: &mut PgConnection,
        stream: &str,
        id: &str,
    ) -> impl Future<Output = sqlx::Result<Option<Self::State>>> + Send;

    /// Runs in the receipt's transaction. It never gets a state or a removal that is older than the last one.
    fn apply_one(
        &self,
        transaction: &mut PgConnection,
        update: &Update<'_, Self::State>,
    ) -> impl Future<Output = sqlx::Result<()>> + Send;

    /// As [`ReadModel::ids`]. Only a read model that follows a view needs it.
    fn list_ids(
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

impl<M: RowReadModel> ReadModel for M {
    type State = M::State;

    async fn load(
        &self,
        database: &mut PgConnection,
        stream: &str,
        ids: &[&str],
    ) -> sqlx::Result<Vec<(String, M::State)>> {
        let mut found = Vec::new();
        for &id in ids {
            found.extend(self.load_one(database, stream, id).await?.map(|state| (id.to_owned(), state)));
        }
        Ok(found)
    }

    async fn apply(&self, transaction: &mut PgConnection, updates: &[Update<'_, M::State>]) -> sqlx::Result<()> {
        for update in updates {
            self.apply_one(transaction, update).await?;
        }
        Ok(())
    }

    async fn ids(
        &self,
        database: &mut PgConnection,
        stream: &str,
        after: &str,
        limit: u32,
    ) -> sqlx::Result<Option<Vec<String>>> {
        self.list_ids(database, stream, after, limit).await
    }
}
