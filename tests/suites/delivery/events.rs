//! Subscriptions, staged commands and timers.

use std::time::Duration;

use futures_util::future::join_all;
use symbolon_core::{Duration as Span, Versioned};
use symbolon_engine::ports::Message;
use symbolon_runtime::{Documents, Service};
use symbolon_tests::listener::{self, Copied, CopyTotal, Tally, TotalsTable, Witness};
use symbolon_tests::real::Real;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{LISTENER, PEER, TESTBED, eventually};
use symbolon_wire::metadata::wire_time;
use symbolon_wire::{Manifest, names};
use testbed_messaging::kinds::BUMPED;
use testbed_model::TestbedCommands;
use testbed_model::v1::Behaviour::*;

use crate::admin::admin;
use crate::commands::take_from;
use crate::conformance::{World, on_both};
use crate::outages::proxied;
use crate::support::*;

pub(crate) const QUEUE: &str = "testbed_listener.events.testbed";
pub(crate) const DEAD: &str = "testbed_listener.events.testbed.dead";

on_both! {
    with_listener;
    scenario_7_each_subscription_runs_once,
    scenario_10_a_failing_subscription_is_dead_lettered_alone,
    scenario_24_a_removal_that_overtakes_its_update_stands,
    projections_end_at_the_newest_state_in_any_order,
    a_reaction_sends_its_commands_once_or_not_at_all,
    what_is_wrong_with_an_event_is_named,
    a_kind_that_only_one_of_two_replicas_knows_is_handled,
    a_slow_subscription_does_not_starve_the_others,
}

async fn listening(world: &World) -> (Witness, Witness, Service) {
    let first = Witness::obedient();
    let second = Witness::default();
    let service = world.start(listener::service(&first, &second)).await;
    (first, second, service)
}

async fn scenario_7_each_subscription_runs_once(world: &World) {
    let (first, second, service) = listening(world).await;
    let owner = world.broker(&TESTBED);
    let event = RawEvent::noted("", Plain, world.now());
    join_all((0..5).map(|_| publish(&*owner, event.sealed()))).await;
    counts(&service, "messages_total", "", 5).await;

    assert_eq!(metric(&service.metrics(), "subscriptions_total", "OK"), 3.0);
    let ([(of_first, _)], [(of_second, _)]) = (&first.seen()[..], &second.seen()[..]) else { panic!("not once each") };
    assert_eq!((of_first.event_id.to_string(), of_first.revision), (event.metadata.event_id, 1));
    assert_ne!(of_first.idempotency_key, of_second.idempotency_key);
}

async fn scenario_10_a_failing_subscription_is_dead_lettered_alone(world: &World) {
    let (first, second, _service) = listening(world).await;
    let owner = world.broker(&TESTBED);
    for (behaviour, attempts, error) in
        [(FailAlways, "3", "a detail"), (FailForGood, "1", "…"), (Panic, "1", "panicked")]
    {
        let mut event = RawEvent::noted("", behaviour, world.now()).sealed();
        let forged =
            [(names::headers::SUBSCRIPTION, "second"), (names::headers::ATTEMPTS, "9"), (names::headers::CALLER, "x")];
        event.headers = forged.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        publish(&*owner, event.clone()).await;

        let Message { headers, body, .. } = take_from(world, DEAD).await;
        let header = |name: &str| &*headers[name];
        assert_eq!(forged.map(|(name, _)| header(name)), ["first", attempts, "testbed"]);
        assert!(
            header(names::headers::ERROR).contains(error)
                && header(names::headers::ERROR).len() < 1010
                && body == event.body
        );
    }
    assert_eq!((first.seen().len(), second.seen().len()), (5, 3));
    let retried: Vec<_> =
        first.seen()[..3].iter().map(|(cx, _)| (cx.event_id, cx.occurred_at, cx.idempotency_key)).collect();
    assert_eq!(retried, [retried[0]; 3]);
}

