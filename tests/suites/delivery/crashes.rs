//! Real processes, killed and frozen.

use std::collections::HashSet;

use futures_util::future::join_all;
use rustix::process::Signal;
use symbolon_tests::mortal::POINTS;
use symbolon_tests::real::Real;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{PEER, TESTBED, eventually};
use testbed_model::TestbedCommands;
use testbed_model::v1::Behaviour::*;

use crate::conformance::{ByHand, World};
use crate::support::*;

const EVENTS: &str = "testbed_listener.events.testbed";

async fn stopped_at(real: &Real, point: &str, waiters: usize) -> Process {
    let mut doomed = Process::spawn(real.program("testbed").env("TESTBED_STOPS_AT", point), "testbed");
    for _ in 0..waiters {
        doomed.handler_waits().await;
    }
    doomed
}

async fn outbox_drains(real: &Real) {
    eventually("the commit", async || real.count("symbolon.messages").await == 1).await;
    real.until_published("testbed").await;
}

#[tokio::test]
async fn scenario_22_a_kill_at_any_step_leaves_one_effect_and_one_reply() {
    join_all(POINTS.map(async |(point, waiters)| {
        let world = World::real().await;
        let World::Real(real) = &world else { unreachable!() };
        let mut peer = ByHand::new(&world, &PEER).await;
        let request = Raw::bump(&peer.address, now(), bump(5, Plain));
        peer.send(&request).await;
        stopped_at(real, point, waiters).await.child.kill().await.unwrap();

        let survivor = real.start(testbed::service(&Probe::new())).await;
        outbox_drains(real).await;
        // Its answer marks the end of the replies.
        let last = Raw::echo("testbed_peer").with(|raw| raw.message.reply_to.clone_from(&peer.address));
        let mut replies = vec![peer.ask(&request).await.body];
        peer.send(&last).await;
        while let reply = peer.reply().await
            && reply.correlation_id != last.metadata.request_id
        {
            replies.push(reply.body);
        }
        survivor.stop().await;
        assert!(replies.iter().all(|reply| *reply == replies[0]), "{point}");

        let mut events = HashSet::new();
        for _ in 0..real.depth(EVENTS).await {
            let event = take(real, EVENTS).await;
            events.insert((event.properties.message_id().clone(), event.data));
        }
        let effects = real
            .count(
                "symbolon.aggregates, symbolon.outcomes o WHERE aggregates.version = 1 AND state::json->>'total' = '5'",
            )
            .await;
        assert_eq!((effects, events.len(), real.depth("testbed.commands.dead").await), (1, 1, 0), "{point}");
    }))
    .await;
}

#[tokio::test]
async fn scenario_5_a_frozen_relay_is_replaced_and_then_changes_nothing() {
    let world = World::real().await;
    let World::Real(real) = &world else { unreachable!() };
    let peer = ByHand::new(&world, &PEER).await;
    peer.send(&Raw::bump(&peer.address, now(), bump(5, Plain))).await;
    let mut frozen = stopped_at(real, "confirmed", 2).await;
    frozen.signal(Signal::STOP);

    let successor = real.start(testbed::service(&Probe::new())).await;
    outbox_drains(real).await;
    assert_eq!(metric(&successor.metrics(), "outbox_repeats_total", ""), 1.0);
    successor.stop().await;
    real.execute(
        "CREATE TABLE marks (); GRANT INSERT ON marks TO PUBLIC;
         CREATE FUNCTION note_mark() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO marks DEFAULT VALUES; RETURN NULL; END';
         CREATE TRIGGER note_mark AFTER DELETE ON symbolon.unconfirmed EXECUTE FUNCTION note_mark()",
    )
    .await;
    frozen.signal(Signal::CONT);
    frozen.release().await;
    frozen.release().await;
    eventually("its stale mark", async || real.count("marks").await > 0).await;
    assert_eq!(real.count("symbolon.pending WHERE routing_key LIKE 'testbed.event.%'").await, 0);
}

#[tokio::test]
async fn scenario_11_a_command_that_kills_its_process_takes_no_neighbour_along() {
    let real = Real::testbed().await;
    let (_caller, client) = real.caller(PEER).await;
    let broker = symbolon_runtime::adaptors::Amqp::new("testbed_peer", &real.settings(&PEER)).unwrap();
    let neighbours =
        |range: std::ops::Range<u32>| join_all(range.map(|n| client.bump(call().to(n.to_string()), bump(1, Plain))));
    let supervise = async {
        eventually("the first neighbours", async || real.depth("testbed.commands").await == 10).await;
        symbolon_engine::ports::Broker::publish(&broker, Raw::bump("", now(), bump(1, Abort)).sealed()).await;
        let restart = async {
            loop {
                Process::spawn(&mut real.program(TESTBED.context), TESTBED.context).child.wait().await.unwrap();
            }
        };
        let rest = async {
            assert!(neighbours(10..20).await.iter().all(Result::is_ok));
            take(&real, "testbed.commands.dead").await;
            eventually("every reply", async || real.count("symbolon.pending").await == 0).await;
        };
        tokio::select! { () = restart => {}, () = rest => {} }
    };
    let (first, ()) = tokio::join!(neighbours(0..10), supervise);
    assert!(first.iter().all(Result::is_ok));
    assert_eq!(
        (real.count("symbolon.aggregates WHERE version = 1").await, real.depth("testbed.commands.dead").await),
        (20, 0)
    );
}
