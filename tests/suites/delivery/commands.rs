//! The command table of docs/guarantees.md, on both sets of adaptors.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use symbolon_core::{Actor, CallError, Code, Committed};
use symbolon_engine::ports::{Message, Verdict};
use symbolon_runtime::Service;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{GATEWAY, PEER, TESTBED, eventually, soon};
use symbolon_wire::envelope::{open, open_reply};
use symbolon_wire::metadata::{EventMetadata, wire_time};
use testbed_messaging::kinds::BUMP;
use testbed_model::TestbedCommands;
use testbed_model::v1::Behaviour::*;
use testbed_model::v1::*;

use crate::conformance::{ByHand, World, on_both, refusal};
use crate::support::*;

on_both! {
    scenario_6_twins_on_two_replicas_have_one_effect,
    scenario_8_the_same_command_gets_the_same_answer_and_runs_nothing,
    a_rejection_stands_even_when_it_would_now_succeed,
    another_command_under_a_successes_id_is_a_conflict,
    a_stale_command_can_be_corrected_under_its_id,
    order_and_unknown_fields_are_no_difference,
    a_request_id_is_answered_once,
    scenario_9_and_12_a_retry_runs_and_knows_its_caller,
    scenario_10_a_fault_commits_nothing_and_is_dead_lettered,
    a_one_way_command_runs_or_is_dead_lettered,
    what_is_too_old_or_too_new_is_not_run,
    a_fact_carries_its_place_in_history,
    versions_outlive_a_removal,
    five_hundred_commands_on_one_aggregate_give_versions_one_to_500,
    scenario_21_a_nul_fails_its_own_command_alone,
}

async fn two_replicas(world: &World) -> (Arc<Probe>, [Service; 2]) {
    let probe = Probe::new();
    let replicas = [world.start(testbed::service(&probe)).await, world.start(testbed::service(&probe)).await];
    (probe, replicas)
}

async fn assert_stored(world: &World, successes: i64, rejections: i64) {
    let counts = match world {
        World::Memory(system) => {
            let stored = system.stored("testbed");
            vec![stored.successes as i64, stored.rejections as i64, stored.staged as i64, stored.versions as i64]
        }
        World::Real(real) => {
            let counted = [
                "outcomes WHERE place IS NOT NULL AND version IS NOT NULL",
                "outcomes WHERE place IS NOT NULL AND version IS NULL",
                "messages WHERE is_event",
                "aggregates, generate_series(1, version)",
            ];
            join_all(counted.map(async |rows| real.count(&format!("symbolon.{rows}")).await)).await
        }
    };
    assert_eq!(counts, [successes, rejections, successes, successes], "successes, rejections, facts and versions");
}

fn total(total: i64, version: u64) -> Committed<Total> {
    Committed { response: Total { total }, version }
}

pub(crate) fn answer(reply: Message) -> Result<Option<u64>, Code> {
    let (metadata, answer) = open_reply(reply.body, BUMP.kind.reply_number, &[]).unwrap();
    answer.map(|_| metadata.version).map_err(|refusal| refusal.code)
}

pub(crate) async fn take_from(world: &World, queue: &str) -> Message {
    if let World::Real(real) = world {
        let delivery = take(real, queue).await;
        let headers = delivery.properties.headers().iter().flat_map(|headers| headers.inner());
        let headers =
            headers.filter_map(|(name, value)| Some((name.to_string(), value.as_long_string()?.to_string()))).collect();
        return Message { headers, body: delivery.data.into(), ..Default::default() };
    }
    let mut consumer = world.broker(&TESTBED).consume(queue).await.unwrap();
    let delivery = soon(queue, consumer.next()).await.unwrap();
    (delivery.settle)(Verdict::Acknowledge);
    delivery.message
}

