//! Beginning and ending transactions.

use sqlx::PgConnection;

use super::error::Error;
use symbolon_engine::ports::StoreError;

/// A frozen replica must not keep its locks, and a slow save must not keep its neighbours'.
pub(super) async fn begin(connection: &mut PgConnection, members: usize) -> Result<(), Error> {
    let statements = match members {
        // The lock's limit comes first, so that waiting for a lock is never taken for a slow statement.
        1 => {
            "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL statement_timeout = '30s';
             SET LOCAL lock_timeout = '20s'"
        }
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
        Err(broken) => Err(Error::Store(StoreError::Disconnected(broken.to_string()))),
    }
}
