//! The store port on PostgreSQL. Its tables and busy statements are in `migrations/`.

pub mod api;
mod batch;
mod columns;
mod commit;
mod connection;
mod consume;
mod copies;
mod error;
mod follow;
mod handlers;
mod load;
#[doc(hidden)]
pub mod migrations;
mod outbox;
mod purge;
mod read_model;
mod snapshots;
mod table;
mod transaction;

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use symbolon_core::{BoxFuture, Versioned};
use symbolon_wire::names;

use crate::ports::checkpoints::{Copies, Snapshots};
use crate::ports::store::{
    Backlog, Claimed, Commit, Committed, Consumed, Consumption, Handlers, Home, Loaded, Lookup, NewRow, ReceiptKey,
    Settlement, State, Store, Stored,
};
use crate::start::Opening;
use crate::{Builder, Settings, StartError};
use batch::Batcher;
use connection::{PATIENCE, Pool, with_connection};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[doc(hidden)]
pub struct Postgres {
    pool: Pool,
    loads: Batcher<load::Loads>,
    commits: Batcher<commit::Commits>,
    receipts: Batcher<consume::Receipts>,
    consumptions: Batcher<consume::Consumptions>,
    copies: Batcher<copies::CopyReads>,
    timers: Batcher<outbox::Timers>,
    settlements: Batcher<outbox::Settlements>,
}

impl Postgres {
    /// Opens no connection.
    pub fn new(url: &str, connections: u32) -> Option<Self> {
        let options: PgConnectOptions = url.parse().ok().filter(|_| url.starts_with("postgres"))?;
        // PgBouncer refuses this start-up parameter, and the server's default loses no digit.
        let options = options.extra_float_digits(None);
        let pool = PgPoolOptions::new().max_connections(connections.max(1)).acquire_timeout(Duration::from_secs(5));
        let pool = Pool::new(pool.test_before_acquire(false).connect_lazy_with(options));
        Some(Self {
            loads: Batcher::start(&pool),
            commits: Batcher::start(&pool),
            receipts: Batcher::start(&pool),
            consumptions: Batcher::start(&pool),
            copies: Batcher::start(&pool),
            timers: Batcher::start(&pool),
            settlements: Batcher::start(&pool),
            pool,
        })
    }
}

impl Builder {
    /// Checks the setting now. The future connects, and checks the migrations.
    pub(crate) fn database_from(&self, settings: &Settings) -> Result<Opening, String> {
        let variable = names::variable(self.manifest.context, "DATABASE_URL");
        let url = settings.database_url.as_ref();
        let url = url.ok_or_else(|| {
            format!("{variable} is not set; `symbolon-admin dev` and `symbolon-admin migrate` give its value")
        })?;
        let store = Postgres::new(url, self.limits.database_connections)
            .ok_or_else(|| format!("{variable} is not a postgres:// URL"))?;
        let (own, database) = (self.migrations.clone(), self.database());
        Ok(Box::pin(async move {
            let checked = with_connection(&store.pool, PATIENCE, |connection| {
                Box::pin(async move { migrations::problems(connection, &own).await })
            })
            .await;
            let problems = checked.unwrap_or_else(|error| {
                vec![format!("cannot use {variable}: {}", symbolon_core::Fault::from(error.into_store_error()))]
            });
            if let Err(error) = StartError::check(problems) {
                store.close().await;
                return Err(error);
            }
            database.pool.get_or_init(|| store.pool.all.clone());
            Ok(Arc::new(store) as Arc<dyn Store>)
        }))
    }
}

impl Store for Postgres {
    fn load(&self, lookup: Lookup) -> Stored<'_, Loaded> {
        Box::pin(self.loads.submit(lookup))
    }

    fn commit(&self, commit: Commit) -> Stored<'_, Committed> {
        Box::pin(self.commits.submit(commit))
    }

    fn has_receipt(&self, key: ReceiptKey) -> Stored<'_, bool> {
        Box::pin(self.receipts.submit(key))
    }

    fn consume(&self, consumption: Arc<Consumption>) -> Stored<'_, Consumed> {
        Box::pin(self.consumptions.submit(consumption))
    }

    fn read_copy(&self, home: Arc<Home>, id: String) -> Stored<'_, Vec<(String, Versioned<State>)>> {
        Box::pin(self.copies.submit((home, id)))
    }

    fn add_timer(&self, timer: NewRow) -> Stored<'_, ()> {
        Box::pin(self.timers.submit(timer))
    }

    fn record_handlers(&self, handlers: Handlers) -> Stored<'_, ()> {
        connection::run(&self.pool, |connection| Box::pin(handlers::record(connection, handlers)))
    }

    fn snapshots(&self) -> &dyn Snapshots {
        &self.pool
    }

    fn copies(&self) -> &dyn Copies {
        &self.pool
    }

    fn until_due(&self) -> BoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(POLL_INTERVAL))
    }

    fn claim(&self) -> Stored<'_, Option<Vec<Claimed>>> {
        connection::run(&self.pool, |connection| Box::pin(outbox::claim(connection)))
    }

    fn settle(&self, settlement: Settlement) -> Stored<'_, ()> {
        Box::pin(self.settlements.submit(settlement))
    }

    fn backlog(&self) -> Stored<'_, Backlog> {
        connection::run(&self.pool, |connection| Box::pin(outbox::backlog(connection)))
    }

    fn purge(&self, retention: Duration) -> Stored<'_, u64> {
        connection::run(&self.pool, move |connection| Box::pin(purge::purge(connection, retention)))
    }

    fn ping(&self) -> Stored<'_, ()> {
        connection::ping(&self.pool)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.pool.close())
    }
}