async fn scenario_6_twins_on_two_replicas_have_one_effect(world: &World) {
    let probe = Probe::new();
    let (_caller, client) = world.caller(PEER).await;
    // With room for one command each, each replica gets one twin.
    let replica = || world.start(testbed::service(&probe).limits(|limits| limits.concurrency = 1));
    let _replicas = (replica().await, replica().await);
    let command = call().to("c");
    let (first, second, ()) =
        tokio::join!(client.bump(command.clone(), bump(5, Wait)), client.bump(command, bump(5, Wait)), async {
            soon("both to decide", probe.waiting(2)).await;
            probe.release(2);
        });
    assert_eq!((first, second, probe.runs()), (Ok(total(5, 1)), Ok(total(5, 1)), 2));
    assert_stored(world, 1, 0).await;
}

async fn scenario_8_the_same_command_gets_the_same_answer_and_runs_nothing(world: &World) {
    let (probe, _replicas) = two_replicas(world).await;
    let (_caller, client) = world.caller(GATEWAY).await;
    let command = call().acting_as(Actor::new("ada")).to("c");
    assert_eq!(client.bump(command.clone(), bump(5, Plain)).await, Ok(total(5, 1)));
    assert_eq!(client.bump(call().to("c"), bump(1, Plain)).await, Ok(total(6, 2)));
    let with_other_roles = call().acting_as(Actor::new("ada").with_role("editor")).to("c").with_id(command.command_id);
    for again in [command.clone(), command, with_other_roles] {
        assert_eq!(client.bump(again, bump(5, Plain)).await, Ok(total(5, 1)));
    }
    assert_eq!(probe.runs(), 2);
    assert_stored(world, 2, 0).await;
}

async fn a_rejection_stands_even_when_it_would_now_succeed(world: &World) {
    let (probe, _replicas) = two_replicas(world).await;
    let (_caller, client) = world.caller(PEER).await;
    let early = call().to("c").expecting(1);
    let objected = call().to("c");
    for round in 0..2 {
        assert_eq!(refusal(client.bump(early.clone(), bump(1, Plain)).await).code, Code::VersionConflict);
        assert_eq!(client.bump(objected.clone(), bump(1, Reject)).await, Err(CallError::Rejected(Objection::AskedFor)));
        if round == 0 {
            assert_eq!(client.bump(call().to("c").expecting(0), bump(7, Plain)).await, Ok(total(7, 1)));
        }
    }
    assert_eq!(probe.runs(), 2);
    assert_stored(world, 1, 2).await;
}

async fn another_command_under_a_successes_id_is_a_conflict(world: &World) {
    let _replicas = two_replicas(world).await;
    let (_gateway, gateway) = world.caller(GATEWAY).await;
    let (_peer, peer) = world.caller(PEER).await;
    let command = call().to("c");
    let id = command.command_id;
    gateway.bump(command.clone(), bump(5, Plain)).await.unwrap();
    for (other, amount) in [
        (command.clone(), 6),
        (call().to("d"), 5),
        (command.clone().expecting(0), 5),
        (call().acting_as(Actor::new("ada")).to("c"), 5),
    ] {
        let conflict = refusal(gateway.bump(other.with_id(id), bump(amount, Plain)).await);
        assert_eq!(conflict.to_string(), "IDENTITY_CONFLICT: this command id was used before for something else");
    }
    assert_eq!(
        refusal(gateway.bump_row(command.clone(), BumpRow { bump: bump(5, Plain) }).await).code,
        Code::IdentityConflict
    );
    assert_eq!(peer.bump(command, bump(5, Plain)).await, Ok(total(10, 2)), "another caller's ids are its own");
    assert_stored(world, 2, 0).await;
}

async fn a_stale_command_can_be_corrected_under_its_id(world: &World) {
    let _replicas = two_replicas(world).await;
    let (_caller, client) = world.caller(PEER).await;
    let command = call().to("c");
    for (expected, code) in [
        (4, Some(Code::VersionConflict)),
        (0, None),
        (4, Some(Code::VersionConflict)),
        (1, Some(Code::IdentityConflict)),
    ] {
        let result = client.bump(command.clone().expecting(expected), bump(1, Plain)).await;
        assert_eq!(result.is_err().then(|| refusal(result).code), code);
    }
    assert_stored(world, 1, 1).await;
}

