//! The relay, on real servers.

use std::time::Duration;

use futures_util::future::join_all;
use sqlx::{AssertSqlSafe, Connection};
use symbolon_engine::ports::{FailedAttempt, Outbox, PublishAttempt, RowLease};
use symbolon_runtime::Service;
use symbolon_runtime::adaptors::Postgres;
use symbolon_tests::real::{Real, staging};
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{PEER, eventually, soon};
use symbolon_wire::metadata::wire_time;
use testbed_model::TestbedCommands;
use testbed_model::v1::Behaviour::*;

use crate::admin::admin;
use crate::conformance::{ByHand, World};
use crate::outages::private_broker;
use crate::support::*;

const EVENTS: &str = "testbed_listener.events.testbed";
const ROUTABLE: &str = "'testbed.event.bumped'";
const UNROUTABLE: &str = "'testbed.event.noted'";

async fn with_an_unroutable_event() -> Real {
    let real = Real::testbed().await;
    let channel = real.channel("inspector").await;
    channel
        .queue_unbind(EVENTS.into(), "testbed.out".into(), "testbed.event.noted".into(), Default::default())
        .await
        .unwrap();
    real
}

async fn relay(real: &Real) -> Service {
    real.start(testbed::service(&Probe::new())).await
}

async fn rows_become(real: &Real, count: i64, condition: &str) {
    eventually(condition, async || real.count(&format!("symbolon.pending WHERE {condition}")).await == count).await;
}

#[tokio::test]
async fn scenario_1_a_row_that_commits_late_is_published() {
    let real = Real::testbed().await;
    let _relay = relay(&real).await;
    let mut slow = real.database("testbed").await;
    let mut first = slow.begin().await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(staging(1, ROUTABLE))).execute(&mut *first).await.unwrap();
    real.execute(&staging(1, ROUTABLE)).await;
    take(&real, EVENTS).await;
    first.commit().await.unwrap();
    take(&real, EVENTS).await;
}

#[tokio::test]
async fn scenario_2_exactly_the_unroutable_rows_stay_until_they_have_a_route() {
    let mut real = with_an_unroutable_event().await;
    real.execute(&staging(1000, &format!("CASE WHEN n % 5 = 0 THEN {UNROUTABLE} ELSE {ROUTABLE} END"))).await;
    let relay = relay(&real).await;
    rows_become(&real, 0, "last_error IS NULL").await;
    assert_eq!(real.count(&format!("symbolon.pending WHERE routing_key = {UNROUTABLE}")).await, 200);
    assert_eq!(real.count("symbolon.pending").await, 200);
    assert_eq!((real.depth(EVENTS).await, metric(&relay.metrics(), "outbox_repeats_total", "")), (800, 0.0));
    eventually("the gauge", async || metric(&relay.metrics(), "outbox_pending", "") >= 200.0).await;

    let (_, status) = admin(&real, &["outbox", "status", "--context", "testbed"]).await;
    let words: Vec<&str> = status.lines().nth(1).unwrap().split_whitespace().collect();
    assert!(
        words[..3] == ["testbed", "testbed.event.noted", "200"] && status.contains("no queue is bound"),
        "{status}"
    );
    let (_, list) = admin(&real, &["outbox", "list", "--context", "testbed", "--json", "--limit", "3"]).await;
    let list: Vec<serde_json::Value> = serde_json::from_str(&list).unwrap();
    assert!(list.len() == 3 && list[0]["next_try_at"].is_string() && list[0].get("body").is_none());

    real.provision().await;
    real.until_published("testbed").await;
    assert_eq!(real.depth(EVENTS).await, 1000);
}

#[tokio::test]
async fn scenario_3_a_row_that_closes_the_channel_holds_up_no_other() {
    let real = Real::testbed().await;
    real.execute(&staging(
        12,
        &format!("CASE n WHEN 1 THEN 'forbidden' WHEN 2 THEN repeat('k', 300) ELSE {ROUTABLE} END"),
    ))
    .await;
    let _relay = relay(&real).await;
    rows_become(&real, 2, "true").await;
    rows_become(&real, 2, &format!("routing_key <> {ROUTABLE} AND last_error IS NOT NULL")).await;
    assert!(real.depth(EVENTS).await >= 10);
}

