//! The statements of `migrate`, which `--export` prints too.

use symbolon_runtime::parts::migrations::{CONTEXT_HISTORY, Migration, RUNTIME_HISTORY};

pub(super) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(super) fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

pub(super) fn create_role(principal: &str) -> String {
    format!("CREATE ROLE {} LOGIN", identifier(principal))
}

/// The administrator owns it, so the runtime role can change no schema.
pub(super) fn create_database(principal: &str) -> String {
    format!("CREATE DATABASE {} ENCODING 'UTF8' TEMPLATE template0", identifier(principal))
}

/// Run inside the database. It may run again.
pub(super) fn prepare(principal: &str) -> String {
    let name = identifier(principal);
    let history = |table| {
        format!(
            "CREATE TABLE IF NOT EXISTS {table} (name text PRIMARY KEY, checksum text NOT NULL, applied_at timestamptz NOT NULL DEFAULT now());\n\
             REVOKE ALL ON {table} FROM {name};\nGRANT SELECT ON {table} TO {name};\n"
        )
    };
    format!(
        "REVOKE ALL ON DATABASE {name} FROM PUBLIC, {name};\n\
         GRANT CONNECT ON DATABASE {name} TO {name};\n\
         REVOKE CREATE ON SCHEMA public FROM PUBLIC;\n\
         ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO {name};\n\
         ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO {name};\n\
         ALTER DEFAULT PRIVILEGES GRANT USAGE ON SEQUENCES TO {name};\n\
         CREATE SCHEMA IF NOT EXISTS symbolon;\n\
         GRANT USAGE ON SCHEMA symbolon TO {name};\n{}{}",
        history(RUNTIME_HISTORY),
        history(CONTEXT_HISTORY),
    )
}

pub(super) fn record(history: &str, migration: &Migration) -> String {
    format!(
        "INSERT INTO {history} (name, checksum) VALUES ({}, {})",
        literal(&migration.name),
        literal(&migration.checksum)
    )
}
