//! Backing a context's database up, and restoring it.

use std::path::Path;

use tokio::process::Command;

use crate::real::Real;

fn database_url(real: &Real, context: &str) -> String {
    let mut url = url::Url::parse(&real.variables["SYMBOLON_DATABASE_ADMIN_URL"]).unwrap();
    url.set_path(&real.deployment.principal(context));
    url.into()
}

/// What `pg_dump` makes of a context's database.
pub async fn back_up(real: &Real, context: &str, options: &[&str]) -> Vec<u8> {
    let dumped = Command::new("pg_dump").args(options).arg(database_url(real, context)).output().await.unwrap();
    assert!(dumped.status.success(), "{}", String::from_utf8_lossy(&dumped.stderr));
    dumped.stdout
}

/// Replaces a context's database with one that is made from `dump`.
pub async fn restore(real: &Real, context: &str, dump: &[u8]) {
    let name = real.deployment.principal(context);
    let mut cluster = real.server().connect(None).await.unwrap();
    for statement in [format!("DROP DATABASE {name} WITH (FORCE)"), format!("CREATE DATABASE {name}")] {
        sqlx::raw_sql(sqlx::AssertSqlSafe(statement)).execute(&mut cluster).await.unwrap();
    }
    let file = real.scratch.path().join("dump.sql");
    std::fs::write(&file, dump).unwrap();
    psql(&file, &database_url(real, context)).await;
}

/// Runs a script as the administrator.
pub async fn run_with_psql(real: &Real, script: &Path) {
    psql(script, &real.variables["SYMBOLON_DATABASE_ADMIN_URL"]).await;
}

async fn psql(script: &Path, url: &str) {
    let mut psql = Command::new("psql");
    let output =
        psql.args(["--no-psqlrc", "--set=ON_ERROR_STOP=on", "--file"]).arg(script).arg(url).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
