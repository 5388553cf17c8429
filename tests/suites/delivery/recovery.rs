//! After a queue, a binding or a database's latest commits were lost.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use symbolon_core::{CommandContext, HandlerError, Repository, Uuid};
use symbolon_runtime::{Documents, Service};
use symbolon_tests::counters::Counter;
use symbolon_tests::listener::{self, Witness};
use symbolon_tests::real::Real;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{PEER, TESTBED, eventually};
use symbolon_wire::{Caller, Kind, Manifest, Owner};
use testbed_messaging::kinds::{BUMP, BUMPED, NOTED};
use testbed_model::v1::{Behaviour, Bump, Noted, Objection, Total};
use testbed_model::{BumpHandler, TestbedCommands};

use crate::admin::admin;
use crate::events::{DEAD, QUEUE};
use crate::support::*;

const LISTENER: &str = "testbed_listener";

/// Records a `Noted` with the command's note and behaviour, and keeps the ids that it makes.
#[derive(Clone, Default)]
struct Announcer(Arc<Mutex<Vec<Uuid>>>);

impl BumpHandler for Announcer {
    type Aggregate = Counter<false>;

    async fn bump(
        &self,
        cx: &CommandContext,
        counter: &mut Repository<Counter<false>>,
        command: Bump,
    ) -> Result<Total, HandlerError<Objection>> {
        self.0.lock().unwrap().extend([cx.new_id(), cx.new_id()]);
        counter.record(Noted { text: command.note, behaviour: command.behaviour });
        Ok(Total::default())
    }
}

async fn announcer(real: &Real, handler: Announcer) -> Service {
    static KINDS: [&Kind; 3] = [&BUMP.kind, &BUMPED.kind, &NOTED.kind];
    static OWNER: Owner = Owner { name: "testbed", kinds: &KINDS, streams: &[] };
    static CALLERS: [Caller; 1] = [Caller { context: "testbed_peer", allow_actor: false, kinds: &[&BUMP.kind] }];
    let manifest = Manifest { owner: Some(&OWNER), callers: &CALLERS, scopes: &[], ..TESTBED };
    real.start(Service::builder(manifest).register(testbed_messaging::bump(handler, Documents))).await
}

async fn announce(real: &Real, text: &str, behaviour: Behaviour) {
    let (_caller, client) = real.caller(PEER).await;
    client.bump(call().to("c"), Bump { note: text.into(), behaviour, ..Default::default() }).await.unwrap();
    real.until_published("testbed").await;
}

async fn delete_queue(real: &Real, queue: &str) {
    real.channel("inspector").await.queue_delete(queue.into(), Default::default()).await.unwrap();
}

fn texts(witness: &Witness) -> Vec<String> {
    witness.seen().into_iter().map(|(_, event)| event.text).collect()
}

#[tokio::test]
async fn provision_sends_a_lost_queues_events_again_to_exactly_those_who_are_owed_them() {
    let real = Real::with_listener().await;
    let _owner = announcer(&real, Announcer::default()).await;
    let first = Witness::obedient();
    let second = Witness::default();
    let added = Witness::default();
    let subscriber = real.start(listener::service(&first, &second)).await;
    announce(&real, "handled", Behaviour::Plain).await;
    announce(&real, "discarded", Behaviour::Panic).await;
    eventually("a dead letter", async || real.depth(DEAD).await == 1).await;
    assert_eq!(admin(&real, &["dead", "discard", "--yes"]).await.0, 0);
    announce(&real, "dead", Behaviour::Panic).await;
    eventually("another", async || real.depth(DEAD).await == 1).await;
    subscriber.stop().await;

    announce(&real, "lost", Behaviour::Plain).await;
    delete_queue(&real, QUEUE).await;
    let (_, report) = admin(&real, &["recover", "--dry-run"]).await;
    assert_eq!(report.matches("would send 1 of `testbed.event.noted`").count(), 3, "{report}");
    assert_eq!(real.number(LISTENER, "SELECT count(*) FROM symbolon.outbox").await, 0);

    // A subscription that is first started now is owed none of these.
    let service = listener::service(&first, &second).register(testbed_messaging::noted("added", added.clone()));
    let subscriber = service.start(real.settings(&symbolon_tests::LISTENER)).await.unwrap();
    let known = "SELECT count(*) FROM symbolon.handlers WHERE subscription = 'added'";
    eventually("its record", async || real.number(LISTENER, known).await == 1).await;
    let (code, report) = admin(&real, &["provision"]).await;
    assert!(
        code == 0
            && report.contains("recovered: 1 of `testbed.event.noted` from `testbed` to `testbed_listener/first`"),
        "{report}"
    );
    counts(&subscriber, "subscriptions_total", "OK", 3).await;
    real.until_published(LISTENER).await;
    assert_eq!(metric(&subscriber.metrics(), "subscriptions_total", ""), 3.0);
    assert_eq!([texts(&first), texts(&second)], [["handled", "discarded", "dead", "lost"]; 2]);
    assert!(added.seen().is_empty() && real.depth(DEAD).await == 1);
    assert_eq!(admin(&real, &["recover"]).await, (0, "Nothing else is missing.\n".to_owned()));
}