#[tokio::test]
async fn the_back_off_has_its_bounds_survives_a_restart_and_lets_fresh_rows_pass() {
    let real = with_an_unroutable_event().await;
    real.execute(&staging(300, UNROUTABLE)).await;
    real.execute(
        "UPDATE symbolon.outbox SET generation = (ARRAY[0, 1, 2, 5, 8, 9, 40, 1000000])[1 + (random() * 7)::int];
         CREATE TABLE waits (generation int, seconds float8);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN INSERT INTO waits VALUES (NEW.generation, extract(epoch FROM NEW.available_at - now())); RETURN NULL; END';
         CREATE TRIGGER failed AFTER UPDATE ON symbolon.outbox FOR EACH ROW WHEN (NOT NEW.in_doubt) EXECUTE FUNCTION note()",
    )
    .await;
    let first = relay(&real).await;
    rows_become(&real, 300, "last_error IS NOT NULL").await;
    first.stop().await;
    let longest = "least(2 ^ least(generation - 1, 20), 300)";
    assert_eq!(
        real.count(&format!("waits WHERE seconds NOT BETWEEN greatest(1, {longest} / 2) AND {longest}")).await,
        0
    );
    assert!(
        real.count("(SELECT DISTINCT round(seconds) FROM waits WHERE generation > 9) spread").await > 20,
        "no jitter"
    );

    real.execute("CREATE TABLE before AS SELECT * FROM symbolon.outbox WHERE generation > 8").await;
    let _second = relay(&real).await;
    let (_caller, client) = real.caller(PEER).await;
    real.execute(&staging(1, ROUTABLE)).await;
    client.bump(call().to("c"), bump(1, Plain)).await.unwrap();
    eventually("both fresh rows", async || real.depth(EVENTS).await == 2).await;
    assert_eq!(real.count("(SELECT * FROM before EXCEPT SELECT * FROM symbolon.outbox) changed").await, 0);
}

#[tokio::test]
async fn a_stale_lease_changes_nothing() {
    let real = Real::testbed().await;
    let store = Postgres::new(&real.variables["TESTBED_DATABASE_URL"], 2).unwrap();
    real.execute(&staging(1, ROUTABLE)).await;
    let stale = store.claim().await.unwrap().unwrap().remove(0);
    assert!(store.claim().await.unwrap().is_none(), "it is leased");
    real.execute("UPDATE symbolon.outbox SET available_at = now()").await;
    let fresh = store.claim().await.unwrap().unwrap().remove(0);
    assert_eq!(
        [(stale.lease.generation(), stale.in_doubt), (fresh.lease.generation(), fresh.in_doubt)],
        [(2, false), (3, true)]
    );

    let settle = |generation, failure| {
        store.record_attempt(PublishAttempt { id: stale.row.id, lease: RowLease::Claim { generation }, failure })
    };
    settle(2, None).await.unwrap();
    settle(2, Some(FailedAttempt { error: "late".into(), wait: Duration::from_secs(300), in_doubt: false }))
        .await
        .unwrap();
    assert_eq!(real.count("symbolon.pending WHERE last_error IS NULL").await, 1);
    settle(3, None).await.unwrap();
    assert_eq!(real.count("symbolon.pending").await, 0);
}

#[tokio::test]
async fn a_returned_reply_ends_at_its_expiry_and_the_next_is_delivered() {
    let world = World::real().await;
    let World::Real(real) = &world else { unreachable!() };
    let _owner = real.start(testbed::service(&Probe::new()).limits(|limits| limits.clock_skew = Duration::ZERO)).await;
    let mut peer = ByHand::new(&world, &PEER).await;
    let gone = |seconds| {
        Raw::bump(&new_address("testbed_peer"), now(), bump(1, Plain))
            .with(|raw| raw.metadata.deadline = Some(wire_time(now() + Duration::from_secs(seconds))))
    };
    peer.send(&gone(3)).await;
    peer.send(&gone(86_400)).await;
    rows_become(real, 2, "last_error IS NOT NULL").await;
    peer.ask(&Raw::bump(&peer.address, now(), bump(1, Plain))).await;
    rows_become(real, 1, "true").await;
    assert_eq!(
        real.count("symbolon.outbox WHERE available_at > expires_at OR expires_at > created_at + interval '300 s'")
            .await,
        0
    );
}

#[tokio::test]
async fn scenario_4_and_17_rows_outlast_a_dead_broker_and_a_blocked_one() {
    let (mut broker, real) = private_broker().await;
    let probe = Probe::new();
    let owner =
        real.start(testbed::service(&probe).limits(|limits| limits.drain_timeout = Duration::from_secs(1))).await;
    let (_caller, client) = real.caller(PEER).await;
    let (answers, ()) =
        tokio::join!(join_all((0..3).map(|n| client.bump(call().to(n.to_string()), bump(1, Wait)))), async {
            probe.waiting(3).await;
            broker.kill();
            probe.release(3);
            rows_become(&real, 3, &format!("routing_key = {ROUTABLE} AND last_error IS NOT NULL")).await;
            broker.boot().await.unwrap();
        });
    assert!(answers.iter().all(|answer| answer.as_ref().is_ok_and(|answer| answer.version == 1)), "{answers:?}");
    rows_become(&real, 0, &format!("routing_key = {ROUTABLE}")).await;
    assert_eq!((probe.runs(), real.depth(EVENTS).await), (3, 3));

    broker.control(&["set_vm_memory_high_watermark", "absolute", "1"]).await.unwrap();
    real.execute(&staging(5, UNROUTABLE)).await;
    rows_become(&real, 5, &format!("routing_key = {UNROUTABLE} AND generation > 1")).await;
    soon("the shutdown", owner.stop()).await;
    assert_eq!(real.count(&format!("symbolon.outbox WHERE routing_key = {UNROUTABLE}")).await, 5);
}
