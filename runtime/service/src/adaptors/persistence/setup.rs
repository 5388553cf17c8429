//! What a builder collects for its database, and the checks before that database is used.

use std::sync::{Arc, OnceLock};

use sqlx::PgPool;

use super::api::Database;
use super::connection::{USE_TIMEOUT, with_connection};
use super::migrations::{self, Migration};
use super::store::Postgres;
use crate::storage::FirstLoads;

#[derive(Default)]
pub(crate) struct Setup {
    /// The context's own migrations that this build needs.
    pub(crate) migrations: Vec<Migration>,
    /// Set once the checks have passed.
    pool: Arc<OnceLock<PgPool>>,
}

impl Setup {
    pub(crate) fn handle(&self, first_loads: FirstLoads) -> Database {
        Database { pool: Arc::clone(&self.pool), first_loads: Some(first_loads) }
    }

    /// Connects, and says why the database cannot be used. `variable` names the setting that holds its URL.
    pub(crate) async fn open(self, store: &Postgres, variable: &str) -> Vec<String> {
        let needed = self.migrations;
        let checking = with_connection(&store.pool, USE_TIMEOUT, |connection| {
            Box::pin(async move { migrations::problems(connection, &needed).await })
        });
        let problems =
            checking.await.unwrap_or_else(|error| vec![format!("cannot use {variable}: {}", error.into_store_error())]);
        if problems.is_empty() {
            self.pool.get_or_init(|| store.pool.all.clone());
        } else {
            store.pool.close().await;
        }
        problems
    }
}
