//! That the ledger can fail, seeded schedules, and seeded nonsense. `tests/run` runs the campaign itself.

use std::time::Duration;

use symbolon_engine::ports::Message;
use symbolon_testkit::System;
use symbolon_tests::chaos::campaign::Campaign;
use symbolon_tests::chaos::flaws::Flaw;
use symbolon_tests::chaos::postmortem::Place;
use symbolon_tests::chaos::{Fault, simulation};
use symbolon_tests::listener::{self, Witness};
use symbolon_tests::real::repository;
use symbolon_tests::testbed::{self, Probe};
use symbolon_wire::names::headers;
use testbed_model::v1::Behaviour;

use crate::support::*;

/// Gives the places of the messages that took no effect.
async fn is_caught(flaw: Flaw, fault: Fault, finding: &str) -> Vec<Place> {
    // Whether a fault meets a message at the right step is up to the machine.
    for seed in 0..5 {
        let campaign = Campaign { seed, length: Duration::from_secs(4), faults: vec![fault], flaw: Some(flaw) };
        let outcome = campaign.run(None).await;
        let Some(postmortem) = outcome.postmortem else { continue };
        assert!(postmortem.folder.join("replicas.log").exists());
        std::fs::remove_dir_all(postmortem.folder).unwrap();
        if outcome.ledger.broken.contains_key(finding) {
            return postmortem.missing.into_keys().collect();
        }
    }
    panic!("the ledger never said that {finding}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_ledger_catches_an_acknowledgement_before_the_commit() {
    assert_eq!(is_caught(Flaw::AcknowledgesFirst, Fault::Kill, "a fact was lost").await, [Place::Nowhere]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_ledger_catches_a_skipped_receipt() {
    is_caught(Flaw::SkipsReceipts, Fault::Kill, "a fact was applied twice").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_ledger_catches_an_ignored_return() {
    assert_eq!(is_caught(Flaw::IgnoresReturns, Fault::Unbind, "a fact was lost").await, [Place::Nowhere]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_ledger_catches_a_stall_and_finds_its_messages() {
    assert_eq!(is_caught(Flaw::Stalls, Fault::Freeze, "messages stalled").await, [Place::Unacknowledged]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_ledger_catches_a_chain_that_is_answered_though_it_lost_its_race() {
    is_caught(Flaw::AnswersLostChains, Fault::Freeze, "a command was lost").await;
}

#[test]
fn seeded_schedules_catch_that_chain_too() {
    let is_caught =
        |seed| simulation::run(seed, Some(Flaw::AnswersLostChains)).0.broken.contains_key("a command was lost");
    assert!((0..100).any(is_caught));
}

#[test]
fn seeded_schedules_lose_and_double_nothing_and_can_be_replayed() {
    let runs = Vec::from_iter((0..100).map(|seed| simulation::run(seed, None)));
    for (seed, (ledger, order)) in (0..).zip(&runs) {
        assert!(ledger.broken.is_empty() && ledger.acknowledged > 0, "seed {seed}: {ledger:?}");
        assert!(seed >= 20 || simulation::run(seed, None).1 == *order, "seed {seed} ran another way");
    }
    assert!(runs.iter().map(|(ledger, _)| ledger.settled_by_retry).sum::<usize>() > 100);
}

fn garble(bytes: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let at = random.usize(..=bytes.len());
    let byte = random.choice([0, 0x0a, b'.', b'-', b'9', 0x7f, 0xff]).unwrap();
    match random.u8(..8) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, byte),
        2 if at < bytes.len() => bytes[at] = byte,
        3 => bytes.extend_from_within(at..),
        _ => {}
    }
    bytes
}

#[tokio::test]
async fn no_garbled_envelope_address_or_retry_header_is_left_unsettled() {
    let system = System::of(repository().join("tests/owners"));
    let mut random = fastrand::Rng::with_seed(1);
    let owner = system.start_apart(testbed::service(&Probe::new())).await;
    let subscriber = system.start_apart(listener::service(&Witness::obedient(), &Witness::default())).await;
    for turn in 0..3000 {
        let behaviour = random.choice([Behaviour::Plain, Behaviour::FailAlways]).unwrap();
        let command = Raw::bump(&new_address("testbed_peer"), system.now(), bump(1, behaviour)).sealed();
        let event = RawEvent::noted("text", behaviour, system.now()).sealed();
        let retry = |context: &str, queue: &str, message| Message {
            exchange: format!("{context}.due"),
            routing_key: queue.to_owned(),
            ..message
        };
        let (sender, caller, mut message) = match turn % 4 {
            0 => ("testbed_peer", "", command),
            1 => ("testbed", "", event),
            2 => ("testbed", "testbed_peer", retry("testbed", "testbed.commands", command)),
            _ => ("testbed_listener", "testbed", retry("testbed_listener", "testbed_listener.events.testbed", event)),
        };
        message.body = garble(&message.body, &mut random).into();
        let mut text = |text: &str| String::from_utf8_lossy(&garble(text.as_bytes(), &mut random)).into_owned();
        message.reply_to = text(&message.reply_to);
        let counts = [(headers::ATTEMPTS, "18446744073709551615"), (headers::PASSES, "1")];
        let all = counts.into_iter().chain([(headers::CALLER, caller), (headers::SUBSCRIPTION, "first")]);
        message.headers.extend(all.map(|(name, value)| (name.to_owned(), text(value))));
        publish(&*system.broker_of(sender), message).await;
    }
    system.advance(Duration::from_secs(120)).await;
    let refused = [&owner, &subscriber].map(|service| metric(&service.metrics(), "messages_refused_total", ""));
    assert!(refused.iter().all(|count| (100.0..1400.0).contains(count)), "{refused:?}");

    // What a panic left unsettled would come again now.
    drop((owner, subscriber));
    let again = [testbed::service(&Probe::new()), listener::service(&Witness::default(), &Witness::default())];
    for service in again {
        let service = system.start_apart(service).await;
        system.settle().await;
        assert_eq!(
            ["messages_total", "messages_refused_total"].map(|name| metric(&service.metrics(), name, "")),
            [0.0; 2]
        );
    }
}
