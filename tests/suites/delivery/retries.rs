//! Retries outlast a change of the plan, a missing queue and a restart of the broker.

use std::collections::HashSet;
use std::time::Instant;

use futures_util::future::join_all;
use serde_json::json;
use symbolon_tests::listener::{self, Witness};
use symbolon_tests::real::{Real, repository, required};
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{LISTENER, PEER, TESTBED, eventually};
use symbolon_wire::Manifest;
use symbolon_wire::plan::{Binding, Queue};
use testbed_model::TestbedCommands;
use testbed_model::v1::Behaviour::{FailAlways, FailForGood, FailOnce, Plain};

use crate::admin::admin;
use crate::conformance::World;
use crate::outages::own_broker;
use crate::support::*;

#[tokio::test]
async fn a_replica_whose_retry_seconds_are_not_the_plans_dead_letters_nothing() {
    let real = Real::testbed().await;
    let owner = real.start(testbed::service_of(Manifest { retry_seconds: &[2], ..TESTBED }, &Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    let crowd = (0..600).map(|n| client.bump(call().once().to("c"), bump(1, if n == 0 { FailOnce } else { Plain })));
    assert!(join_all(crowd).await.iter().all(Result::is_ok));
    assert_eq!(metric(&owner.metrics(), "messages_total", "retried"), 1.0);
    eventually("the retries' rows to go", async || {
        real.count("symbolon.outbox WHERE routing_key = 'testbed.commands'").await == 0
    })
    .await;
}

/// Gives a work queue a delay queue of the sort that stored format 1 retries through.
fn add_former_delay_queue(real: &mut Real, name: &str, seconds: u32) {
    let arguments = json!({
        "x-queue-type": "quorum", "x-message-ttl": seconds * 1000, "x-overflow": "reject-publish",
        "x-dead-letter-exchange": "testbed.due", "x-dead-letter-routing-key": "testbed.commands",
        "x-dead-letter-strategy": "at-least-once",
    });
    let plan = &mut real.deployment.plan;
    plan.queues.push(Queue {
        name: name.into(),
        context: "testbed".into(),
        arguments: serde_json::from_value(arguments).unwrap(),
    });
    plan.bindings.push(Binding { source: "testbed.retry".into(), destination: name.into(), routing_key: name.into() });
}

#[tokio::test]
async fn provision_keeps_what_earlier_replicas_retry_through_until_it_is_told_to_prune() {
    let short = "testbed.commands.delay.2";
    let long = "testbed.commands.delay.3000";
    let mut real = Real::with_listener().await;
    add_former_delay_queue(&mut real, short, 2);
    add_former_delay_queue(&mut real, long, 3000);
    real.deployment
        .plan
        .exchanges
        .iter_mut()
        .filter(|each| each.name == "testbed.due")
        .for_each(|due| due.internal = true);
    real.provision().await;

    let (code, report) = admin(&real, &["provision"]).await;
    assert!(code == 0 && report.contains("--prune"), "{report}");
    let world = World::Real(Box::new(real));
    let World::Real(real) = &world else { unreachable!() };
    for queue in [short, long] {
        let mut retry = Raw::bump("", now(), bump(1, Plain)).sealed();
        retry.exchange = "testbed.retry".into();
        retry.routing_key = queue.into();
        retry.headers.insert("x-symbolon-caller".into(), "testbed_peer".into());
        publish(&*world.broker(&TESTBED), retry).await;
    }
    let owner = real.start(testbed::service(&Probe::new())).await;
    counts(&owner, "messages_total", "OK", 1).await;

    let (code, report) = admin(real, &["provision", "--prune"]).await;
    assert!(code == 0 && report.contains(&format!("pruned: the queue `{short}`")), "{report}");
    assert!(real.api.get(&["queues", &real.deployment.name, short]).await.is_err());
    assert_eq!(real.depth(long).await, 1);
}

#[tokio::test]
async fn a_missing_dead_queue_is_waited_for_and_the_letter_keeps_its_cause() {
    let mut real = Real::with_listener().await;
    let owner = real.start(testbed::service(&Probe::new())).await;
    real.channel("inspector").await.queue_delete("testbed.commands.dead".into(), Default::default()).await.unwrap();
    let request = Raw::bump("", now(), bump(1, FailForGood)).sealed();
    publish(&symbolon_runtime::adaptors::Amqp::new("testbed_peer", &real.settings(&PEER)).unwrap(), request).await;
    let says_so =
        async || http(owner.health_addr().unwrap(), "/readyz").await.unwrap().1.contains("symbolon-admin provision");
    eventually("the remedy", says_so).await;
    real.provision().await;
    eventually("the letter", async || admin(&real, &["dead", "list"]).await.1.contains(testbed::DETAIL)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn retries_go_on_after_the_broker_restarts() {
    static EVERY_SECOND: [u32; 2000] = [1; 2000];
    let mut broker = own_broker().await;
    let real =
        Real::on(&repository().join("tests/owners"), &broker.admin_url, &required("SYMBOLON_DATABASE_ADMIN_URL")).await;
    let world = World::Real(Box::new(real));
    let failing = Witness::obedient();
    let service = symbolon_runtime::Service::builder(Manifest { retry_seconds: &EVERY_SECOND, ..LISTENER })
        .register(testbed_messaging::bumped("tally", listener::Tally).kept_in(listener::Tally))
        .register(testbed_messaging::noted("failing", failing.clone()));
    let _service = world.start(service).await;
    let owner = world.broker(&TESTBED);
    join_all((0..100).map(|_| publish(&*owner, RawEvent::noted("", FailAlways, now()).sealed()))).await;
    let all_have_run_since = async |earlier: usize| {
        let ran = || HashSet::<_>::from_iter(failing.seen()[earlier..].iter().map(|(cx, _)| cx.event_id)).len();
        eventually("a retry of each", async || ran() == 100).await;
    };
    all_have_run_since(0).await;

    let (count, latest) = restarts();
    for _ in 0..count {
        broker.kill();
        broker.boot().await.unwrap();
        let back = Instant::now();
        all_have_run_since(failing.seen().len()).await;
        report_lateness("Rust", back.elapsed(), latest);
    }
}
