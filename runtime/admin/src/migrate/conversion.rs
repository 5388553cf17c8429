//! Taking a database from stored format 1 to format 2. The statements are the persistence adaptor's.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sqlx::{AssertSqlSafe, PgConnection};
use symbolon_runtime::adaptors::migrations::{self, Conversion, RUNTIME_HISTORY};

use super::sql;
use crate::{note, output};

/// The SQLSTATE `object_in_use`.
const REPLICA_IS_CONNECTED: &str = "55006";
/// How often progress is written to a log, where no bar shows.
const REPORT_INTERVAL: Duration = Duration::from_secs(10);

#[derive(PartialEq)]
pub(super) enum Converted {
    Yes,
    /// Nothing was changed.
    ReplicaIsConnected,
}

async fn gives_a_row(database: &mut PgConnection, query: &str) -> Result<bool> {
    Ok(sqlx::query(AssertSqlSafe(query)).fetch_optional(database).await?.is_some())
}

/// Whether the conversion has yet to begin, or to finish.
pub(super) async fn is_due(database: &mut PgConnection) -> Result<bool> {
    let conversion = migrations::conversion();
    let has_history = !migrations::applied(database, RUNTIME_HISTORY).await?.is_empty();
    Ok(has_history
        && (gives_a_row(database, &conversion.is_needed).await?
            || gives_a_row(database, conversion.is_under_way).await?))
}

/// Says so on standard error if not. A half-converted database would look as if it had lost most of its rows.
pub(crate) async fn is_done(database: &mut PgConnection, context: &str) -> Result<bool> {
    let is_due = is_due(database).await?;
    if is_due {
        note(format_args!("`{context}` is left out, since it still has stored format 1; run `symbolon-admin migrate`"));
    }
    Ok(!is_due)
}

fn first_transaction(conversion: &Conversion) -> String {
    let records = conversion.applied.each_ref().map(|migration| sql::record(RUNTIME_HISTORY, migration) + ";\n");
    conversion.begin.clone() + &records.concat()
}

/// It goes on from wherever an earlier run has stopped.
pub(super) async fn run(database: &mut PgConnection, name: &str) -> Result<Converted> {
    let conversion = migrations::conversion();
    if gives_a_row(database, &conversion.is_needed).await? {
        // Statements that are sent together are one transaction.
        match sqlx::raw_sql(AssertSqlSafe(first_transaction(&conversion))).execute(&mut *database).await {
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(REPLICA_IS_CONNECTED) => {
                return Ok(Converted::ReplicaIsConnected);
            }
            began => began.context("the conversion to format 2 could not begin, and nothing was changed")?,
        };
    }
    let finishing = async {
        move_rows(database, name, &conversion).await?;
        sqlx::raw_sql(AssertSqlSafe(&*conversion.finish)).execute(&mut *database).await
    };
    finishing.await.context("the conversion to format 2 has stopped; `migrate` goes on from there")?;
    Ok(Converted::Yes)
}

async fn move_rows(database: &mut PgConnection, name: &str, conversion: &Conversion) -> sqlx::Result<()> {
    let move_batch = format!("SELECT {}", conversion.move_batch);
    let bar = output::progress(&format!("converting `{name}`"), 0);
    let mut last_report = Instant::now();
    while sqlx::query_scalar(AssertSqlSafe(&*move_batch)).fetch_one(&mut *database).await? {
        let (moved, all): (i64, i64) = sqlx::query_as(conversion.progress).fetch_one(&mut *database).await?;
        bar.set_length(all.unsigned_abs());
        bar.set_position(moved.unsigned_abs());
        if bar.is_hidden() && last_report.elapsed() >= REPORT_INTERVAL {
            note(format_args!("converting `{name}`: {moved} of {all} rows"));
            last_report = Instant::now();
        }
    }
    Ok(())
}

/// The same for psql.
pub(super) fn script() -> String {
    let conversion = migrations::conversion();
    let when = |question: &str, then: String| sql::only_if(&format!("EXISTS ({question})"), &then);
    let moving = format!("DO $$ BEGIN WHILE {} LOOP COMMIT; END LOOP; END $$;", conversion.move_batch);
    when(&conversion.is_needed, format!("BEGIN;\n{}COMMIT;", first_transaction(&conversion)))
        + &when(conversion.is_under_way, format!("{moving}\nBEGIN;\n{}COMMIT;", conversion.finish))
}
