//! The statements of `migrate`, which `--export` prints too.

pub(super) use postgres_protocol::escape::{escape_identifier as identifier, escape_literal as literal};
use symbolon_runtime::adaptors::migrations::{CONTEXT_HISTORY, Migration, RUNTIME_HISTORY};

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
         REVOKE CREATE ON SCHEMA public FROM PUBLIC, {name};\n\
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

/// A query whose rows are the GRANT statements that the role still needs, as after a restore without grants.
///
/// Rights that one of the context's migrations has revoked stay revoked. So an object is left alone if a migration
/// with a REVOKE names it, unless it has never had any grant. An extension's objects are left alone too.
pub(super) fn missing_grants(principal: &str, own_migrations: &[Migration]) -> String {
    let texts =
        own_migrations.iter().map(|migration| migration.sql.to_lowercase()).filter(|sql| sql.contains("revoke"));
    let texts: Vec<String> = texts.collect();
    let words = texts.iter().flat_map(|sql| sql.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let revoked = literal(&Vec::from_iter(std::collections::BTreeSet::from_iter(words)).join(" "));
    let role = literal(principal);
    format!(
        "SELECT format('GRANT %s ON %s TO %I', rights, object, {role}) FROM (
    SELECT 'USAGE' AS rights, format('SCHEMA %I', nspname) AS object, nspname, nspname AS name, nspacl AS acl, oid
    FROM pg_namespace WHERE NOT has_schema_privilege({role}, oid, 'USAGE')
    UNION ALL
    SELECT string_agg(needed, ', '), format('%I.%I', nspname, relname), nspname, relname, relacl, c.oid
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, unnest('{{SELECT,INSERT,UPDATE,DELETE}}'::text[]) needed
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT has_table_privilege({role}, c.oid, needed)
        AND (needed = 'SELECT' OR format('%s.%s', nspname, relname) NOT IN ('{RUNTIME_HISTORY}', '{CONTEXT_HISTORY}'))
    GROUP BY c.oid, nspname, relname, relacl
    UNION ALL
    SELECT 'USAGE', format('SEQUENCE %I.%I', nspname, relname), nspname, relname, relacl, c.oid
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE CASE WHEN relkind = 'S' THEN NOT has_sequence_privilege({role}, c.oid, 'USAGE') END
    UNION ALL
    SELECT 'EXECUTE', format('FUNCTION %s', p.oid::regprocedure), nspname, proname, proacl, p.oid
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname = 'symbolon' AND NOT has_function_privilege({role}, p.oid, 'EXECUTE')
) lacking
WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
    AND (nspname = 'symbolon' OR acl IS NULL OR lower(name) <> ALL (string_to_array({revoked}, ' ')))
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = lacking.oid AND deptype = 'e')
    AND (nspname IN ('public', 'symbolon') OR EXISTS (
        SELECT FROM pg_namespace n WHERE n.nspname = lacking.nspname AND pg_has_role(nspowner, 'USAGE')
    ))"
    )
}

/// A query for the schemas in which the role can create tables.
pub(super) fn open_schemas(principal: &str) -> String {
    format!(
        "SELECT quote_ident(nspname) FROM pg_namespace WHERE nspname !~ '^pg_' AND has_schema_privilege({}, oid, 'CREATE')",
        literal(principal)
    )
}

/// A statement that fails if there is any such schema.
pub(super) fn refuse_open_schemas(principal: &str) -> String {
    format!(
        "DO $$ BEGIN IF EXISTS ({}) THEN RAISE 'the role can create tables; have a superuser revoke CREATE on the schema public'; END IF; END $$;",
        open_schemas(principal)
    )
}

/// Lines for psql, which run `then` only if the SQL expression `condition` holds.
pub(super) fn only_if(condition: &str, then: &str) -> String {
    format!("SELECT {condition} AS holds \\gset\n\\if :holds\n{then}\n\\endif\n")
}
