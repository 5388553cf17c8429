//! `symbolon-admin dead`, and what a replay keeps.

use futures_util::future::join_all;
use serde_json::Value;
use symbolon_core::{Actor, Duration};
use symbolon_tests::listener::{self, Witness};
use symbolon_tests::real::Real;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{GATEWAY, LISTENER, PEER, TESTBED, eventually};
use symbolon_wire::metadata::wire_time;
use symbolon_wire::{Manifest, names};
use testbed_model::TestbedCommands;
use testbed_model::v1::Behaviour::*;

use crate::admin::admin;
use crate::conformance::World;
use crate::events::{DEAD, QUEUE};
use crate::support::*;

async fn dead(real: &Real, words: &str) -> String {
    admin(real, &["dead"].into_iter().chain(words.split(' ')).collect::<Vec<_>>()).await.1
}

async fn listed(real: &Real, filter: &str) -> Vec<Value> {
    let printed = dead(real, format!("list --json {filter}").trim()).await;
    serde_json::from_str(&printed).unwrap_or_else(|_| panic!("{printed}"))
}

#[tokio::test]
async fn an_event_is_the_same_after_retry_dead_lettering_and_replay() {
    let world = World::with_listener().await;
    let (World::Real(real), owner) = (&world, world.broker(&TESTBED)) else { unreachable!() };
    let failing = Witness::obedient();
    let second = Witness::default();
    let before = real.start(listener::service(&failing, &second)).await;
    let event = RawEvent::noted("a private word", FailAlways, now() - Duration::hours(2))
        .with(|event| event.metadata.revision = 7);
    publish(&*owner, event.sealed()).await;
    world.has_dead_letters(QUEUE, 1).await;
    before.stop().await;

    // RabbitMQ 4 would give up on a message after twenty looks.
    for _ in 0..25 {
        let [letter] = &listed(real, "").await[..] else { panic!("it is gone") };
        let told = ["id", "kind", "caller", "subscription"].map(|key| letter[key].as_str().unwrap());
        assert_eq!(
            (told, &letter["attempts"]),
            ([&*event.metadata.event_id, "testbed.event.noted", "testbed", "first"], &3.into())
        );
        assert!(!letter.to_string().contains("a private word"));
    }
    let shown: Value = serde_json::from_str(&dead(real, &format!("show {}", event.metadata.event_id)).await).unwrap();
    assert_eq!((&shown["payload"]["text"], &shown["metadata"]["revision"]), (&"a private word".into(), &7.into()));
    for (filter, found) in [
        ("--kind noted --older-than 1h --context testbed_listener --subscription first", 1),
        ("--kind testbed.noted --newer-than 3h", 1),
        ("--kind bumped", 0),
        ("--newer-than 1h", 0),
        ("--context testbed", 0),
        ("--id other", 0),
    ] {
        assert_eq!(listed(real, filter).await.len(), found, "{filter}");
    }
    assert!(dead(real, "replay --dry-run").await.contains("1 would be replayed"));
    assert!(dead(real, "discard").await.contains("nothing was discarded"));

    assert!(dead(real, "replay").await.contains("1 replayed"));
    let replayed = take(real, QUEUE).await;
    assert_eq!(replayed.data, event.sealed().body);
    let mended = Witness::default();
    let again = RawEvent::noted("", FailForGood, now());
    let failing_again = real.start(listener::service(&failing, &second)).await;
    publish(&*owner, again.sealed()).await;
    world.has_dead_letters(QUEUE, 1).await;
    failing_again.stop().await;
    let service = real.start(listener::service(&mended, &second)).await;
    dead(real, "replay").await;
    counts(&service, "subscriptions_total", "", 1).await;
    let identity = |witness: &Witness| {
        witness.seen().pop().map(|(cx, event)| (cx.event_id, cx.occurred_at, cx.revision, cx.idempotency_key, event))
    };
    assert_eq!((identity(&mended), second.seen().len()), (identity(&failing), 2));
    let users = real.api.get(&["users"]).await.unwrap().to_string();
    assert!(!users.contains(&format!("symbolon-setup.{}", real.deployment.name)), "a login was left behind");
}

#[tokio::test]
async fn a_replayed_command_keeps_its_caller_and_actor() {
    let real = Real::testbed().await;
    let probe = Probe::new();
    let impatient = real.start(testbed::service_of(Manifest { retry_seconds: &[], ..TESTBED }, &probe)).await;
    let (_gateway, client) = real.caller(GATEWAY).await;
    let order = call().acting_as(Actor::new("ada").with_role("editor")).to("c");
    client.bump(order.clone(), bump(5, FailOnce)).await.unwrap_err();
    eventually("the dead letter", async || real.depth("testbed.commands.dead").await == 1).await;

    assert!(dead(&real, &format!("replay {}", order.command_id)).await.contains("1 replayed"));
    counts(&impatient, "messages_total", "OK", 1).await;
    // The stored outcome answers only the same caller with the same actor.
    assert_eq!((client.bump(order, bump(5, FailOnce)).await.unwrap().version, probe.runs()), (1, 2));
}

