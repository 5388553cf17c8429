//! The two histories of a database. The administrator applies them, and a service only checks.

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, PgConnection};

/// The table that lists which of the runtime's migrations have been applied.
pub const RUNTIME_HISTORY: &str = "symbolon.runtime_migrations";
/// The same for the context's own.
pub const CONTEXT_HISTORY: &str = "symbolon.context_migrations";

/// The runtime's own objects that the connected role cannot use, as after a restore without grants.
const UNGRANTED: &str = "
    SELECT 'the schema symbolon' FROM pg_namespace WHERE nspname = 'symbolon' AND NOT has_schema_privilege(oid, 'USAGE')
    UNION
    SELECT 'symbolon.' || relname
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) needed
    WHERE nspname = 'symbolon' AND relkind = 'r' AND (needed = 'SELECT' OR relname NOT LIKE '%_migrations')
        AND NOT has_table_privilege(c.oid, needed)
    UNION
    SELECT 'symbolon.' || proname FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname = 'symbolon' AND NOT has_function_privilege(p.oid, 'EXECUTE')
    ORDER BY 1";

/// What [`embed_migrations!`](crate::embed_migrations) gives.
pub struct EmbeddedMigrations(#[doc(hidden)] pub include_dir::Dir<'static>);

/// One SQL file.
#[derive(Clone)]
pub struct Migration {
    /// The file's name.
    pub name: String,
    /// Its text.
    pub sql: String,
    /// The SHA-256 of that text, in hexadecimal.
    pub checksum: String,
}

impl Migration {
    /// A checkout with CRLF line ends, or a byte-order mark, has the same checksum.
    pub fn new(name: &str, sql: &str) -> Self {
        let sql = sql.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let checksum = Sha256::digest(&sql).iter().map(|byte| format!("{byte:02x}")).collect();
        Self { name: name.to_owned(), sql, checksum }
    }

    /// Whether a file of this name in `migrations/` is a migration. Editors and macOS leave files that begin with a dot.
    pub fn is_file_name(name: &str) -> bool {
        !name.starts_with('.') && name.to_ascii_lowercase().ends_with(".sql")
    }

    pub(crate) fn all_in(folder: &EmbeddedMigrations) -> Vec<Self> {
        let files = folder.0.files().map(|file| (file.path().to_string_lossy(), file.contents()));
        let migrations = files.filter(|(name, _)| Self::is_file_name(name));
        migrations.map(|(name, sql)| Self::new(&name, &String::from_utf8_lossy(sql))).collect()
    }
}

/// The runtime's migrations, in order. A released one never changes.
pub fn runtime() -> Vec<Migration> {
    vec![
        Migration::new("0001_commands.sql", include_str!("../../../migrations/0001_commands.sql")),
        Migration::new("0002_events.sql", include_str!("../../../migrations/0002_events.sql")),
        Migration::new("0003_checkpoints.sql", include_str!("../../../migrations/0003_checkpoints.sql")),
        Migration::new("0004_compression.sql", include_str!("../../../migrations/0004_compression.sql")),
        Migration::new("0005_recovery.sql", include_str!("../../../migrations/0005_recovery.sql")),
    ]
}

/// Checksums by name. A database that was never migrated has none.
pub async fn applied(connection: &mut PgConnection, history: &'static str) -> sqlx::Result<HashMap<String, String>> {
    let exists: bool =
        sqlx::query_scalar("SELECT to_regclass($1) IS NOT NULL").bind(history).fetch_one(&mut *connection).await?;
    if !exists {
        return Ok(HashMap::new());
    }
    Ok(sqlx::query_as(AssertSqlSafe(format!("SELECT name, checksum FROM {history}")))
        .fetch_all(connection)
        .await?
        .into_iter()
        .collect())
}

/// Newer migrations than this build knows are no problem: they come first in a rollout.
pub(super) async fn problems(
    connection: &mut PgConnection,
    own: &[Migration],
) -> Result<Vec<String>, super::error::Error> {
    let mut problems = Vec::new();
    let ungranted: Vec<String> = sqlx::query_scalar(UNGRANTED).fetch_all(&mut *connection).await?;
    if !ungranted.is_empty() {
        let objects = ungranted.join(", ");
        return Ok(vec![format!("the database role lacks rights to {objects}; run `symbolon-admin migrate`")]);
    }
    for (history, whose, needed) in
        [(RUNTIME_HISTORY, "the runtime's", &runtime()[..]), (CONTEXT_HISTORY, "the context's", own)]
    {
        let applied = applied(connection, history).await?;
        problems.extend(needed.iter().filter_map(|Migration { name, checksum, .. }| match applied.get(name) {
            None => Some(format!("{whose} migration `{name}` has not been applied; run `symbolon-admin migrate`")),
            Some(found) if found != checksum => Some(format!("{whose} migration `{name}` was altered after it was applied; restore it, and run `symbolon-admin migrate --check`")),
            Some(_) => None,
        }));
    }
    Ok(problems)
}