async fn scenario_24_a_removal_that_overtakes_its_update_stands(world: &World) {
    let builder = listener::service(&Witness::default(), &Witness::default());
    let documents = builder.projected::<Copied<false>>(Documents);
    let rows = builder.projected(TotalsTable);
    let service = world.start(builder).await;
    let owner = world.broker(&TESTBED);
    let at = |index, event: RawEvent| event.with(|event| event.metadata.index = index);
    let steps = [
        (RawEvent::bumped(1, 1, world.now()), Some((1, 1))),
        (RawEvent::bumped(0, 3, world.now()), None),
        (RawEvent::bumped(2, 2, world.now()), None),
        (at(1, RawEvent::bumped(41, 4, world.now())), Some((41, 4))),
        (at(0, RawEvent::bumped(40, 4, world.now())), Some((41, 4))),
        (RawEvent::bumped(0, 9, world.now()).with(|event| event.metadata.stream = "other".into()), Some((41, 4))),
    ];
    for (handled, (event, expected)) in (1..).zip(steps) {
        publish(&*owner, event.sealed()).await;
        counts(&service, "messages_total", "OK", handled).await;
        assert_eq!(documents.get("c").await.unwrap().map(|found| (found.state.0, found.version)), expected);
        assert_eq!(rows.get("c").await.unwrap().map(|found| (found.state.0, found.version)), expected);
    }
}

async fn projections_end_at_the_newest_state_in_any_order(world: &World) {
    let builder = || listener::service(&Witness::default(), &Witness::default());
    let first = builder();
    let documents = first.projected::<Copied<false>>(Documents);
    let rows = first.projected(TotalsTable);
    let replicas = [world.start(first).await, world.start(builder()).await];
    let owner = world.broker(&TESTBED);
    let event = |n: u64| {
        RawEvent::bumped(n as i64 + 1, n / 10 + 1, world.now())
            .with(|event| event.metadata.aggregate_id = (n % 10).to_string())
    };
    let mut events: Vec<_> = (0..300).map(event).flat_map(|event| [event.sealed(), event.sealed()]).collect();
    fastrand::Rng::with_seed(24).shuffle(&mut events);
    join_all(events.into_iter().map(|event| publish(&*owner, event))).await;
    let counted =
        |label| replicas.iter().map(|replica| metric(&replica.metrics(), "subscriptions_total", label)).sum::<f64>();
    eventually("all of them", async || (counted("OK"), counted("duplicate")) == (900.0, 900.0)).await;

    for id in 0..10 {
        assert_eq!(
            documents.get(&id.to_string()).await.unwrap(),
            Some(Versioned { state: Copied(291 + id), version: 30 })
        );
        assert_eq!(rows.get(&id.to_string()).await.unwrap(), Some(Versioned { state: Copied(291 + id), version: 30 }));
    }
    let added = match world {
        World::Memory(system) => system.increments::<Tally>("testbed_listener").len() as i64,
        World::Real(real) => real.number("testbed_listener", "SELECT sum(count)::bigint FROM tallies").await,
    };
    assert_eq!(added, 300);
}

async fn a_reaction_sends_its_commands_once_or_not_at_all(world: &World) {
    let _listener = listening(world).await;
    let owner = world.broker(&TESTBED);
    let testbed = world.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = world.caller(PEER).await;
    for (text, error) in [("ungranted", "nor granted"), ("nowhere", "aggregate id")] {
        publish(&*owner, RawEvent::noted(text, Plain, world.now()).sealed()).await;
        assert!(take_from(world, DEAD).await.headers[names::headers::ERROR].contains(error));
    }
    let began = world.now();
    let twice = RawEvent::noted("twice", Plain, world.now());
    for event in [&twice, &twice, &RawEvent::noted("soon", Plain, began), &RawEvent::noted("next year", Plain, began)] {
        publish(&*owner, event.sealed()).await;
    }
    counts(&testbed, "messages_total", "OK", 3).await;
    assert!(world.now() - began >= Span::seconds(2), "the timer was early");
    assert_eq!(client.bump(call().to("c"), bump(0, Plain)).await.unwrap().response.total, 3);

    match world {
        World::Memory(system) => {
            system.advance(Duration::from_secs(364 * 86_400)).await;
            assert_eq!(metric(&_listener.2.metrics(), "outbox_pending", ""), 0.0);
            system.advance(Duration::from_secs(86_400)).await;
            assert_eq!(client.bump(call().to("c"), bump(0, Plain)).await.unwrap().response.total, 4);
        }
        World::Real(real) => {
            let status = ["outbox", "status", "--context", "testbed_listener"];
            eventually("an empty backlog", async || admin(real, &status).await.1.contains("Nothing is pending")).await;
            assert!(admin(real, &[&status[..], &["--timers"]].concat()).await.1.contains("testbed.command.bump"));
            let store =
                symbolon_runtime::adaptors::Postgres::new(&real.variables["TESTBED_LISTENER_DATABASE_URL"], 1).unwrap();
            assert_eq!(symbolon_engine::ports::Outbox::backlog(&store).await.unwrap().rows, 0);
        }
    }
}