async fn order_and_unknown_fields_are_no_difference(world: &World) {
    let (probe, _replicas) = two_replicas(world).await;
    let mut peer = ByHand::new(world, &PEER).await;
    let amount = &b"\x08\x05"[..];
    let a = &b"\x22\x06\x0a\x01a\x12\x011"[..];
    let b = &b"\x22\x06\x0a\x01b\x12\x012"[..];
    let unknown = &b"\x78\x01"[..];
    let first = Raw::bump(&peer.address, world.now(), Bump::default())
        .with(|raw| raw.payload = [amount, a, b, unknown].concat());
    assert_eq!(answer(peer.ask(&first).await), Ok(Some(1)));
    if let World::Real(real) = world {
        // As if an older schema, which saw fewer fields, had made the fingerprint.
        real.execute(
            "UPDATE symbolon.outcomes SET fingerprint = substring(fingerprint FOR 16) || decode(md5('older'), 'hex')",
        )
        .await;
    }
    assert_eq!(
        answer(peer.ask(&first.again().with(|raw| raw.payload = [b, unknown, a, amount].concat())).await),
        Ok(Some(1))
    );
    assert_eq!(
        answer(peer.ask(&first.again().with(|raw| raw.payload = [amount, a].concat())).await),
        Err(Code::IdentityConflict)
    );
    assert_eq!(probe.runs(), 1);
    assert_stored(world, 1, 0).await;
}

async fn a_request_id_is_answered_once(world: &World) {
    let _replicas = two_replicas(world).await;
    let mut peer = ByHand::new(world, &PEER).await;
    let mut elsewhere = ByHand::new(world, &PEER).await;
    let request = Raw::bump(&peer.address, world.now(), bump(5, Plain))
        .with(|raw| raw.metadata.request_id.make_ascii_uppercase());
    let saved = peer.ask(&request).await;
    assert_eq!(saved.correlation_id, request.metadata.request_id);

    let other_command = Raw::bump(&peer.address, world.now(), bump(5, Plain))
        .with(|raw| raw.metadata.request_id.clone_from(&request.metadata.request_id));
    assert_eq!(answer(peer.ask(&other_command).await), Err(Code::IdentityConflict));
    let other_address = request.clone().with(|raw| raw.message.reply_to.clone_from(&elsewhere.address));
    assert_eq!(answer(elsewhere.ask(&other_address).await), Err(Code::IdentityConflict));
    assert_eq!(peer.ask(&request).await.body, saved.body);
    assert_stored(world, 1, 0).await;
}

async fn scenario_9_and_12_a_retry_runs_and_knows_its_caller(world: &World) {
    let (probe, _replicas) = two_replicas(world).await;
    let (_caller, client) = world.caller(GATEWAY).await;
    let command = call().once().acting_as(Actor::new("ada")).to("c");
    assert_eq!(client.bump(command.clone(), bump(5, FailOnce)).await, Ok(total(5, 1)));
    assert_eq!(
        (client.bump(command, bump(5, FailOnce)).await, probe.runs()),
        (Ok(total(5, 1)), 2),
        "it was stored under its caller"
    );
    assert_stored(world, 1, 0).await;
}