#[tokio::test]
async fn what_was_unauthorised_is_refused_again_whatever_its_headers_say() {
    let world = World::real().await;
    let probe = Probe::new();
    let World::Real(real) = &world else { unreachable!() };
    let owner = real.start(testbed::service(&probe)).await;
    let request = Raw::bump("", now(), bump(1, Plain)).with(|raw| {
        raw.metadata.actor_id = Some("ada".into());
        raw.message.headers.insert(names::headers::CALLER.into(), "testbed_gateway".into());
    });
    publish(&*world.broker(&PEER), request.sealed()).await;
    for refusals in 1..=3 {
        counts(&owner, "messages_refused_total", "actor_not_allowed", refusals).await;
        world.has_dead_letters("testbed.commands", 1).await;
        assert_eq!(listed(real, "").await[0]["caller"], "testbed_peer");
        dead(real, "replay").await;
    }
    assert_eq!(probe.runs(), 0);
}

#[tokio::test]
async fn what_is_older_than_the_retention_period_runs_only_with_an_override() {
    let world = World::with_listener().await;
    let probe = Probe::new();
    let witness = Witness::default();
    let World::Real(real) = &world else { unreachable!() };
    let owner = real.start(testbed::service(&probe)).await;
    let subscriber = real.start(listener::service(&witness, &witness)).await;
    let long_ago = now() - Duration::days(31);
    publish(&*world.broker(&TESTBED), RawEvent::noted("", Plain, long_ago).sealed()).await;
    let command = Raw::bump("", now(), bump(1, Plain)).with(|raw| raw.metadata.issued_at = Some(wire_time(long_ago)));
    publish(&*world.broker(&PEER), command.sealed()).await;
    for (round, words) in [(1, "replay"), (2, "replay --allow-old")] {
        counts(&owner, "messages_total", "dead", round).await;
        counts(&subscriber, "subscriptions_total", "dead", 3 * round).await;
        assert_eq!((probe.runs(), witness.seen().len()), (0, 0));
        dead(real, words).await;
    }
    eventually("both to run", async || (probe.runs(), witness.seen().len()) == (1, 2)).await;
}

#[tokio::test]
async fn thousands_are_filtered_replayed_and_discarded_and_none_is_lost() {
    let world = World::real().await;
    let (World::Real(real), listener) = (&world, world.broker(&LISTENER)) else { unreachable!() };
    let letter = |n| {
        let event = if n % 3 == 0 { RawEvent::bumped(1, 1, now()) } else { RawEvent::noted("", Plain, now()) };
        symbolon_engine::ports::Message {
            exchange: names::retry_exchange("testbed_listener"),
            routing_key: DEAD.into(),
            ..event.sealed()
        }
    };
    join_all((0..3000).map(|n| publish(&*listener, letter(n)))).await;
    let depths = async |expected| {
        eventually("the depths", async || (real.depth(QUEUE).await, real.depth(DEAD).await) == expected).await
    };

    assert!(dead(real, "replay --kind noted").await.contains("2000 replayed"));
    depths((2000, 1000)).await;
    assert!(dead(real, "discard --yes --limit 300").await.contains("300 discarded"));
    depths((2000, 700)).await;
}

#[tokio::test]
async fn thousands_are_chosen_from_and_two_operators_can_look_at_once() {
    let real = Real::testbed().await;
    let channel = real.channel("inspector").await;
    let bury = async |number: u32| {
        let kind = lapin::BasicProperties::default().with_type(format!("testbed.command.kind{}", number % 3).into());
        let confirm =
            channel.basic_publish("".into(), "testbed.commands.dead".into(), Default::default(), &[], kind).await;
        assert!(confirm.unwrap().await.unwrap().is_ack());
    };
    join_all((0..3000).map(bury)).await;
    let depths_become = async |wanted: [u32; 2]| {
        let depths = async || [real.depth("testbed.commands").await, real.depth("testbed.commands.dead").await];
        eventually("the queues", async || depths().await == wanted).await;
    };

    // Each sees what the other does not hold.
    let (first, second) = tokio::join!(listed(&real, ""), listed(&real, ""));
    assert!(first.len() + second.len() >= 3000);
    depths_become([0, 3000]).await;
    assert!(dead(&real, "replay --kind kind0").await.contains("1000 replayed"));
    depths_become([1000, 2000]).await;
    assert!(dead(&real, "discard --yes --kind kind2").await.contains("1000 discarded"));
    depths_become([1000, 1000]).await;
    assert_eq!(listed(&real, "--kind kind1").await.len(), 1000);
}
