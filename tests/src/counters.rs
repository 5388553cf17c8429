//! The testbed's commands: one counter kept as a document, and one in a table.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use symbolon_core::{Aggregate, CommandContext, Document, Fault, HandlerError, Repository, Value, Versioned};
use symbolon_runtime::postgres::{SaveError, Table, Write};
use testbed_model::v1::*;
use testbed_model::{BumpHandler, BumpRowHandler, NotesView, TotalsView};

use crate::testbed::Probe;

#[derive(Clone, Serialize, Deserialize)]
pub struct Counter<const IN_TABLE: bool> {
    pub total: i64,
    pub note: String,
}

impl<const IN_TABLE: bool> Aggregate for Counter<IN_TABLE> {
    const NAME: &'static str = if IN_TABLE { "row" } else { "counter" };
}

impl Document for Counter<false> {
    const SCHEMA: u32 = 3;

    fn upgrade(from: u32, mut document: Value) -> Result<Value, Fault> {
        match from {
            1 => document["total"] = document["count"].take(),
            _ => document["note"] = "".into(),
        }
        Ok(document)
    }
}

pub(crate) struct Bumps(pub(crate) Arc<Probe>);

type Decided = Result<Total, HandlerError<Objection>>;

impl Bumps {
    /// It stages first and misbehaves afterwards, so that a failure has something to leave behind.
    async fn add<const IN_TABLE: bool>(&self, counter: &mut Repository<Counter<IN_TABLE>>, command: Bump) -> Decided {
        let total = counter.get().map_or(0, |counter| counter.total) + command.amount;
        let total = if command.note == "remove" { 0 } else { total };
        if command.note == "twice" {
            counter.record(Bumped { total: -1 });
        }
        match &*command.note {
            "remove" => counter.remove(),
            _ => counter.save(Counter { total, note: command.note }),
        }
        counter.record(Bumped { total });
        self.0.behave(command.behaviour).await?;
        Ok(Total { total: if command.behaviour == Behaviour::UnsafeResult { i64::MAX } else { total } })
    }
}

impl BumpHandler for Bumps {
    type Aggregate = Counter<false>;

    async fn bump(&self, _: &CommandContext, counter: &mut Repository<Counter<false>>, command: Bump) -> Decided {
        self.add(counter, command).await
    }
}

impl BumpRowHandler for Bumps {
    type Aggregate = Counter<true>;

    async fn bump_row(&self, _: &CommandContext, counter: &mut Repository<Counter<true>>, command: BumpRow) -> Decided {
        self.add(counter, command.bump).await
    }
}

pub(crate) struct Views<const IN_TABLE: bool>;

impl<const IN_TABLE: bool> TotalsView for Views<IN_TABLE> {
    type Aggregate = Counter<IN_TABLE>;

    fn totals(&self, _: &str, counter: Versioned<Self::Aggregate>) -> Option<Standing> {
        (counter.state.total != 0).then_some(Standing { total: counter.state.total })
    }
}

impl NotesView for Views<false> {
    type Aggregate = Counter<false>;

    fn notes(&self, _: &str, counter: Versioned<Self::Aggregate>) -> Option<Remark> {
        Some(Remark { note: counter.state.note })
    }
}

/// A counter's note tells its save how to misbehave.
pub(crate) struct CounterTable;

/// The advisory lock that a save with the note `wait` waits for.
pub const GATE: i64 = 7;

impl Table for CounterTable {
    type Aggregate = Counter<true>;
    type Rejection = Objection;

    async fn load(&self, database: &mut PgConnection, ids: &[&str]) -> sqlx::Result<Vec<(String, Counter<true>)>> {
        let rows: Vec<(String, i64, String)> =
            sqlx::query_as("SELECT id, total, note FROM counters WHERE id = ANY ($1)")
                .bind(ids)
                .fetch_all(database)
                .await?;
        Ok(rows.into_iter().map(|(id, total, note)| (id, Counter { total, note })).collect())
    }

    async fn save(
        &self,
        transaction: &mut PgConnection,
        writes: &[Write<'_, Counter<true>>],
    ) -> Result<(), SaveError<Objection>> {
        let saved: Vec<_> = writes.iter().filter_map(|write| Some((write.id, write.state?))).collect();
        let upsert = "INSERT INTO counters SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[])
            ON CONFLICT (id) DO UPDATE SET total = excluded.total, note = excluded.note";
        sqlx::query(upsert)
            .bind(Vec::from_iter(saved.iter().map(|(id, _)| *id)))
            .bind(Vec::from_iter(saved.iter().map(|(_, counter)| counter.total)))
            .bind(Vec::from_iter(saved.iter().map(|(_, counter)| counter.note.as_str())))
            .execute(&mut *transaction)
            .await?;
        for write in writes {
            let statement = match write.state.map(|counter| counter.note.as_str()) {
                None => sqlx::query("DELETE FROM counters WHERE id = $1").bind(write.id),
                Some("wait") => sqlx::query("SELECT pg_advisory_xact_lock($1)").bind(GATE),
                Some("read") => sqlx::query("SELECT note FROM counters WHERE id = $1").bind(write.id),
                Some("disconnect") => sqlx::query("SELECT pg_terminate_backend(pg_backend_pid())"),
                Some("swallow") => {
                    sqlx::query("SELECT 1 / 0").execute(&mut *transaction).await.unwrap_err();
                    continue;
                }
                Some("refuse") => return Err(SaveError::Rejected(Objection::AskedFor)),
                Some("panic") => panic!("in a save"),
                Some(_) => continue,
            };
            statement.execute(&mut *transaction).await?;
        }
        Ok(())
    }
}