async fn what_is_wrong_with_an_event_is_named(world: &World) {
    let (first, _, service) = listening(world).await;
    let owner = world.broker(&TESTBED);
    let good = || RawEvent::noted("", Plain, world.now());
    let now = world.now();
    for (event, error) in [
        (good().with(|event| event.metadata.event_id = "1".into()), "event_id"),
        (good().with(|event| event.metadata.aggregate_id = "\0".into()), "aggregate_id"),
        (good().with(|event| event.metadata.revision = u64::MAX), "revision"),
        (good().with(|event| event.metadata.occurred_at = Some(wire_time(now + Span::days(1)))), "ahead"),
    ] {
        publish(&*owner, event.sealed()).await;
        assert!(take_from(world, DEAD).await.headers[names::headers::ERROR].contains(error), "{error}");
    }
    publish(&*owner, good().with(|event| event.metadata.visibility = 2).sealed()).await;
    publish(&*owner, good().with(|event| event.number = BUMPED.kind.number).sealed()).await;
    counts(&service, "messages_refused_total", "wrong_visibility", 1).await;
    counts(&service, "messages_refused_total", "wrong_type", 1).await;
    assert!(first.seen().is_empty());
}

async fn a_kind_that_only_one_of_two_replicas_knows_is_handled(world: &World) {
    static OLDER: [&symbolon_wire::Kind; 1] = [&BUMPED.kind];
    let older = Service::builder(Manifest { subscriptions: &OLDER, ..LISTENER });
    let older = world
        .start(older.register(testbed_messaging::bumped("as_document", CopyTotal::<false>).kept_in(Documents)))
        .await;
    let owner = world.broker(&TESTBED);
    join_all((0..30).map(|_| publish(&*owner, RawEvent::noted("", Plain, world.now()).sealed()))).await;
    // More passes than there are attempts.
    eventually("four passes each", async || metric(&older.metrics(), "messages_total", "delayed") >= 120.0).await;

    let (first, _, _newer) = listening(world).await;
    eventually("all of them", async || first.seen().len() == 30).await;
    world.has_dead_letters(QUEUE, 0).await;
}

