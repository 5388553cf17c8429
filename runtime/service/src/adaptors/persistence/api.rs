//! For a context that keeps aggregates or read models in tables of its own, or reads with SQL of its own.

use std::sync::{Arc, OnceLock};

#[doc(hidden)]
pub use include_dir;
pub use sqlx;
use sqlx::PgPool;
use symbolon_core::Fault;

use super::error::Error;
pub use super::migrations::EmbeddedMigrations;
pub use super::own_tables::{ReadModel, RowReadModel, RowTable, SaveError, Table, Update, Write};
use crate::storage::FirstLoads;

/// The context's database, for an adaptor that reads with its own SQL.
#[derive(Clone, Default)]
pub struct Database {
    pub(super) pool: Arc<OnceLock<PgPool>>,
    /// `None` for SQL that reads no copy.
    pub(super) first_loads: Option<FirstLoads>,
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

/// Embeds the `migrations/` folder beside the calling crate's `Cargo.toml`, for [`Builder::migrations`].
///
/// Cargo does not notice a new file in it by itself. So the crate should have a `build.rs` that prints
/// `cargo::rerun-if-changed=migrations`.
///
/// [`Builder::migrations`]: crate::Builder::migrations
#[macro_export]
macro_rules! embed_migrations {
    () => {{
        use $crate::postgres::include_dir;
        $crate::postgres::EmbeddedMigrations(include_dir::include_dir!("$CARGO_MANIFEST_DIR/migrations"))
    }};
}