async fn scenario_10_a_fault_commits_nothing_and_is_dead_lettered(world: &World) {
    let (probe, _replicas) = two_replicas(world).await;
    let (_caller, client) = world.caller(PEER).await;
    for (fault, attempts, error) in
        [(Panic, "1", "panicked"), (UnsafeResult, "1", "total"), (FailForGood, "1", "…"), (FailAlways, "3", "detail")]
    {
        let result = client.bump(call().to("c"), bump(1, fault)).await;
        assert!(
            matches!(&result, Err(CallError::OutcomeUnknown(cause)) if cause.starts_with("INTERNAL") && !cause.contains(testbed::DETAIL)),
            "{result:?}"
        );
        let dead = take_from(world, "testbed.commands.dead").await.headers;
        assert_eq!((&*dead["x-symbolon-caller"], &*dead["x-symbolon-attempts"]), ("testbed_peer", attempts));
        assert!(dead["x-symbolon-error"].contains(error) && dead["x-symbolon-error"].len() < 1100, "{fault:?}");
    }
    assert_eq!(probe.runs(), 6);
    assert_stored(world, 0, 0).await;
}

async fn a_one_way_command_runs_or_is_dead_lettered(world: &World) {
    let (probe, _replicas) = two_replicas(world).await;
    let mut peer = ByHand::new(world, &PEER).await;
    let one_way = |behaviour| Raw::bump("", world.now(), bump(1, behaviour)).with(|raw| raw.metadata.deadline = None);
    let applied = one_way(Plain);
    peer.send(&applied).await;
    take_from(world, "testbed_listener.events.testbed").await;
    peer.send(&applied).await;
    peer.send(&one_way(Reject)).await;
    assert!(
        take_from(world, "testbed.commands.dead").await.headers["x-symbolon-error"].contains("OBJECTION_ASKED_FOR")
    );
    assert_eq!(answer(peer.ask(&Raw::bump(&peer.address, world.now(), bump(1, Plain))).await), Ok(Some(2)));
    assert_eq!(probe.runs(), 3);
    assert_stored(world, 2, 0).await;
}

async fn what_is_too_old_or_too_new_is_not_run(world: &World) {
    let (probe, replicas) = two_replicas(world).await;
    let mut peer = ByHand::new(world, &PEER).await;
    let now = world.now();
    let good = Raw::bump(&peer.address, world.now(), bump(1, Plain));
    for (field, invalid) in [
        ("metadata.command_id", good.again().with(|raw| raw.metadata.command_id.clear())),
        ("metadata.aggregate_id", good.again().with(|raw| raw.metadata.aggregate_id = "c".repeat(256))),
        ("metadata.issued_at", good.again().with(|raw| raw.metadata.issued_at = None)),
        (
            "metadata.issued_at",
            good.again().with(|raw| raw.metadata.issued_at = Some(wire_time(now + Duration::from_secs(4000)))),
        ),
    ] {
        assert_eq!(peer.refusal(&invalid).await.field, field);
    }
    let forged = [
        ("x-symbolon-caller".to_owned(), "testbed_gateway".to_owned()),
        ("x-symbolon-attempts".to_owned(), "2".to_owned()),
    ];
    for (error, attempts, request) in [
        (
            "retention",
            "1",
            good.again().with(|raw| raw.metadata.issued_at = Some(wire_time(now - Duration::from_secs(31 * 86_400)))),
        ),
        (
            "does not know",
            "3",
            good.again().with(|raw| (raw.number, raw.message.message_type) = (99, "testbed.command.newer".into())),
        ),
    ] {
        peer.send(&request.with(|raw| raw.message.headers = forged.clone().into())).await;
        let dead = take_from(world, "testbed.commands.dead").await.headers;
        assert!(dead["x-symbolon-error"].contains(error), "{dead:?}");
        assert_eq!(
            (&*dead["x-symbolon-caller"], &*dead["x-symbolon-attempts"]),
            ("testbed_peer", attempts),
            "forged headers count for nothing"
        );
    }
    peer.send(&good.again().with(|raw| raw.metadata.visibility = 2)).await;
    let refused = || {
        replicas
            .iter()
            .map(|replica| metric(&replica.metrics(), "messages_refused_total", "wrong_visibility"))
            .sum::<f64>()
    };
    eventually("the refusal", async || refused() == 1.0).await;
    assert_eq!(probe.runs(), 0);
}

