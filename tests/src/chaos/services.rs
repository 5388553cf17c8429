//! The testbed's contracts, with handlers that leave a trace of each thing that they do.
//!
//! Each command has a tag of its own. No table has a constraint that would hide a repeat.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use symbolon_core::{
    Aggregate, CommandContext, Document, Duration, Effect, EventContext, Fault, HandlerError, Projection, Reaction,
    Repository, Uuid,
};
use symbolon_runtime::postgres::{ReadModel, SaveError, Table, Update, Write};
use symbolon_runtime::{Builder, Documents, Service};
use symbolon_wire::{Caller, Kind, Manifest, Owner};
use testbed_messaging::kinds::{BUMP, BUMPED, NOTED};
use testbed_messaging::{bump, bump_row, bumped, noted};
use testbed_model::v1::*;
use testbed_model::{BumpHandler, BumpRowHandler, BumpedHandler, NotedHandler};

use crate::listener::CopyTotal;
use crate::{LISTENER, TESTBED};

pub(super) const OWNERS_TABLE: &str =
    "CREATE TABLE journals (id text PRIMARY KEY, tags jsonb NOT NULL); GRANT ALL ON journals TO PUBLIC";
pub(super) const LISTENERS_TABLE: &str = "CREATE TABLE sightings (tag bigint); GRANT ALL ON sightings TO PUBLIC";

/// Whether a command also leads to an effect, and to a second command with its tag negated.
pub(super) fn has_sequel(tag: i64) -> bool {
    tag > 0 && tag % 8 == 0
}

/// The tags of the commands that changed it, in order.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Journal<const IN_TABLE: bool>(pub(super) Vec<i64>);

impl<const IN_TABLE: bool> Aggregate for Journal<IN_TABLE> {
    const NAME: &'static str = if IN_TABLE { "row" } else { "counter" };
}

impl Document for Journal<false> {}

/// So that some messages are retried too.
fn now_and_then_fail() -> Result<(), Fault> {
    if fastrand::u16(..1000) == 0 { Err(Fault::passing("by chance")) } else { Ok(()) }
}

type Decided = Result<Total, HandlerError<Objection>>;

fn append<const IN_TABLE: bool>(journal: &mut Repository<Journal<IN_TABLE>>, command: &Bump) -> Decided {
    let mut tags = journal.get().map(|journal| journal.0.clone()).unwrap_or_default();
    let tag = command.amount;
    tags.push(tag);
    journal.save(Journal(tags));
    journal.record(Bumped { total: tag });
    if has_sequel(tag) {
        journal.record(Noted { text: tag.to_string(), ..Default::default() });
    }
    now_and_then_fail()?;
    if command.behaviour == Behaviour::Reject { Err(Objection::AskedFor.into()) } else { Ok(Total { total: tag }) }
}

struct Journals;

impl BumpHandler for Journals {
    type Aggregate = Journal<false>;

    async fn bump(&self, _: &CommandContext, journal: &mut Repository<Journal<false>>, command: Bump) -> Decided {
        append(journal, &command)
    }
}

impl BumpRowHandler for Journals {
    type Aggregate = Journal<true>;

    async fn bump_row(&self, _: &CommandContext, journal: &mut Repository<Journal<true>>, command: BumpRow) -> Decided {
        append(journal, &command.bump)
    }
}

impl Table for Journals {
    type Aggregate = Journal<true>;
    type Rejection = Objection;

    async fn load(&self, database: &mut PgConnection, ids: &[&str]) -> sqlx::Result<Vec<(String, Journal<true>)>> {
        let select = sqlx::query_as("SELECT id, tags FROM journals WHERE id = ANY ($1)").bind(ids);
        Ok(select.fetch_all(database).await?.into_iter().map(|(id, sqlx::types::Json(tags))| (id, tags)).collect())
    }