#[tokio::test]
async fn staged_commands_and_fired_timers_are_recovered() {
    let real = Real::with_listener().await;
    let subscriber = real.start(listener::service(&Witness::default(), &Witness::default())).await;
    let owner = symbolon_runtime::adaptors::Amqp::new("testbed", &real.settings(&TESTBED)).unwrap();
    for text in ["twice", "soon"] {
        publish(&owner, RawEvent::noted(text, Behaviour::Plain, now()).sealed()).await;
    }
    counts(&subscriber, "outbox_attempts_total", "published", 3).await;
    real.until_published(LISTENER).await;
    delete_queue(&real, "testbed.commands").await;

    let mut provision = real.program("symbolon-admin");
    let output = provision.arg("provision").env_remove("SYMBOLON_DATABASE_ADMIN_URL").output().await.unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.code() == Some(1) && printed.contains("symbolon-admin recover --context testbed\n"),
        "{printed}"
    );
    // The broker is whole again, and the recovery is still owed.
    assert!(admin(&real, &["provision"]).await.1.starts_with("recovered: 3 of `testbed.command.bump`"));
    assert!(provision.output().await.unwrap().status.success());
    assert_eq!(admin(&real, &["recover", "--context", "testbed"]).await.1, "Nothing else is missing.\n");

    let owner = real.start(testbed::service(&Probe::new())).await;
    counts(&owner, "messages_total", "OK", 3).await;
    assert_eq!(real.count("symbolon.outcomes WHERE caller = 'testbed_listener'").await, 3);
}

#[tokio::test]
async fn an_event_that_only_another_subscriber_got_is_recovered_for_the_one_that_was_unbound() {
    let real = Real::with_listener().await;
    let witness = Witness::default();
    let inspector = real.channel("inspector").await;
    let _owner = announcer(&real, Announcer::default()).await;
    let _subscriber = real.start(listener::service(&witness, &Witness::default())).await;
    let exchange = "testbed.out";
    let key = NOTED.kind.key;
    inspector
        .queue_declare("other".into(), lapin::options::QueueDeclareOptions::durable(), Default::default())
        .await
        .unwrap();
    inspector
        .queue_bind("other".into(), exchange.into(), key.into(), Default::default(), Default::default())
        .await
        .unwrap();
    inspector.queue_unbind(QUEUE.into(), exchange.into(), key.into(), Default::default()).await.unwrap();
    announce(&real, "missed", Behaviour::Plain).await;

    assert_eq!(admin(&real, &["provision"]).await.0, 0);
    eventually("the event", async || texts(&witness) == ["missed"]).await;
    assert_eq!(real.depth("other").await, 1);
}

#[tokio::test]
async fn a_discarded_retry_is_not_recovered() {
    let real = Real::with_listener().await;
    let _owner = announcer(&real, Announcer::default()).await;
    real.start(listener::service(&Witness::default(), &Witness::default())).await.stop().await;
    announce(&real, "unwanted", Behaviour::Plain).await;
    delete_queue(&real, QUEUE).await;
    assert_eq!(admin(&real, &["provision"]).await.1.matches("recovered: 1").count(), 3);

    let select = sqlx::query_scalar("SELECT id::text FROM symbolon.outbox");
    let rows: Vec<String> = select.fetch_all(&mut real.database(LISTENER).await).await.unwrap();
    let (_, report) = admin(&real, &["outbox", "discard", "--yes", &rows[0], &rows[1], &rows[2]]).await;
    assert_eq!(report, "testbed_listener: 3 discarded\n");
    assert_eq!(admin(&real, &["recover"]).await, (0, "Nothing else is missing.\n".to_owned()));
}

