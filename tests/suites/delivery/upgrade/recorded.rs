//! Converting the recorded databases, with the recorded messages in their queues.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::types::Json;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use symbolon_core::Code;
use symbolon_engine::ports::{Headers, Message};
use symbolon_runtime::adaptors::Amqp;
use symbolon_runtime::adaptors::operator::history;
use symbolon_tests::format_1::{add_history, migrate_until, recording, restore_recorded};
use symbolon_tests::listener::{self, Witness};
use symbolon_tests::real::Real;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{PEER, TESTBED, eventually};
use symbolon_wire::checkpoint::Session;

use super::*;
use crate::admin::admin;
use crate::commands::answer;
use crate::conformance::ByHand;

/// The recording grows older, and must not expire.
const FOR_EVER: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

async fn texts(real: &Real, context: &str, query: &str) -> Vec<String> {
    let query = format!("SELECT found::text FROM ({query}) found ORDER BY 1");
    sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(&mut real.database(context).await).await.unwrap()
}

/// All that the two formats keep in the same shape. `pending` is the condition for a row of the outbox.
async fn contents(real: &Real, context: &str, pending: &str) -> Vec<Vec<String>> {
    let mut contents = Vec::new();
    for query in [
        "SELECT type, id, version, present, schema, state::jsonb FROM symbolon.aggregates",
        "SELECT epoch FROM symbolon.epoch",
        "SELECT * FROM symbolon.receipts",
        "SELECT * FROM symbolon.copies",
        "SELECT * FROM symbolon.checkpoints JOIN symbolon.checkpoint_pages ON checkpoint = number",
        "SELECT command_id, caller, fingerprint, version, created_at, answer FROM symbolon.outcomes WHERE answer IS NOT NULL",
        &format!(
            "SELECT routing_key, created_at, available_at, expires_at, generation, in_doubt, last_error
             FROM symbolon.outbox WHERE {pending}"
        ),
    ] {
        contents.push(texts(real, context, query).await);
    }
    contents
}

async fn put_in_queue(real: &Real, queued: &Queued) {
    let manifest = if queued.publisher == LISTENER { symbolon_tests::LISTENER } else { TESTBED };
    let message = Message {
        exchange: queued.exchange.clone(),
        routing_key: queued.routing_key.clone(),
        message_type: queued.message_type.clone(),
        message_id: queued.message_id.clone(),
        headers: queued.headers.clone(),
        body: queued.body.bytes().into(),
        ..Message::default()
    };
    publish(&Amqp::new(&queued.publisher, &real.settings(&manifest)).unwrap(), message).await;
}

