//! Own tables that are written one row at a time, and sums of increments.

use std::ops::Add;

use futures_util::future::join_all;
use sqlx::PgConnection;
use symbolon_core::{Aggregate, CommandContext, EventContext, Fault, HandlerError, Increment, Projection, Repository};
use symbolon_runtime::postgres::{RowReadModel, RowTable, SaveError, Update, Write};
use symbolon_runtime::{Builder, Service};
use symbolon_testkit::{Disturbance, System};
use symbolon_tests::listener::{self, Witness};
use symbolon_tests::real::repository;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{LISTENER, PEER, TESTBED, eventually};
use symbolon_wire::{Caller, Kind, Manifest, Owner};
use testbed_messaging::Client;
use testbed_messaging::kinds::BUMP;
use testbed_model::v1::{Behaviour, Bump, Bumped, Objection, Total};
use testbed_model::{BumpHandler, BumpedHandler, TestbedCommands};

use crate::conformance::{World, on_both};
use crate::support::*;

on_both! {
    with_listener;
    a_reader_sees_each_increment_once,
    a_row_table_keeps_each_aggregate,
}

#[derive(Clone, Debug, PartialEq)]
struct Count(i64);

impl Aggregate for Count {
    const NAME: &'static str = "count";
}

impl Add for Count {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

struct Tallies;

impl BumpedHandler for Tallies {
    type Output = Increment<Count>;

    async fn bumped(&self, _: &EventContext, _: Bumped) -> Result<Self::Output, Fault> {
        Ok(Increment(Count(1)))
    }
}

impl RowReadModel for Tallies {
    type State = Count;

    async fn load_one(&self, database: &mut PgConnection, _: &str, id: &str) -> sqlx::Result<Option<Count>> {
        Ok(sqlx::query_scalar("SELECT count FROM tallies WHERE id = $1")
            .bind(id)
            .fetch_optional(database)
            .await?
            .map(Count))
    }

    async fn apply_one(&self, transaction: &mut PgConnection, update: &Update<'_, Count>) -> sqlx::Result<()> {
        let Projection::Add(Count(more)) = update.change else { panic!("only increments are given") };
        let add = "INSERT INTO tallies VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET count = tallies.count + $2";
        sqlx::query(add).bind(update.id).bind(more).execute(transaction).await.map(drop)
    }
}

fn counting() -> Builder {
    Service::builder(LISTENER)
        .register(testbed_messaging::bumped("count", Tallies).kept_in(Tallies))
        .register(testbed_messaging::noted("witness", Witness::default()))
}

async fn a_reader_sees_each_increment_once(world: &World) {
    let service = counting();
    let reader = service.projected(Tallies);
    let service = world.start(service).await;
    let owner = world.broker(&TESTBED);
    let events = [3, 1, 2].map(|revision| RawEvent::bumped(revision, 1, world.now()).sealed());
    for event in events.iter().chain(&events) {
        publish(&*owner, event.clone()).await;
    }
    counts(&service, "subscriptions_total", "", 6).await;
    assert_eq!(reader.get("c").await.unwrap().unwrap().state, Count(3));
    assert_eq!(reader.get("another").await.unwrap(), None);
}

#[tokio::test]
async fn the_test_kit_says_so_where_only_sql_could_add() {
    let world = World::memory();
    let service = listener::service(&Witness::default(), &Witness::default());
    let reader = service.projected(listener::Tally);
    let _service = world.start(service).await;
    publish(&*world.broker(&TESTBED), RawEvent::bumped(1, 1, world.now()).sealed()).await;
    eventually("the fault", async || {
        reader.get("c").await.is_err_and(|fault| fault.to_string().contains("`Increment`"))
    })
    .await;
}

#[tokio::test]
async fn one_test_can_loop_over_seeds() {
    for seed in 0..3 {
        let mut system = System::of(repository().join("tests/owners"));
        let service = counting();
        let reader = service.projected(Tallies);
        system.start(service).await;
        system.start(testbed::service(&Probe::new())).await;
        let client = Client::new(system.caller(PEER).await);
        system.disturb(Disturbance { fail: 0.0, ..Disturbance::seeded(seed) });
        for version in 1..=5 {
            assert_eq!(client.bump(call().to("c"), bump(1, Behaviour::Plain)).await.unwrap().version, version);
        }
        system.advance(std::time::Duration::from_secs(60)).await;
        assert_eq!(reader.get("c").await.unwrap().unwrap().state, Count(5), "seed {seed}");
    }
}

struct Counts;

impl RowTable for Counts {
    type Aggregate = Count;
    type Rejection = Objection;

    async fn load_one(&self, database: &mut PgConnection, id: &str) -> sqlx::Result<Option<Count>> {
        Ok(sqlx::query_scalar("SELECT count FROM counts WHERE id = $1")
            .bind(id)
            .fetch_optional(database)
            .await?
            .map(Count))
    }

    async fn save_one(
        &self,
        transaction: &mut PgConnection,
        write: &Write<'_, Count>,
    ) -> Result<(), SaveError<Objection>> {
        let upsert = "INSERT INTO counts VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET count = $2";
        sqlx::query(upsert).bind(write.id).bind(write.state.unwrap().0).execute(transaction).await?;
        Ok(())
    }
}

impl BumpHandler for Counts {
    type Aggregate = Count;

    async fn bump(
        &self,
        _: &CommandContext,
        count: &mut Repository<Count>,
        command: Bump,
    ) -> Result<Total, HandlerError<Objection>> {
        let total = count.get().map_or(0, |count| count.0) + command.amount;
        count.save(Count(total));
        Ok(Total { total })
    }
}

async fn a_row_table_keeps_each_aggregate(world: &World) {
    static KINDS: [&Kind; 1] = [&BUMP.kind];
    static OWNER: Owner = Owner { name: "testbed", kinds: &KINDS, streams: &[] };
    static CALLERS: [Caller; 1] = [Caller { context: "testbed_peer", allow_actor: false, kinds: &KINDS }];
    if let World::Real(real) = world {
        real.execute("CREATE TABLE counts (id text PRIMARY KEY, count bigint NOT NULL); GRANT ALL ON counts TO PUBLIC")
            .await;
    }
    let manifest = Manifest { owner: Some(&OWNER), callers: &CALLERS, scopes: &[], ..TESTBED };
    let _owner = world.start(Service::builder(manifest).register(testbed_messaging::bump(Counts, Counts))).await;
    let (_caller, client) = world.caller(PEER).await;
    for round in 1..=2 {
        let answers =
            join_all((1..=10).map(|n| client.bump(call().to(n.to_string()), bump(n, Behaviour::Plain)))).await;
        let totals = answers.into_iter().map(|answer| answer.unwrap().response.total);
        assert_eq!(Vec::from_iter(totals), Vec::from_iter((1..=10).map(|n| n * round)));
    }
}
