//! A failure whose cause lies outside a message makes that message wait, and uses none of its attempts.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use symbolon_admin::dev::Postgres;
use symbolon_admin::management::URL_VARIABLE;
use symbolon_runtime::Service;
use symbolon_tests::listener::{self, Witness};
use symbolon_tests::real::{Real, repository, required};
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{PEER, TESTBED, eventually, soon};
use symbolon_wire::Manifest;
use testbed_model::TestbedCommands;
use testbed_model::v1::Behaviour::Plain;
use testbed_model::v1::{Bump, BumpRow};

use crate::conformance::World;
use crate::outages::{private_broker, proxied};
use crate::support::*;

fn row() -> BumpRow {
    BumpRow { bump: bump(1, Plain) }
}

/// With no retries, the first attempt that is used would show as a dead letter.
async fn owner_without_retries(real: &Real) -> Service {
    real.start(testbed::service_of(Manifest { retry_seconds: &[], ..TESTBED }, &Probe::new())).await
}

async fn is_not_ready_for(service: &Service, reason: &str) {
    let readiness = async || http(service.health_addr().unwrap(), "/readyz").await.unwrap();
    eventually(reason, async || matches!(readiness().await, (503, text) if text.contains(reason))).await;
}

#[tokio::test]
async fn commands_wait_for_missing_grants_tables_columns_and_functions() {
    let real = Real::testbed().await;
    let owner = owner_without_retries(&real).await;
    let (_caller, client) = real.caller(PEER).await;
    let role = real.deployment.principal("testbed");
    let breakages = [
        (
            format!("REVOKE INSERT ON symbolon.outcomes FROM {role}"),
            format!("GRANT INSERT ON symbolon.outcomes TO {role}"),
            "42501",
        ),
        ("ALTER TABLE counters RENAME TO away".into(), "ALTER TABLE away RENAME TO counters".into(), "42P01"),
        ("ALTER TABLE counters RENAME note TO away".into(), "ALTER TABLE counters RENAME away TO note".into(), "42703"),
        (
            "ALTER FUNCTION symbolon.load_aggregates RENAME TO away".into(),
            "ALTER FUNCTION symbolon.away RENAME TO load_aggregates".into(),
            "42883",
        ),
        (
            "ALTER TABLE counters ALTER total TYPE int".into(),
            "ALTER TABLE counters ALTER total TYPE bigint".into(),
            "mismatched",
        ),
    ];
    for (version, (breakage, remedy, reason)) in (1..).zip(breakages) {
        real.execute(&breakage).await;
        let commands = join_all((0..10).map(|n| client.bump_row(call().once().to(n.to_string()), row())));
        let mending = async {
            is_not_ready_for(&owner, reason).await;
            real.execute(&remedy).await;
        };
        let (answers, ()) = tokio::join!(commands, mending);
        assert!(
            answers.iter().all(|answer| answer.as_ref().is_ok_and(|it| it.version == version)),
            "{reason}: {answers:?}"
        );
        soon("readiness", owner.ready()).await;
    }
}

#[tokio::test]
async fn a_column_that_changes_its_type_under_a_running_replica_fails_nothing() {
    let real = Real::testbed().await;
    let _owner = owner_without_retries(&real).await;
    let (_caller, client) = real.caller(PEER).await;
    // A prepared statement whose result has changed fails only within a transaction, as that of a save.
    let reading = || BumpRow { bump: Bump { note: "read".into(), ..bump(1, Plain) } };
    for change in ["SELECT", "ALTER TABLE counters ALTER note TYPE varchar(255)"] {
        real.execute(change).await;
        let answers =
            join_all((0..100).map(|n| client.bump_row(call().once().to((n % 20).to_string()), reading()))).await;
        assert!(answers.iter().all(Result::is_ok), "{answers:?}");
    }
}

/// The next `count` commits fail with this code.
async fn fail_commits(real: &Real, code: &str, count: u32) {
    real.execute(&format!(
        "DROP SEQUENCE IF EXISTS tries; CREATE SEQUENCE tries;
         CREATE OR REPLACE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN IF nextval(''tries'') <= {count} THEN RAISE SQLSTATE ''{code}''; END IF; RETURN NULL; END';
         DROP TRIGGER IF EXISTS fail ON symbolon.outcomes;
         CREATE TRIGGER fail AFTER INSERT ON symbolon.outcomes EXECUTE FUNCTION fail()"
    ))
    .await;
}

