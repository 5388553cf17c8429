//! What the history keeps, how it is found, and how it expires.

use std::time::Duration;

use serde_json::Value;
use symbolon_core::Actor;
use symbolon_engine::ports::Store;
use symbolon_runtime::adaptors::Postgres;
use symbolon_tests::real::{Real, history, staging};
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{GATEWAY, PEER, eventually};
use symbolon_wire::metadata::wire_time;
use testbed_model::TestbedCommands;
use testbed_model::v1::Behaviour::Plain;
use testbed_model::v1::Bump;

use crate::admin::admin;
use crate::commands::answer;
use crate::conformance::{ByHand, World};
use crate::support::*;

const EVENTS: &str = "testbed_listener.events.testbed";

#[tokio::test]
async fn an_event_is_sent_again_byte_for_byte() {
    let real = Real::testbed().await;
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    for correlation_id in ["", "caf\u{e9}\0"] {
        client.bump(call().correlated_with(correlation_id).to("\u{e9}"), bump(1, Plain)).await.unwrap();
        let first = take(&real, EVENTS).await;
        real.until_published("testbed").await;
        let id = first.properties.message_id().clone().unwrap();
        assert_eq!(admin(&real, &["outbox", "resend", "--context", "testbed", "--id", id.as_str()]).await.0, 0);
        let again = take(&real, EVENTS).await;
        assert_eq!((again.properties.message_id(), again.data), (&Some(id), first.data));
    }
}

#[tokio::test]
async fn a_command_and_its_events_are_found_by_aggregate_and_by_correlation_id() {
    let real = Real::testbed().await;
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(GATEWAY).await;
    client.bump(call().acting_as(Actor::new("ada")).correlated_with("click").to("a"), bump(1, Plain)).await.unwrap();
    client.bump(call().to("b"), bump(1, Plain)).await.unwrap();
    for rows in [
        "outcomes WHERE (stream, aggregate_id, actor_id, kind) = ('counter', 'a', 'ada', 'testbed.command.bump')",
        "outcomes WHERE correlation_id = 'click'",
        "messages WHERE (stream, aggregate_id) = ('counter', 'a')",
        "messages WHERE correlation_id = 'click'",
        // By default the correlation id is the request's, which leads to the aggregate.
        "outcomes o JOIN symbolon.messages m ON (m.aggregate_id, m.causation_id) = (o.aggregate_id, o.request_id)
         WHERE o.correlation_id IS NULL AND m.correlation_id IS NULL AND o.aggregate_id = 'b'",
    ] {
        assert_eq!(real.count(&format!("symbolon.{rows}")).await, 1, "{rows}");
    }
}

#[tokio::test]
async fn a_payload_is_stored_only_if_it_may_hold_unknown_fields() {
    let world = World::real().await;
    let World::Real(real) = &world else { unreachable!() };
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let mut peer = ByHand::new(&world, &PEER).await;
    let with_unknown_field = |raw: &mut Raw| raw.payload.extend(b"\x78\x01");
    let plain = Raw::bump(&peer.address, now(), bump(1, Plain));
    let newer = Raw::bump(&peer.address, now(), bump(1, Plain)).with(with_unknown_field);
    for (request, payloads) in [(&plain, 0), (&newer, 1)] {
        peer.ask(request).await;
        assert_eq!(real.count("symbolon.outcomes WHERE payload IS NOT NULL").await, payloads);
    }

    // As if the field had been known when the command was decided, and has left the contract since.
    real.execute(
        "UPDATE symbolon.outcomes SET payload = NULL, fingerprint = substring(fingerprint FOR 16) || substring(sha256(payload) FOR 16)
         WHERE payload IS NOT NULL",
    )
    .await;
    assert_eq!(answer(peer.ask(&newer.again()).await), Ok(Some(2)));
}

#[tokio::test]
async fn a_large_state_is_compressed_with_lz4() {
    let real = Real::testbed().await;
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    for total in [1, 2] {
        let large = Bump { note: "long ".repeat(20_000), ..bump(1, Plain) };
        assert_eq!(client.bump(call().to("c"), large).await.unwrap().response.total, total);
    }
    assert_eq!(real.count("symbolon.aggregates WHERE pg_column_compression(state) = 'lz4'").await, 1);
}

