//! What only a real PostgreSQL can show about commands.

use futures_util::future::join_all;
use symbolon_core::{CallError, Code};
use symbolon_tests::counters::GATE;
use symbolon_tests::real::{Real, history};
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{PEER, eventually, soon};
use testbed_model::TestbedCommands;
use testbed_model::v1::Behaviour::*;
use testbed_model::v1::*;

use crate::conformance::refusal;
use crate::outages::proxied;
use crate::support::*;

const WAITERS: &str = "pg_locks WHERE locktype = 'advisory' AND NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

/// The gate stays shut while the connection is kept.
async fn shut_gate(real: &Real) -> sqlx::PgConnection {
    let mut holder = real.database("testbed").await;
    sqlx::query("SELECT pg_advisory_lock($1)").bind(GATE).execute(&mut holder).await.unwrap();
    holder
}

fn row(note: &str, behaviour: Behaviour) -> BumpRow {
    BumpRow { bump: Bump { note: note.into(), ..bump(1, behaviour) } }
}

#[tokio::test]
async fn a_slow_panicking_or_refused_command_fails_no_other() {
    let real = Real::testbed().await;
    let probe = Probe::new();
    let _owner = real.start(testbed::service(&probe)).await;
    let (_caller, client) = real.caller(PEER).await;
    let gate = shut_gate(&real).await;
    let send = |id: String, note| client.bump_row(call().to(id), row(note, Wait));
    let slow_handler = client.bump(call().to("slow"), bump(1, Wait));
    let (slow_handler, ()) = tokio::join!(slow_handler, async {
        probe.waiting(1).await;
        // Released together, these share their commits.
        let others = async {
            let odd = join_all(["refuse", "panic", "swallow", "\0"].map(|note| send(format!("{note:?}"), note)));
            let (odd, plain) = tokio::join!(odd, join_all((0..40).map(|n| send(n.to_string(), ""))));
            assert!(plain.iter().all(Result::is_ok), "{plain:?}");
            assert_eq!(odd[0], Err(CallError::Rejected(Objection::AskedFor)));
            assert!(odd[1..3].iter().all(|result| matches!(result, Err(CallError::OutcomeUnknown(_)))), "{odd:?}");
            assert_eq!(refusal(odd[3].clone()).code, Code::InvalidArgument);
            drop(gate);
        };
        let (slow_save, (), ()) = tokio::join!(send("waits".into(), "wait"), others, async {
            probe.waiting(45).await;
            probe.release(46);
        });
        slow_save.unwrap();
    });
    slow_handler.unwrap();
    assert_eq!([real.count("counters").await, real.count("symbolon.messages").await], [41, 42]);
}

#[tokio::test]
async fn a_waiting_handler_holds_no_connection() {
    let real = Real::testbed().await;
    let probe = Probe::new();
    let _owner = real.start(testbed::service(&probe).limits(|limits| limits.database_connections = 1)).await;
    let (_caller, client) = real.caller(PEER).await;
    let (slow, ()) =
        tokio::join!(join_all((0..20).map(|n| client.bump(call().to(n.to_string()), bump(1, Wait)))), async {
            soon("twenty handlers", probe.waiting(20)).await;
            client.bump(call().to("quick"), bump(1, Plain)).await.unwrap();
            probe.release(20);
        });
    assert!(slow.iter().all(Result::is_ok));
}

#[tokio::test]
async fn scenario_23_a_swallowed_error_publishes_and_answers_nothing() {
    let real = Real::testbed().await;
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    let result = client.bump_row(call().to("c"), row("swallow", Plain)).await;
    assert!(matches!(result, Err(CallError::OutcomeUnknown(_))), "{result:?}");
    take(&real, "testbed.commands.dead").await;
    assert_eq!(
        join_all(
            ["counters", "symbolon.outcomes", "symbolon.messages", "symbolon.aggregates"].map(|rows| real.count(rows))
        )
        .await,
        [0; 4]
    );
    assert_eq!(real.depth("testbed_listener.events.testbed").await, 0);
}

#[tokio::test]
async fn scenario_19_a_commit_whose_answer_is_lost_has_one_effect() {
    let mut real = Real::testbed().await;
    let probe = Probe::new();
    real.execute(&format!(
        "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock({GATE}); RETURN NULL; END';
         CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON symbolon.outcomes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pause()"
    ))
    .await;
    let proxy = proxied(&mut real, "TESTBED_DATABASE_URL").await;
    let _owner = real.start(testbed::service(&probe)).await;
    let (_caller, client) = real.caller(PEER).await;
    for (count, command) in (1..).zip([
        client.bump(call().once().to("c"), bump(1, Plain)),
        client.bump_row(call().once().to("c"), row("", Plain)),
    ]) {
        let gate = shut_gate(&real).await;
        let (answer, ()) = tokio::join!(command, async {
            eventually("COMMIT to begin", async || real.count(WAITERS).await == 1).await;
            proxy.hold_answers();
            drop(gate);
            eventually("COMMIT to end", async || real.count("symbolon.outcomes").await == count).await;
            proxy.cut();
        });
        assert_eq!(
            (answer.map(|answer| (answer.response.total, answer.version)), probe.runs() as i64),
            (Ok((1, 1)), count)
        );
    }
    eventually("both facts", async || real.depth("testbed_listener.events.testbed").await == 2).await;
}

