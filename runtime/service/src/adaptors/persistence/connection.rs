//! Using a pooled connection.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use sqlx::pool::PoolConnection;
use sqlx::{PgConnection, PgPool, Postgres};
use symbolon_core::BoxFuture;

use super::error::Error;
use symbolon_engine::locked;
use symbolon_engine::ports::{StoreError, StoreFuture};

/// How long one use of a connection may take. The server's own limit on a statement comes first.
pub(super) const USE_TIMEOUT: Duration = Duration::from_secs(35);

/// sqlx pings each connection that it takes back, and hands out the one that has rested longest. Both slow a batch down,
/// so up to a third of the connections are kept out of sqlx's pool between batches. The others stay available to the
/// context's own SQL.
#[derive(Clone)]
pub(super) struct Pool {
    pub(super) all: PgPool,
    warm: Arc<Mutex<Vec<PoolConnection<Postgres>>>>,
}

impl Pool {
    pub(super) fn new(all: PgPool) -> Self {
        Self { all, warm: Arc::default() }
    }

    async fn take(&self) -> Result<PoolConnection<Postgres>, Error> {
        let warm = locked(&self.warm).pop();
        match warm {
            Some(connection) => Ok(connection),
            None => self.all.acquire().await.map_err(|error| Error::Store(StoreError::Outage(error.to_string()))),
        }
    }

    fn give_back(&self, connection: PoolConnection<Postgres>) {
        let mut warm = locked(&self.warm);
        if warm.len() < self.all.options().get_max_connections() as usize / 3 && !self.all.is_closed() {
            warm.push(connection);
        }
    }

    pub(super) async fn close(&self) {
        let closing = self.all.close();
        locked(&self.warm).clear();
        let _ = tokio::time::timeout(Duration::from_secs(1), closing).await;
    }
}

/// A connection in an unknown state is closed, which rolls back whatever it held.
pub(super) async fn with_connection<T>(
    pool: &Pool,
    time_limit: Duration,
    work: impl FnOnce(&mut PgConnection) -> BoxFuture<'_, Result<T, Error>>,
) -> Result<T, Error> {
    let mut in_use = CloseOnDrop(None);
    let connection = in_use.0.insert(pool.take().await?);
    match tokio::time::timeout(time_limit, AssertUnwindSafe(work(connection)).catch_unwind()).await {
        Ok(Ok(Err(error))) if error.needs_new_connection() => Err(error),
        Ok(Ok(result)) => {
            if let Some(connection) = in_use.0.take() {
                pool.give_back(connection);
            }
            result
        }
        Ok(Err(_)) => Err(Error::Store(StoreError::Permanent("the context's own code panicked".to_owned()))),
        Err(_) => Err(Error::Store(StoreError::Disconnected("the database did not answer in time".to_owned()))),
    }
}

/// The connection is closed also where its work was cancelled.
struct CloseOnDrop(Option<PoolConnection<Postgres>>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        drop(self.0.take().map(PoolConnection::detach));
    }
}

pub(super) fn run<'a, T: Send + 'a>(
    pool: &'a Pool,
    work: impl FnOnce(&mut PgConnection) -> BoxFuture<'_, Result<T, Error>> + Send + 'a,
) -> StoreFuture<'a, T> {
    Box::pin(async move { with_connection(pool, USE_TIMEOUT, work).await.map_err(Error::into_store_error) })
}

/// It runs a statement, since a pooler may answer anything less by itself.
pub(super) fn ping(pool: &Pool) -> StoreFuture<'_, ()> {
    run(pool, |connection| Box::pin(async { Ok(sqlx::raw_sql("SELECT 1").execute(connection).await.map(drop)?) }))
}