#[tokio::test]
async fn each_class_of_sqlstate_has_its_fate() {
    let real = Real::testbed().await;
    let owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    let attempts_used = || ["retried", "dead"].map(|outcome| metric(&owner.metrics(), "messages_total", outcome));
    // Those of a pooler, of a missing table, of a server that is starting, and of one that is out of resources.
    for code in ["26000", "42P05", "42P01", "08P01", "57P03", "53300", "53200"] {
        fail_commits(&real, code, 4).await;
        assert!(client.bump(call().once().to("c"), bump(1, Plain)).await.is_ok(), "{code}");
        assert_eq!(attempts_used(), [0.0, 0.0], "{code}");
    }
    // Those that are not known, or that a caller's text can cause, are tried again.
    for (retried, code) in (1..).zip(["XX000", "54000", "ZZ123", "42601", "0A000"]) {
        fail_commits(&real, code, 1).await;
        assert!(client.bump(call().once().to("c"), bump(1, Plain)).await.is_ok(), "{code}");
        assert_eq!(attempts_used(), [f64::from(retried), 0.0], "{code}");
    }
    fail_commits(&real, "23514", 1).await;
    assert!(client.bump(call().once().to("c"), bump(1, Plain)).await.is_err());
    assert!(format!("{:?}", take(&real, "testbed.commands.dead").await.properties).contains("x-symbolon-error"));
}

#[tokio::test]
async fn events_wait_for_a_read_models_missing_grants() {
    let real = Real::with_listener().await;
    let role = real.deployment.principal("testbed_listener");
    real.execute_in("testbed_listener", &format!("REVOKE ALL ON tallies FROM {role}")).await;
    let service = real.start(listener::service(&Witness::default(), &Witness::default())).await;
    let mut world = World::Real(Box::new(real));
    publish(&*world.broker(&TESTBED), RawEvent::bumped(1, 1, now()).sealed()).await;
    is_not_ready_for(&service, "permission denied for table tallies").await;
    let World::Real(real) = &mut world else { unreachable!() };
    real.migrate().await;
    counts(&service, "subscriptions_total", "OK", 3).await;
    assert_eq!(metric(&service.metrics(), "subscriptions_total", ""), 3.0);
}

#[tokio::test]
async fn an_outage_longer_than_eleven_consumer_timeouts_dead_letters_nothing() {
    let (broker, real) = private_broker().await;
    let timeouts =
        "application:set_env(rabbit, consumer_timeout, 800), application:set_env(rabbit, channel_tick_interval, 100).";
    broker.control(&["eval", timeouts]).await.unwrap();
    let service = testbed::service(&Probe::new()).limits(|limits| limits.handler_timeout = Duration::from_secs(2));
    let owner = real.start(service).await;
    let (_caller, client) = real.caller(PEER).await;
    real.execute(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
         CREATE TRIGGER no_room AFTER INSERT ON symbolon.outcomes EXECUTE FUNCTION no_room()",
    )
    .await;
    let outage = async {
        // The outage's length is what is tested.
        tokio::time::sleep(Duration::from_secs(30)).await;
        assert!(metric(&owner.metrics(), "consumers_lost_total", "") > 0.0, "the broker took no delivery back");
        assert_eq!(real.depth("testbed.commands.dead").await, 0);
        real.execute("DROP TRIGGER no_room ON symbolon.outcomes").await;
    };
    assert_eq!(tokio::join!(client.bump(call().once().to("c"), bump(1, Plain)), outage).0.unwrap().version, 1);
}

#[tokio::test]
async fn a_delivery_is_not_held_through_an_outage_for_longer_than_a_handler_may_run() {
    let real = Real::testbed().await;
    let service = testbed::service_of(Manifest { retry_seconds: &[], ..TESTBED }, &Probe::new());
    let owner = real.start(service.limits(|limits| limits.handler_timeout = Duration::from_millis(200))).await;
    let (_caller, client) = real.caller(PEER).await;
    real.execute("ALTER TABLE counters RENAME TO away").await;
    let outage = async {
        let renewals = async || metric(&owner.metrics(), "messages_total", "delayed") > 12.0;
        eventually("more deliveries than the broker allows one message", renewals).await;
        real.execute("ALTER TABLE away RENAME TO counters").await;
    };
    assert_eq!(tokio::join!(client.bump_row(call().once().to("c"), row()), outage).0.unwrap().version, 1);
}

#[tokio::test]
async fn a_full_queue_goes_on_after_an_outage() {
    let real = Real::testbed().await;
    let peer = symbolon_runtime::adaptors::Amqp::new(PEER.context, &real.settings(&PEER)).unwrap();
    join_all((0..10).map(|_| publish(&peer, Raw::bump("", now(), bump(1, Plain)).sealed()))).await;
    let full = json!({"pattern": "commands$", "definition": {"max-length": 2, "overflow": "reject-publish"}});
    real.api.put(&["policies", &real.deployment.name, "full"], full).await.unwrap();
    real.execute("ALTER FUNCTION symbolon.load_aggregates RENAME TO away").await;
    let service = testbed::service_of(Manifest { retry_seconds: &[], ..TESTBED }, &Probe::new()).limits(|limits| {
        limits.concurrency = 1;
        limits.handler_timeout = Duration::from_millis(200);
    });
    let _owner = real.start(service).await;

    let waits_in_outbox = async || real.count("symbolon.outbox WHERE routing_key = 'testbed.commands'").await > 0;
    eventually("a copy that the queue has refused", waits_in_outbox).await;
    real.execute("ALTER FUNCTION symbolon.away RENAME TO load_aggregates").await;
    eventually("every command", async || real.count("symbolon.outcomes").await == 10).await;
}

