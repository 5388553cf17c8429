//! The locks by which replicas take turns at a contended aggregate.
//!
//! Each is an advisory lock in a transaction of its own, which writes nothing. PostgreSQL hands it on in order of
//! arrival, and frees it if its holder dies.

use std::sync::Arc;
use std::time::Duration;

use sqlx::AssertSqlSafe;
use symbolon_core::Uuid;
use symbolon_engine::ids::derived_id;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

use super::connection::{Pool, with_connection};
use super::transaction::finish;
use crate::storage::Collection;

/// A slow handler loses the lock after this long, so that it holds up neither a connection nor another replica.
const LONGEST_HOLD: Duration = Duration::from_secs(1);
/// For all of waiting and holding, if the server does not answer.
const USE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) fn lock_key(collection: &Collection, aggregate_id: &str) -> i64 {
    derived_id(Uuid::nil(), &[collection.name, aggregate_id]).as_u64_pair().1.cast_signed()
}

pub(super) struct Locks {
    pool: Pool,
    /// Locks may take a third of the connections. Further aggregates do without.
    connections: Arc<Semaphore>,
}

impl Locks {
    pub(super) fn new(pool: &Pool) -> Self {
        let third = pool.all.options().get_max_connections() as usize / 3;
        Self { pool: pool.clone(), connections: Arc::new(Semaphore::new(third)) }
    }

    /// Dropping the result frees the lock.
    pub(super) async fn take(&self, key: i64) -> Option<oneshot::Sender<()>> {
        let permit = Arc::clone(&self.connections).try_acquire_owned().ok()?;
        let (grant, granted) = oneshot::channel();
        let pool = self.pool.clone();
        tokio::spawn(async move {
            let holding = with_connection(&pool, USE_TIMEOUT, |connection| {
                Box::pin(async move {
                    let begin = format!(
                        "BEGIN; SET LOCAL lock_timeout = '1s'; SET LOCAL idle_in_transaction_session_timeout = '2s';
                         SELECT pg_advisory_xact_lock('{key}'::bigint)"
                    );
                    let locked = sqlx::raw_sql(AssertSqlSafe(begin)).execute(&mut *connection).await;
                    let (lock, freed) = oneshot::channel();
                    if locked.is_ok() && grant.send(lock).is_ok() {
                        let _ = timeout(LONGEST_HOLD, freed).await;
                    }
                    finish(connection, locked.map_err(Into::into)).await
                })
            });
            // Without the lock, the aggregate's version still decides.
            let _ = holding.await;
            drop(permit);
        });
        granted.await.ok()
    }
}