#[tokio::test]
async fn a_longer_retention_period_recovers_nothing_whose_receipt_had_expired() {
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    let real = Real::with_listener().await;
    let _owner = announcer(&real, Announcer::default()).await;
    let subscriber = |retention| {
        listener::service(&Witness::default(), &Witness::default()).limits(|limits| limits.retention = retention)
    };
    let brief = real.start(subscriber(DAY)).await;
    announce(&real, "handled", Behaviour::Plain).await;
    counts(&brief, "subscriptions_total", "OK", 3).await;
    brief.stop().await;

    real.execute("UPDATE symbolon.messages SET created_at = created_at - interval '5 days'").await;
    let five_days_later =
        "UPDATE symbolon.handlers SET since = since - interval '5 days'; DELETE FROM symbolon.receipts";
    real.execute_in(LISTENER, five_days_later).await;
    real.start(subscriber(30 * DAY)).await.stop().await;
    assert_eq!(admin(&real, &["recover"]).await, (0, "Nothing else is missing.\n".to_owned()));
}

#[tokio::test]
async fn recover_fails_for_a_subscriber_that_has_never_started() {
    let real = Real::with_listener().await;
    let _owner = announcer(&real, Announcer::default()).await;
    announce(&real, "lost", Behaviour::Plain).await;
    delete_queue(&real, QUEUE).await;
    let (code, report) = admin(&real, &["recover"]).await;
    assert!(code == 1 && report.contains("outbox resend --context testbed --kind testbed.event.noted"), "{report}");
}

#[tokio::test]
async fn a_binding_that_is_new_in_the_plan_needs_no_recovery() {
    let mut real = Real::with_listener().await;
    real.deployment.plan.bindings.retain(|binding| binding.routing_key != NOTED.kind.key);
    real.provision().await;
    let mut provision = real.program("symbolon-admin");
    let output = provision.arg("provision").env_remove("SYMBOLON_DATABASE_ADMIN_URL").output().await.unwrap();
    assert!(output.status.success() && String::from_utf8(output.stdout).unwrap().contains("mended"));
}

#[tokio::test]
async fn after_a_restore_a_retried_command_makes_the_same_ids_and_no_effect_repeats() {
    let real = Real::with_listener().await;
    let handler = Announcer::default();
    let effect = Witness::default();
    let subscriber = real.start(listener::service(&effect, &Witness::default())).await;
    let (_caller, client) = real.caller(PEER).await;
    let backup = back_up(&real, "testbed", &[]).await;
    let command = call().to("c");
    for (runs, note) in (1..).zip(["pay", "pay", "another command under the id"]) {
        let owner = announcer(&real, handler.clone()).await;
        client.bump(command.clone(), Bump { note: note.into(), ..Default::default() }).await.unwrap();
        counts(&subscriber, "subscriptions_total", "", 3 * runs).await;
        owner.stop().await;
        restore(&real, "testbed", &backup).await;
    }
    assert_eq!(texts(&effect), ["pay", "another command under the id"]);
    let ids = handler.0.lock().unwrap().clone();
    assert!(ids[..2] == ids[2..4] && ids[0] != ids[1] && !ids[..2].contains(&ids[4]), "{ids:?}");
}

#[tokio::test]
async fn a_command_whose_outcome_is_gone_and_whose_rows_are_not_still_commits() {
    let real = Real::testbed().await;
    let _owner = announcer(&real, Announcer::default()).await;
    let (_caller, client) = real.caller(PEER).await;
    let command = call().to("c");
    client.bump(command.clone(), Bump::default()).await.unwrap();
    real.execute("DELETE FROM symbolon.outcomes; DELETE FROM symbolon.aggregates").await;
    assert_eq!(client.bump(command, Bump::default()).await.unwrap().version, 1);
}