#[tokio::test]
async fn a_purge_does_not_read_again_what_it_has_deleted() {
    let real = Real::testbed().await;
    real.execute("ALTER TABLE symbolon.outcomes SET (autovacuum_enabled = false)").await;
    real.execute(&history(20_500, "2 days")).await;
    // While it is open, no index forgets a deleted row.
    let mut reader = real.database("testbed").await;
    sqlx::raw_sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM counters").execute(&mut reader).await.unwrap();

    let store = Postgres::new(&real.variables["TESTBED_DATABASE_URL"], 1).unwrap();
    let mut batches = 1;
    while store.purge(Duration::from_secs(3600)).await.unwrap() {
        batches += 1;
    }
    assert_eq!((batches, real.count("symbolon.outcomes").await, real.count("symbolon.messages").await), (21, 0, 0));
    // A connection reports its statistics when it closes.
    store.close().await;
    let statistic = async |query| real.number("testbed", query).await;
    let deleted = "SELECT n_tup_del FROM pg_stat_user_tables WHERE relname = 'outcomes'";
    eventually("the statistics", async || statistic(deleted).await == 20_500).await;
    let read = statistic("SELECT idx_tup_read FROM pg_stat_user_indexes WHERE indexrelname = 'outcomes_by_age'").await;
    assert!((15_000..60_000).contains(&read), "{read} entries were read");
}

#[tokio::test]
async fn a_message_outlasts_its_retention_while_it_is_pending() {
    let real = Real::testbed().await;
    real.execute(&(history(3, "2 days") + &staging(1, "'testbed.event.bumped'"))).await;
    real.execute(
        "INSERT INTO symbolon.unconfirmed (created_at, message_ids)
         SELECT created_at, ARRAY[id] FROM symbolon.messages ORDER BY created_at OFFSET 2 LIMIT 1;
         UPDATE symbolon.messages SET created_at = now() - interval '3 days' WHERE id IN (SELECT id FROM symbolon.outbox)",
    )
    .await;
    Postgres::new(&real.variables["TESTBED_DATABASE_URL"], 1).unwrap().purge(Duration::from_secs(3600)).await.unwrap();
    assert_eq!(real.count("symbolon.messages").await, 2);
    let _relay = real.start(testbed::service(&Probe::new())).await;
    eventually("both", async || real.depth(EVENTS).await == 2).await;
}

#[tokio::test]
async fn a_short_retention_allows_no_command_that_would_outlive_its_outcome() {
    let world = World::memory();
    let World::Memory(system) = &world else { unreachable!() };
    let minute = Duration::from_secs(60);
    let probe = Probe::new();
    let _owner = world.start(testbed::service(&probe).limits(|limits| limits.retention = minute)).await;
    let mut peer = ByHand::new(&world, &PEER).await;
    let ahead_by = |lead| {
        Raw::bump("", world.now(), bump(1, Plain))
            .with(|raw| raw.metadata.issued_at = Some(wire_time(world.now() + lead)))
    };
    let too_early = ahead_by(2 * minute).with(|raw| raw.message.reply_to.clone_from(&peer.address));
    assert_eq!(peer.refusal(&too_early).await.field, "metadata.issued_at");

    let request = ahead_by(minute);
    for _ in 0..20 {
        peer.send(&request).await;
        system.advance(minute / 4).await;
    }
    assert_eq!((probe.runs(), system.stored("testbed").successes), (1, 0));
}

#[tokio::test]
async fn outbox_status_says_what_is_stored() {
    let real = Real::testbed().await;
    real.execute(&(history(5000, "1 day") + "ANALYZE")).await;
    let (_, text) = admin(&real, &["outbox", "status", "--context", "testbed"]).await;
    let has_line = |what| text.lines().any(|line| line.split_whitespace().take(3).eq(["testbed", what, "5000"]));
    assert!(text.starts_with("Nothing is pending.") && has_line("outcomes") && has_line("messages"), "{text}");

    assert_eq!(admin(&real, &["outbox", "status", "--context", "testbed", "--json"]).await.1.trim(), "[]");
    let (_, json) = admin(&real, &["outbox", "status", "--context", "testbed", "--stored", "--json"]).await;
    let largest = &serde_json::from_str::<Value>(&json).unwrap()[0];
    let bytes = real.number("testbed", "SELECT pg_total_relation_size('symbolon.outcomes')").await;
    assert!(largest["stores"] == "outcomes" && largest["bytes"].as_i64().unwrap().abs_diff(bytes) < 100_000, "{json}");
}