pub(super) async fn converts_whole(folder: &Path) {
    let read = |name: &str| std::fs::read(folder.join(name)).unwrap();
    let Messages { replies, queued } = serde_json::from_slice(&read("messages.json")).unwrap();
    let mut real = Real::with_listener().await;
    real.deployment.plan = serde_json::from_slice(&read("plan.json")).unwrap();
    real.provision().await;
    let real = &real;
    let (delayed, waiting): (Vec<_>, Vec<_>) = queued.iter().partition(|each| each.routing_key.contains(".delay."));
    for message in waiting {
        put_in_queue(real, message).await;
    }

    for context in ["testbed", LISTENER] {
        restore_recorded(real, folder, context).await;
        // As if the dump had been made just now.
        let renew = "UPDATE symbolon.checkpoints SET expires_at = now() + interval '1 hour';
            UPDATE symbolon.outbox SET expires_at = now() + interval '5 minutes' WHERE caller <> '' AND finished_at IS NULL;
            UPDATE symbolon.outbox SET available_at = now() + interval '1 year' WHERE id = (
                SELECT id FROM symbolon.outbox WHERE generation = 0 ORDER BY created_at DESC LIMIT 1)";
        real.execute_in(context, renew).await;
    }
    let select =
        "SELECT id, routing_key, coalesce(headers, '{}'), body FROM symbolon.outbox WHERE caller = '' ORDER BY id";
    let unheard_reply =
        sqlx::query_scalar("SELECT body FROM symbolon.outbox WHERE caller <> '' AND finished_at IS NULL");
    let unheard_reply: Vec<u8> = unheard_reply.fetch_one(&mut real.database("testbed").await).await.unwrap();
    for context in ["testbed", LISTENER] {
        let before = contents(real, context, "finished_at IS NULL").await;
        let mut database = real.database(context).await;
        let staged: Vec<(Uuid, String, Json<Headers>, Vec<u8>)> =
            sqlx::query_as(select).fetch_all(&mut database).await.unwrap();
        let (code, report) = admin(real, &["migrate", "--context", context]).await;
        assert!(code == 0 && report.contains("done: convert"), "{report}");

        assert_eq!(contents(real, context, "true").await, before);
        let mut rows = history::contents(&mut database, &Vec::from_iter(staged.iter().map(|row| row.0))).await.unwrap();
        rows.sort_by_key(|row| row.id);
        let rows = rows.into_iter().map(|row| (row.id, row.routing_key, Json(row.headers), row.body.to_vec()));
        assert!(!staged.is_empty() && rows.eq(staged));
    }
    assert_eq!(admin(real, &["migrate", "--check"]).await.0, 0);
    assert_eq!(real.count("symbolon.outcomes WHERE (aggregate_id, correlation_id) = ('c', 'click')").await, 1);
    assert_eq!(real.count("symbolon.messages WHERE (stream, aggregate_id) = ('counter', 'public/\u{e9}')").await, 1);
    assert_eq!(admin(real, &["provision"]).await.0, 0);
    for message in delayed {
        put_in_queue(real, message).await;
    }

    let as_peer = Arc::new(Amqp::new(PEER.context, &real.settings(&PEER)).unwrap());
    let mut peer = ByHand::at(as_peer.clone(), address(1)).await;
    let mut late_listener = ByHand::at(as_peer, address(2)).await;
    let probe = Probe::new();
    let effect = Witness::default();
    let owner = real.start(testbed::service(&probe).limits(|limits| limits.retention = FOR_EVER)).await;
    let subscriber = listener::service(&effect, &Witness::default()).limits(|limits| limits.retention = FOR_EVER);
    let _subscriber = real.start(subscriber).await;

    // What was pending or queued: the reply, the timer that is due, a command from the work queue and one that was delayed.
    assert_eq!(late_listener.reply().await.body, unheard_reply);
    counts(&owner, "messages_total", "OK", 3).await;
    // Their events, the eight of the history, the one that was pending, and one from the work queue.
    let tally = "SELECT sum(count)::bigint FROM tallies";
    eventually("every event", async || real.number(LISTENER, tally).await == 3 + 8 + 1 + 1).await;
    eventually("the delayed event", async || effect.seen().len() == 1).await;
    assert_eq!(real.number(LISTENER, "SELECT count(*) FROM symbolon.outbox WHERE generation = 0").await, 1);

    // What was answered.
    let runs = probe.runs();
    for (request, reply) in requests().iter().zip(&replies) {
        assert_eq!(Hex::of(&peer.ask(request).await.body), *reply);
        let again = request.again();
        let expected =
            String::from_utf8_lossy(&reply.bytes()).replace(&request.metadata.request_id, &again.metadata.request_id);
        assert_eq!(String::from_utf8_lossy(&peer.ask(&again).await.body), expected);
    }
    for used_request_id in [1, 2] {
        assert_eq!(answer(peer.ask(&request(99, used_request_id, bump(1, Plain))).await), Err(Code::IdentityConflict));
    }
    assert!(answer(peer.ask(&one_way().again().with(|raw| raw.message.reply_to = address(1))).await).is_ok());
    assert_eq!(probe.runs(), runs);

    let (reader, _) = real.caller(PEER).await;
    let session = Session { transport: &*reader.transport(), view: "testbed.view.totals", id: CHECKPOINT };
    assert_eq!(session.manifest(0).await.unwrap().entries[0].id, "public/\u{e9}");

    // The dead letters. The command's handler fails again, which shows that it was read.
    let (_, letters) = admin(real, &["dead", "list"]).await;
    assert_eq!(letters.lines().filter(|line| line.contains(testbed::DETAIL)).count(), 2, "{letters}");
    assert_eq!(admin(real, &["dead", "replay"]).await.0, 0);
    eventually("both replays", async || (effect.seen().len(), probe.runs()) == (2, runs + 1)).await;
}

#[tokio::test]
async fn the_recording_converts_whole() {
    converts_whole(&recording()).await;
}