async fn a_fact_carries_its_place_in_history(world: &World) {
    let _replicas = two_replicas(world).await;
    let peer = ByHand::new(world, &PEER).await;
    let trace = ("traceparent".to_owned(), "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01".to_owned());
    let before = world.now();
    // A command runs even after its caller has stopped waiting.
    let late = Raw::bump(&peer.address, before - Duration::from_secs(3600), bump(9, Plain)).with(|raw| {
        raw.metadata.correlation_id = "action-1".into();
        raw.message.headers = [trace.clone()].into();
    });
    peer.send(&late).await;
    let event = take_from(world, "testbed_listener.events.testbed").await;
    let opened = open::<EventMetadata>(event.body, |_| true).unwrap();
    let fact = opened.metadata;
    assert_eq!((&*fact.stream, &*fact.aggregate_id, fact.revision, fact.index), ("counter", "c", 1, 0));
    assert_eq!(
        (&*fact.correlation_id, fact.causation_id, event.headers.get(&trace.0)),
        ("action-1", late.metadata.request_id, Some(&trace.1))
    );
    assert!(fact.occurred_at.unwrap().seconds >= before.timestamp());
    assert_eq!(testbed_messaging::codec::decode(&opened.member.unwrap().1), Ok(Bumped { total: 9 }));
}

async fn versions_outlive_a_removal(world: &World) {
    let _replicas = two_replicas(world).await;
    let (_caller, client) = world.caller(PEER).await;
    for (version, (note, expected)) in (1..).zip([("", 5), ("remove", 0), ("", 5)]) {
        let command = Bump { note: note.into(), ..bump(5, Plain) };
        assert_eq!(client.bump(call().to("c"), command.clone()).await, Ok(total(expected, version)));
        assert_eq!(client.bump_row(call().to("c"), BumpRow { bump: command }).await, Ok(total(expected, version)));
    }
    assert_stored(world, 6, 0).await;
}

async fn five_hundred_commands_on_one_aggregate_give_versions_one_to_500(world: &World) {
    let _replicas = two_replicas(world).await;
    let (_caller, client) = world.caller(PEER).await;
    let answers = join_all((0..500).map(|_| client.bump(call().to("hot"), bump(2, Plain)))).await;
    let mut answers: Vec<_> = answers.into_iter().map(Result::unwrap).collect();
    answers.sort_by_key(|answer| answer.version);
    assert!(answers.into_iter().eq((1..=500).map(|n| total(2 * n, n.unsigned_abs()))));
    assert_stored(world, 500, 0).await;
}

async fn scenario_21_a_nul_fails_its_own_command_alone(world: &World) {
    let _replicas = two_replicas(world).await;
    let (_caller, client) = world.caller(PEER).await;
    let note = |n| if n == 20 { "a\0b" } else { r"\u0000" };
    let answers = join_all((0..40).map(|n| {
        client.bump(call().correlated_with("\0").to(n.to_string()), Bump { note: note(n).into(), ..bump(1, Plain) })
    }))
    .await;
    let mut failed: Vec<_> = answers.into_iter().filter(Result::is_err).collect();
    assert_eq!(failed.len(), 1);
    assert_eq!(
        refusal(failed.remove(0)).to_string(),
        "INVALID_ARGUMENT: a string holds U+0000, which cannot be stored"
    );
    assert_eq!(refusal(client.bump(call().to("\0"), bump(1, Plain)).await).field, "metadata.aggregate_id");
    assert_stored(world, 39, 1).await;
}

#[tokio::test]
async fn one_id_collects_only_so_many_rejections() {
    let world = World::memory();
    let _replicas = two_replicas(&world).await;
    let (_caller, client) = world.caller(PEER).await;
    let command = call().to("c");
    for expected in 1..=101 {
        let code = refusal(client.bump(command.clone().expecting(expected), bump(1, Plain)).await).code;
        assert_eq!(code, if expected <= 100 { Code::VersionConflict } else { Code::IdentityConflict });
    }
}
