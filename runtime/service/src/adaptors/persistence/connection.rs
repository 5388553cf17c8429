//! Using a pooled connection, and what its errors mean.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use sqlx::pool::PoolConnection;
use sqlx::{PgConnection, PgPool, Postgres};
use symbolon_core::{BoxFuture, Refusal};

use crate::locked;
use crate::ports::store::{StoreError, Stored, unstorable};

/// How long one use of a connection may take. The server's own limit on a statement comes first.
pub(super) const PATIENCE: Duration = Duration::from_secs(35);

/// sqlx pings each connection that it takes back, and hands out the one that has rested longest. So a
/// few are kept out, warm, for the next batch. The rest go round, and nobody waits on those few.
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
            None => self.all.acquire().await.map_err(|error| Error::Store(StoreError::Unavailable(error.to_string()))),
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

pub(super) enum Error {
    /// A race or a lock. Loading again settles it.
    Lost,
    Refused(Refusal),
    Store(StoreError),
}

impl Error {
    pub(super) fn into_store_error(self) -> StoreError {
        match self {
            Self::Lost => StoreError::Passing("the database gave up on a lock or a conflict".to_owned()),
            Self::Refused(refusal) => StoreError::Permanent(refusal.to_string()),
            Self::Store(error) => error,
        }
    }

    pub(super) fn is_outage(&self) -> bool {
        matches!(self, Self::Store(StoreError::Unavailable(_)))
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{ColumnDecode, Database, Decode, Io, PoolClosed, PoolTimedOut, Protocol, Tls, WorkerCrashed};
        let refused = match &error {
            Database(refused) => refused,
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed => {
                return Self::Store(StoreError::Unavailable(error.to_string()));
            }
            // A decoder's own message may quote the value.
            ColumnDecode { index, .. } => {
                return Self::Store(StoreError::Permanent(format!("column {index} does not fit its Rust type")));
            }
            Decode(_) => return Self::Store(StoreError::Permanent("a value does not fit its Rust type".to_owned())),
            _ => return Self::Store(StoreError::Permanent(error.to_string())),
        };
        let code = refused.code().unwrap_or_default();
        // The message of a data exception, or of a raised one, may quote a value.
        let message =
            if code.starts_with("22") || code.starts_with("P0") { "a value was refused" } else { refused.message() };
        let text = format!("SQLSTATE {code}: {message}");
        let is_ours = refused
            .try_downcast_ref::<sqlx::postgres::PgDatabaseError>()
            .is_some_and(|refused| refused.schema() == Some("symbolon"));
        match &*code {
            "23505" if is_ours => Self::Lost,
            "40001" | "40P01" | "55P03" => Self::Lost,
            "22021" | "22P05" => Self::Refused(unstorable()),
            "57014" => Self::Store(StoreError::Passing(text)),
            // Connections, logins, resources, shutdowns, disks, a standby, and a missing database.
            code if ["08", "28", "53", "57", "58", "25006", "25P03", "3D"]
                .iter()
                .any(|class| code.starts_with(class)) =>
            {
                Self::Store(StoreError::Unavailable(text))
            }
            _ => Self::Store(StoreError::Permanent(text)),
        }
    }
}

/// A connection in an unknown state is closed, which rolls back whatever it held.
pub(super) async fn with_connection<T>(
    pool: &Pool,
    patience: Duration,
    work: impl FnOnce(&mut PgConnection) -> BoxFuture<'_, Result<T, Error>>,
) -> Result<T, Error> {
    let mut held = Held(None);
    let connection = held.0.insert(pool.take().await?);
    match tokio::time::timeout(patience, AssertUnwindSafe(work(connection)).catch_unwind()).await {
        Ok(Ok(Err(error))) if error.is_outage() => Err(error),
        Ok(Ok(result)) => {
            held.0.take().into_iter().for_each(|connection| pool.give_back(connection));
            result
        }
        Ok(Err(_)) => Err(Error::Store(StoreError::Permanent("the context's own code panicked".to_owned()))),
        Err(_) => Err(Error::Store(StoreError::Unavailable("the database did not answer in time".to_owned()))),
    }
}

/// Dropping it closes its connection, also where its work was cancelled.
struct Held(Option<PoolConnection<Postgres>>);

impl Drop for Held {
    fn drop(&mut self) {
        drop(self.0.take().map(PoolConnection::detach));
    }
}

pub(super) fn run<'a, T: Send + 'a>(
    pool: &'a Pool,
    work: impl FnOnce(&mut PgConnection) -> BoxFuture<'_, Result<T, Error>> + Send + 'a,
) -> Stored<'a, T> {
    Box::pin(async move { with_connection(pool, PATIENCE, work).await.map_err(Error::into_store_error) })
}

pub(super) fn ping(pool: &Pool) -> Stored<'_, ()> {
    run(pool, |connection| Box::pin(async { Ok(sqlx::Connection::ping(connection).await?) }))
}

/// A frozen replica must not keep its locks, and a slow save must not keep its neighbours'.
pub(super) async fn begin(connection: &mut PgConnection, members: usize) -> Result<(), Error> {
    let statements = match members {
        1 => "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL statement_timeout = '30s'",
        _ => "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '2s'; SET LOCAL statement_timeout = '1s'",
    };
    Ok(sqlx::raw_sql(statements).execute(connection).await.map(drop)?)
}

/// Begins reads that must agree with each other.
pub(super) async fn begin_snapshot(connection: &mut PgConnection) -> Result<(), Error> {
    Ok(sqlx::raw_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").execute(connection).await.map(drop)?)
}

/// Ends a transaction by its result. After an error that was swallowed, COMMIT would roll back and
/// report success, so a statement that must fail in that case goes before it.
pub(super) async fn finish<T>(connection: &mut PgConnection, result: Result<T, Error>) -> Result<T, Error> {
    let error = match result {
        Ok(value) => match sqlx::raw_sql("SELECT 1; COMMIT").execute(&mut *connection).await {
            Ok(_) => return Ok(value),
            Err(error) => error.into(),
        },
        Err(error) => error,
    };
    match sqlx::raw_sql("ROLLBACK").execute(connection).await {
        Ok(_) => Err(error),
        Err(broken) => Err(Error::Store(StoreError::Unavailable(broken.to_string()))),
    }
}