async fn recorded_testbed() -> Real {
    let real = Real::with_listener().await;
    restore_recorded(&real, &recording(), "testbed").await;
    real
}

#[tokio::test]
async fn a_conversion_that_is_killed_goes_on_and_nothing_uses_the_database_meanwhile() {
    const ADDED: i64 = 12_000;
    let real = recorded_testbed().await;
    let tables = ["symbolon.aggregates", "symbolon.outcomes WHERE answer IS NOT NULL"];
    add_history(&real, ADDED as u32).await;
    let before = [
        real.count(tables[0]).await,
        real.count(tables[1]).await,
        real.count("symbolon.outbox WHERE caller = ''").await,
    ];
    migrate_until(&real, 0.3).await.kill().await.unwrap();

    let error = testbed::service(&Probe::new()).start(real.settings(&TESTBED)).await.err().unwrap();
    assert!(error.to_string().contains("symbolon-admin migrate"), "{error}");
    for command in [&["recover"][..], &["outbox", "status"]] {
        let (code, report) = admin(&real, command).await;
        assert!(code == 1 && report.contains("`testbed` is left out"), "{report}");
    }
    assert!(admin(&real, &["outbox", "list"]).await.1.contains("Nothing is pending"), "the listener is shown");

    assert_eq!(admin(&real, &["migrate"]).await.0, 0);
    assert_eq!(
        [real.count(tables[0]).await, real.count(tables[1]).await, real.count("symbolon.messages").await],
        before
    );
    assert!(real.count("symbolon.outcomes WHERE reply_queue = request_id AND aggregate_id IS NOT NULL").await == ADDED);
}

/// Its statements, in order of their text. What answers a replica of format 1 is left out.
async fn schema(real: &Real) -> Vec<String> {
    let dump = back_up(real, "testbed", &["--schema-only", "--no-acl", "--no-owner", "--schema=symbolon"]).await;
    let dump = String::from_utf8(dump).unwrap();
    let objects = dump.split("\n--\n-- Name: ").skip(1).filter(|object| !object.contains("deploy a newer build"));
    let without_comments =
        |object: &str| object.lines().skip(1).filter(|line| !line.starts_with(['-', '\\'])).collect();
    let mut statements: Vec<String> = objects.map(without_comments).collect();
    statements.sort();
    statements
}

#[tokio::test]
async fn the_exported_script_converts_to_the_schema_of_a_new_database() {
    let real = Real::with_listener().await;
    let new = schema(&real).await;
    restore_recorded(&real, &recording(), "testbed").await;
    let script = real.scratch.path().join("export.sql");
    std::fs::write(&script, admin(&real, &["migrate", "--export"]).await.1).unwrap();
    run_with_psql(&real, &script).await;
    assert_eq!(admin(&real, &["migrate", "--check"]).await.0, 0);
    assert_eq!((schema(&real).await, real.count("symbolon.messages").await), (new, 9));
}

#[tokio::test]
async fn migrate_refuses_while_a_replica_is_connected_and_converts_the_other_contexts() {
    let real = recorded_testbed().await;
    restore_recorded(&real, &recording(), LISTENER).await;
    let (code, report) = admin(&real, &["migrate", "--check"]).await;
    assert!(code == 1 && report.matches("to do: convert").count() == 2, "{report}");

    let url = &real.variables["TESTBED_DATABASE_URL"];
    let replica = PgConnection::connect(url).await.unwrap();
    let (code, report) = admin(&real, &["migrate"]).await;
    assert!(
        code == 1 && report.contains("refused: `testbed` must") && report.contains("_listener` to stored"),
        "{report}"
    );
    assert_eq!(real.count("symbolon.runtime_migrations WHERE name LIKE '000%'").await, 4);

    replica.close().await.unwrap();
    eventually("the conversion", async || admin(&real, &["migrate"]).await.0 == 0).await;
    // A replica of format 1 needs these rows to start. If it runs already, it waits on this code.
    assert_eq!(real.count("symbolon.runtime_migrations WHERE name LIKE '000%'").await, 0);
    let load = sqlx::raw_sql("SELECT * FROM symbolon.load('{}', '{}', '{}', '{}', '{}')");
    let error = load.execute(&mut PgConnection::connect(url).await.unwrap()).await.unwrap_err();
    assert_eq!(error.as_database_error().unwrap().code().as_deref(), Some("25006"));
}
