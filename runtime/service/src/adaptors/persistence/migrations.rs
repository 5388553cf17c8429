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

macro_rules! sql_file {
    ($path:literal) => {
        Migration::new($path, include_str!(concat!("../../../sql/", $path)))
    };
}

/// What gives a new database the current format, in order. A released file of tables never changes.
pub fn runtime() -> Vec<Migration> {
    let functions = [
        sql_file!("functions/add_messages.sql"),
        sql_file!("functions/add_outcomes.sql"),
        sql_file!("functions/add_receipts.sql"),
        sql_file!("functions/claim_rows.sql"),
        sql_file!("functions/commit_durably.sql"),
        sql_file!("functions/find_aggregate.sql"),
        sql_file!("functions/find_receipts.sql"),
        sql_file!("functions/load_aggregates.sql"),
        sql_file!("functions/mend.sql"),
        sql_file!("functions/read_copies.sql"),
        sql_file!("functions/record_attempts.sql"),
        sql_file!("functions/save_aggregates.sql"),
    ];
    // A function is changed in its file. Each of its texts has a name of its own, so a new one is applied and the
    // replicas that know an earlier one still start.
    let named_by_text =
        |function: Migration| Migration { name: format!("{}@{}", function.name, &function.checksum[..8]), ..function };
    tables().into_iter().chain(functions.map(named_by_text)).collect()
}

fn tables() -> [Migration; 2] {
    [sql_file!("tables/copies.sql"), sql_file!("tables/commands.sql")]
}

/// What takes a database from stored format 1 to the tables of [`runtime`]. A replica starts only once the functions
/// have been applied too, which must come after all of this.
pub struct Conversion {
    /// A query that gives a row if the database has format 1.
    pub is_needed: String,
    /// One transaction. It fails with the SQLSTATE `55006` while a replica is connected.
    pub begin: String,
    /// What that transaction must record as applied.
    pub applied: [Migration; 2],
    /// A query that gives a row from the end of that transaction until `finish`.
    pub is_under_way: &'static str,
    /// An expression that moves some rows, and says whether more are left.
    pub move_batch: &'static str,
    /// A query for how many rows have been moved, and how many there are.
    pub progress: &'static str,
    /// The last transaction.
    pub finish: String,
}

/// The one conversion that there is.
pub fn conversion() -> Conversion {
    let [copies, commands] = tables();
    let set_aside = sql_file!("from_format_1/set_aside.sql");
    let movers = sql_file!("from_format_1/move.sql");
    Conversion {
        is_needed: format!("SELECT FROM {RUNTIME_HISTORY} WHERE name = '0001_commands.sql'"),
        begin: [&*set_aside.sql, &commands.sql, &movers.sql].join("\n"),
        applied: [copies, commands],
        is_under_way: "SELECT FROM pg_namespace WHERE nspname = 'symbolon_format_1'",
        move_batch: "symbolon_format_1.move_batch()",
        progress: "SELECT moved_rows, all_rows FROM symbolon_format_1.progress",
        finish: sql_file!("from_format_1/finish.sql").sql,
    }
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
    // Its missing files are many, and have one cause.
    if applied(connection, RUNTIME_HISTORY).await?.keys().all(|name| !name.starts_with("functions/")) {
        let remedy = "stop the context's replicas, and run `symbolon-admin migrate`";
        return Ok(vec![format!("the database does not have stored format 2 yet; {remedy}")]);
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