#[tokio::test]
async fn an_outage_longer_than_all_retries_uses_up_none() {
    let mut real = Real::testbed().await;
    let proxy = proxied(&mut real, "TESTBED_DATABASE_URL").await;
    let owner = Process::ready(&real, "testbed").await;
    let (_caller, client) = real.caller(PEER).await;
    proxy.set_down(true);
    let command = call().to("c");
    let mut impatient = command.clone();
    impatient.call.timeout = std::time::Duration::from_secs(4);
    assert!(matches!(client.bump(impatient, bump(1, Plain)).await, Err(CallError::OutcomeUnknown(_))));
    owner.readiness_becomes(503).await;
    proxy.set_down(false);
    assert_eq!(client.bump(command, bump(1, Plain)).await.unwrap().version, 1);
    owner.readiness_becomes(200).await;
    assert_eq!(metric(&http(&owner.health, "/metrics").await.unwrap().1, "messages_total", "retried"), 0.0);
    assert_eq!(real.depth("testbed.commands.dead").await, 0);
}

#[tokio::test]
async fn a_full_disk_uses_up_no_attempts() {
    let real = Real::testbed().await;
    real.execute(
        "CREATE SEQUENCE tries; GRANT ALL ON tries TO PUBLIC;
         CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN IF nextval(''tries'') <= 10 THEN RAISE disk_full; END IF; RETURN NULL; END';
         CREATE TRIGGER no_room AFTER INSERT ON symbolon.outcomes EXECUTE FUNCTION no_room()",
    )
    .await;
    let owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    assert_eq!(client.bump(call().once().to("c"), bump(1, Plain)).await.unwrap().version, 1);
    assert_eq!(real.number("testbed", "SELECT last_value FROM tries").await, 11);
    assert_eq!(metric(&owner.metrics(), "messages_total", "retried"), 0.0);
}

#[tokio::test]
async fn a_standby_is_an_outage_until_it_is_promoted() {
    let real = Real::testbed().await;
    let owner = Process::ready(&real, "testbed").await;
    let (_caller, client) = real.caller(PEER).await;
    let name = real.deployment.principal("testbed");
    let set_read_only = async |value: &str| {
        let change = format!("ALTER ROLE {name} SET default_transaction_read_only = {value}");
        real.execute(&change).await;
        real.execute(&format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{name}'")).await;
    };
    set_read_only("on").await;
    let (answer, ()) = tokio::join!(client.bump(call().once().to("c"), bump(1, Plain)), async {
        let says_so = async || http(&owner.health, "/readyz").await.unwrap().1.contains("25006");
        eventually("the cause", says_so).await;
        set_read_only("off").await;
    });
    assert_eq!(answer.unwrap().version, 1);
    owner.readiness_becomes(200).await;
}

#[tokio::test]
async fn an_old_document_is_upgraded_and_a_newer_one_is_left_alone() {
    let real = Real::testbed().await;
    real.execute(r#"INSERT INTO symbolon.aggregates VALUES ('counter', 'old', 4, true, 1, '{"count": 40}'), ('counter', 'new', 4, true, 4, '{"total": 1, "note": ""}')"#).await;
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    let upgraded = client.bump(call().to("old"), bump(2, Plain)).await.unwrap();
    assert_eq!((upgraded.response.total, upgraded.version), (42, 5));
    assert!(client.bump(call().to("new"), bump(2, Plain)).await.is_err());
    assert_eq!(
        real.count("symbolon.aggregates WHERE (id, version, schema) IN (('old', 5, 3), ('new', 4, 4))").await,
        2
    );
}

#[tokio::test]
async fn the_test_kit_upgrades_a_document_that_it_is_given() {
    let mut system = symbolon_testkit::System::of(symbolon_tests::real::repository().join("tests/owners"));
    system.given_document::<symbolon_tests::counters::Counter<false>>("testbed", "old", 1, r#"{"count": 40}"#);
    system.start(testbed::service(&Probe::new())).await;
    let client = testbed_messaging::Client::new(system.caller(PEER).await);
    let upgraded = client.bump(call().to("old"), bump(2, Plain)).await.unwrap();
    assert_eq!((upgraded.response.total, upgraded.version), (42, 2));
}

#[tokio::test]
async fn scenario_18_commands_flow_while_100_000_receipts_expire() {
    let real = Real::testbed().await;
    real.execute(&(history(100_000, "31 days") + &history(10, "29 days"))).await;
    let (_caller, client) = real.caller(PEER).await;
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let mut answered = 0;
    tokio::select! {
        () = eventually("the purge", async || real.count("symbolon.outcomes WHERE created_at < now() - interval '30 days'").await == 0) => {}
        () = async {
            loop {
                answered = client.bump(call().once().to("c"), bump(1, Plain)).await.unwrap().version;
            }
        } => {}
    }
    assert!(answered > 0, "no command was answered during the purge");
    let old = |table| format!("symbolon.{table} WHERE created_at < now() - interval '1 day'");
    eventually("the last batch", async || real.count(&old("messages")).await == 10).await;
    assert_eq!(real.count(&old("outcomes")).await, 10);
}

#[tokio::test]
async fn a_command_that_breaks_every_connection_is_no_outage() {
    let real = Real::testbed().await;
    let owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    let neighbours_then_an_attempt_used = async {
        assert!(
            join_all((0..20).map(|n| client.bump_row(call().to(n.to_string()), row("", Plain))))
                .await
                .iter()
                .all(Result::is_ok)
        );
        eventually("a retry", async || metric(&owner.metrics(), "messages_total", "retried") == 1.0).await;
    };
    tokio::select! {
        biased;
        answer = client.bump_row(call().to("c"), row("disconnect", Plain)) => panic!("{answer:?}"),
        () = neighbours_then_an_attempt_used => {}
    }
}