#[tokio::test]
async fn answered_commands_survive_a_crash_though_the_default_is_not_to_wait_for_the_disk() {
    let mut database = Postgres::start(None).await.unwrap();
    let real = Real::on(&repository().join("tests/owners"), &required(URL_VARIABLE), &database.admin_url).await;
    for statement in ["ALTER SYSTEM SET synchronous_commit = off", "ALTER SYSTEM SET wal_writer_delay = '10s'"] {
        real.execute(statement).await;
    }
    database.restart(false).await.unwrap();
    let owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    let subscriber = real.start(listener::service(&Witness::default(), &Witness::default())).await;
    for _ in 0..5 {
        client.bump(call().to("c"), bump(1, Plain)).await.unwrap();
        client.bump_row(call().to("c"), row()).await.unwrap();
    }
    counts(&subscriber, "subscriptions_total", "OK", 30).await;
    drop((owner, subscriber));
    database.restart(true).await.unwrap();
    assert_eq!(real.count("symbolon.outcomes").await, 10);
    assert_eq!(real.number("testbed_listener", "SELECT count(*) FROM symbolon.receipts").await, 30);
}

#[tokio::test]
async fn a_stronger_synchronous_commit_is_kept() {
    let real = Real::testbed().await;
    real.execute(&format!(
        "ALTER DATABASE {} SET synchronous_commit = remote_apply; CREATE TABLE seen (setting text);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO seen VALUES (current_setting(''synchronous_commit'')); RETURN NULL; END';
         CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON symbolon.outcomes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()",
        real.deployment.principal("testbed")
    ))
    .await;
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    client.bump(call().to("c"), bump(1, Plain)).await.unwrap();
    assert_eq!(real.count("seen WHERE setting = 'remote_apply'").await, 1);
}

#[tokio::test]
async fn a_reached_connection_limit_is_waited_for() {
    let real = Real::testbed().await;
    let user = real.deployment.principal("testbed");
    for limit in [["vhost-limits", &real.deployment.name, "max-connections"], ["user-limits", &user, "max-connections"]]
    {
        real.api.put(&limit, json!({"value": 0})).await.unwrap();
        let owner = testbed::service(&Probe::new()).start(real.settings(&TESTBED)).await.unwrap();
        is_not_ready_for(&owner, "connection limit").await;
        real.api.delete(&limit).await.unwrap();
        soon("readiness", owner.ready()).await;
    }
}

#[tokio::test]
async fn a_service_whose_messages_the_broker_would_refuse_takes_no_work() {
    let (broker, mut real) = private_broker().await;
    let limit =
        "application:set_env(rabbit, max_message_size, 1000000), persistent_term:put(max_message_size, 1000000).";
    broker.control(&["eval", limit]).await.unwrap();
    let error = testbed::service(&Probe::new()).start(real.settings(&TESTBED)).await.err().unwrap();
    assert!(error.to_string().contains("lower `message_bytes`"), "{error}");
    real.start(testbed::service(&Probe::new()).limits(|limits| limits.message_bytes = 1_000_000)).await;

    // The same is found out later, if the broker is away at the start.
    let proxy = proxied(&mut real, "TESTBED_BROKER_URL").await;
    proxy.set_down(true);
    let owner = testbed::service(&Probe::new()).start(real.settings(&TESTBED)).await.unwrap();
    proxy.set_down(false);
    is_not_ready_for(&owner, "lower `message_bytes`").await;
}

#[tokio::test]
async fn a_message_waits_longer_each_time_for_a_newer_replica_and_uses_no_attempt() {
    let world = World::memory();
    let World::Memory(system) = &world else { unreachable!() };
    let store_with_schema = |schema| {
        system.given_document::<symbolon_tests::counters::Counter<false>>(
            "testbed",
            "c",
            schema,
            r#"{"total": 1, "note": ""}"#,
        )
    };
    store_with_schema(4);
    let owner = world.start(testbed::service_of(Manifest { retry_seconds: &[], ..TESTBED }, &Probe::new())).await;
    publish(&*world.broker(&PEER), Raw::bump("", world.now(), bump(1, Plain)).sealed()).await;
    system.advance(std::time::Duration::from_secs(175)).await;
    // Each second up to 31, after 33, 37 and 45, and then every 16.
    assert_eq!(metric(&owner.metrics(), "messages_total", "delayed"), 43.0);

    store_with_schema(3);
    system.advance(std::time::Duration::from_secs(17)).await;
    assert_eq!((system.stored("testbed").successes, system.dead_letters()), (1, 0));
}