async fn a_slow_subscription_does_not_starve_the_others(world: &World) {
    let slow = Witness::obedient();
    let quick = Witness::default();
    let service = world.start(listener::service(&slow, &quick).limits(|limits| limits.concurrency = 24)).await;
    let owner = world.broker(&TESTBED);
    join_all((0..100).map(|_| publish(&*owner, RawEvent::noted("", Wait, world.now()).sealed()))).await;
    eventually("the quick one to finish", async || quick.seen().len() == 100).await;
    assert_eq!(slow.seen().len(), 4);

    slow.probe.as_ref().unwrap().release(100);
    counts(&service, "subscriptions_total", r#"first",outcome="OK"#, 100).await;
    assert_eq!((slow.seen().len(), quick.seen().len()), (100, 100));
}

#[tokio::test]
async fn an_incomplete_subscriber_does_not_start() {
    let witness = Witness::default;
    let service = Service::builder(LISTENER)
        .register(testbed_messaging::noted("twin", witness()))
        .register(testbed_messaging::noted("twin", witness()))
        .register(testbed_messaging::noted("no spaces", witness()));
    let foreign = Service::builder(PEER).register(testbed_messaging::noted("foreign", witness()));
    for (service, expected) in [
        (
            service,
            &["two subscriptions are named `twin`", "\"no spaces\"", "`testbed.event.bumped` has no subscription"][..],
        ),
        (foreign, &["broker.json does not send to `testbed_peer`"]),
    ] {
        let settings = symbolon_runtime::Settings::from_variables(service.manifest(), |_| None).unwrap();
        let error = service.start(settings).await.err().unwrap().to_string();
        assert!(expected.iter().all(|problem| error.contains(problem)), "{error}");
    }
}

#[tokio::test]
async fn scenario_11_and_20_events_that_kill_end_in_the_dead_queue_and_can_be_seen_there() {
    let world = World::with_listener().await;
    let (World::Real(real), owner) = (&world, world.broker(&TESTBED)) else { unreachable!() };
    let neighbours = || join_all((0..10).map(|_| publish(&*owner, RawEvent::noted("", Plain, now()).sealed())));
    neighbours().await;
    publish(&*owner, RawEvent::noted("", Abort, now()).sealed()).await;
    let mut poison = real.command(symbolon_tests::real::repository().join("target/python/bin/python"));
    poison.args(["../python/send_poison.py", "testbed", "testbed.event.noted"]);
    assert!(poison.status().await.unwrap().success());
    neighbours().await;

    let restart = async {
        loop {
            Process::spawn(real.program("testbed").arg("listener"), "testbed_listener").child.wait().await.unwrap();
        }
    };
    let receipts = async || {
        real.number("testbed_listener", "SELECT count(*) FROM symbolon.receipts WHERE subscription = 'first'").await
    };
    tokio::select! {
        () = restart => {},
        () = eventually("the rest", async || receipts().await == 20 && real.depth(DEAD).await == 2) => {},
    }
    let (_, listed) = admin(real, &["dead", "list"]).await;
    assert!(listed.contains("may kill its process") && listed.contains("cannot be parsed"), "{listed}");
    assert!(admin(real, &["dead", "discard", "--yes"]).await.1.contains("2 discarded"));
}

#[tokio::test]
async fn an_outage_longer_than_all_delays_dead_letters_nothing() {
    let mut real = Real::with_listener().await;
    let proxy = proxied(&mut real, "TESTBED_LISTENER_DATABASE_URL").await;
    let world = World::Real(Box::new(real));
    let (first, _, service) = listening(&world).await;
    let owner = world.broker(&TESTBED);
    proxy.set_down(true);
    let events = (1..=100).flat_map(|n| [RawEvent::noted("", Plain, now()), RawEvent::bumped(n, n as u64, now())]);
    join_all(events.map(|event| publish(&*owner, event.sealed()))).await;
    // The outage's length is what is tested: the delays add up to two seconds.
    tokio::time::sleep(Duration::from_secs(6)).await;
    assert_eq!(metric(&service.metrics(), "subscriptions_total", ""), 0.0);

    proxy.set_down(false);
    counts(&service, "subscriptions_total", "OK", 600).await;
    assert_eq!((first.seen().len(), metric(&service.metrics(), "subscriptions_total", "retried")), (100, 0.0));
    world.has_dead_letters(QUEUE, 0).await;
}

#[tokio::test]
async fn an_effect_that_fails_during_an_outage_is_not_run_again_until_that_is_over() {
    let mut real = Real::with_listener().await;
    let proxy = proxied(&mut real, "TESTBED_LISTENER_DATABASE_URL").await;
    let world = World::Real(Box::new(real));
    let effect = Witness::obedient();
    let service = Service::builder(LISTENER)
        .register(testbed_messaging::bumped("copy", CopyTotal::<false>).kept_in(Documents))
        .register(testbed_messaging::noted("effect", effect.clone()));
    let service = world.start(service.limits(|limits| limits.handler_timeout = Duration::from_millis(500))).await;
    publish(&*world.broker(&TESTBED), RawEvent::noted("", Wait, now()).sealed()).await;
    let probe = effect.probe.as_ref().unwrap();
    probe.waiting(1).await;
    proxy.set_down(true);
    // The outage's length is what is tested: the handler runs out of time early in it.
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(effect.seen().len(), 1);

    probe.release(1);
    proxy.set_down(false);
    counts(&service, "subscriptions_total", "OK", 1).await;
}

#[tokio::test]
async fn an_event_waits_for_its_subscriber_and_can_be_sent_again() {
    let mut real = Real::with_listener().await;
    real.channel("inspector").await.queue_delete(QUEUE.into(), Default::default()).await.unwrap();
    let owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    client.bump(call().to("c"), bump(5, Plain)).await.unwrap();
    eventually("a return", async || metric(&owner.metrics(), "outbox_attempts_total", "returned") > 0.0).await;

    real.provision().await;
    let service = real.start(listener::service(&Witness::default(), &Witness::default())).await;
    counts(&service, "subscriptions_total", "OK", 3).await;
    eventually("its row to finish", async || real.count("symbolon.pending").await == 0).await;

    real.execute_in("testbed_listener", "DELETE FROM symbolon.receipts WHERE subscription = 'tally'; TRUNCATE tallies")
        .await;
    let resend =
        async |more: &[&str]| admin(&real, &[&["outbox", "resend", "--context", "testbed"], more].concat()).await.1;
    assert!(
        resend(&["--kind", "noted"]).await.starts_with("0 events")
            && resend(&["--dry-run"]).await.contains("Would publish 1")
    );
    assert!(resend(&["--kind", "bumped", "--newer-than", "1h"]).await.starts_with("1 events"));
    counts(&service, "subscriptions_total", "duplicate", 2).await;
    counts(&service, "subscriptions_total", "OK", 4).await;
    assert_eq!(real.number("testbed_listener", "SELECT count FROM tallies").await, 1);
}