    async fn save(
        &self,
        transaction: &mut PgConnection,
        writes: &[Write<'_, Journal<true>>],
    ) -> Result<(), SaveError<Objection>> {
        let upsert = "INSERT INTO journals SELECT * FROM unnest($1::text[], $2::jsonb[]) ON CONFLICT (id) DO UPDATE SET tags = excluded.tags";
        sqlx::query(upsert)
            .bind(Vec::from_iter(writes.iter().map(|write| write.id)))
            .bind(Vec::from_iter(writes.iter().map(|write| sqlx::types::Json(write.state))))
            .execute(transaction)
            .await?;
        Ok(())
    }
}

/// An earlier build does not know the command `bump_row` yet.
pub fn owner(is_earlier: bool) -> Builder {
    static EARLIER: [&Kind; 3] = [&BUMP.kind, &BUMPED.kind, &NOTED.kind];
    static NEWER: [&Kind; 4] = [&BUMP.kind, &BUMPED.kind, &NOTED.kind, &testbed_messaging::kinds::BUMP_ROW.kind];
    static OWNERS: [Owner; 2] = [
        Owner { name: "testbed", kinds: &NEWER, streams: &[] },
        Owner { name: "testbed", kinds: &EARLIER, streams: &[] },
    ];
    let owner = &OWNERS[usize::from(is_earlier)];
    let known = |caller: &Caller| {
        let kinds = Vec::from_iter(caller.kinds.iter().copied().filter(|kind| owner.kinds.contains(kind)));
        Caller { kinds: kinds.leak(), ..*caller }
    };
    let callers = Vec::from_iter(TESTBED.callers.iter().map(known)).leak();
    let service = Service::builder(Manifest { owner: Some(owner), callers, scopes: &[], ..TESTBED });
    let service = service.register(bump(Journals, Documents));
    if is_earlier { service } else { service.register(bump_row(Journals, Journals)) }
}

#[derive(Clone)]
pub(super) struct Sighting(pub(super) i64);

impl Aggregate for Sighting {
    const NAME: &'static str = "sighting";
}

struct Sightings;

impl BumpedHandler for Sightings {
    type Output = Projection<Sighting>;

    async fn bumped(&self, _: &EventContext, event: Bumped) -> Result<Self::Output, Fault> {
        now_and_then_fail().map(|()| Projection::Add(Sighting(event.total)))
    }
}

impl ReadModel for Sightings {
    type State = Sighting;

    async fn load(&self, _: &mut PgConnection, _: &str, _: &[&str]) -> sqlx::Result<Vec<(String, Sighting)>> {
        Ok(Vec::new())
    }

    async fn apply(&self, transaction: &mut PgConnection, updates: &[Update<'_, Sighting>]) -> sqlx::Result<()> {
        let tag =
            |update: &Update<'_, Sighting>| if let Projection::Add(seen) = update.change { Some(seen.0) } else { None };
        let insert = sqlx::query("INSERT INTO sightings SELECT unnest($1::bigint[])");
        insert.bind(Vec::from_iter(updates.iter().map(tag))).execute(transaction).await.map(drop)
    }
}

/// Sends the second command: at once, or as a timer.
struct Sequel;

impl NotedHandler for Sequel {
    type Output = Reaction;

    async fn noted(&self, cx: &EventContext, event: Noted) -> Result<Reaction, Fault> {
        let tag: i64 = event.text.parse().unwrap();
        let none = Reaction::new();
        let id = format!("sequel-{}", tag / 256);
        let command = Bump { amount: -tag, ..Default::default() };
        Ok(if tag % 16 == 0 {
            none.send_at(cx.now + Duration::seconds(2), id, command)
        } else {
            none.send(id, command)
        })
    }
}

/// The world outside, which is told a tag and an idempotency key.
pub type Outside = Arc<dyn Fn(i64, Uuid) + Send + Sync>;

struct Tell(Outside);

impl NotedHandler for Tell {
    type Output = Effect;

    async fn noted(&self, cx: &EventContext, event: Noted) -> Result<Effect, Fault> {
        self.0(event.text.parse().unwrap(), cx.idempotency_key);
        Ok(Effect::default())
    }
}

pub fn listener(outside: Outside) -> Builder {
    Service::builder(LISTENER)
        .register(bumped("sightings", Sightings).kept_in(Sightings))
        .register(bumped("latest", CopyTotal::<false>).kept_in(Documents))
        .register(noted("sequel", Sequel))
        .register(noted("tell", Tell(outside)))
}
