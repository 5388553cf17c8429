//! Commands that wait for one aggregate are decided one after another, and committed together.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use symbolon_core::Code;
use symbolon_core::staged::Change;
use symbolon_runtime::Service;
use symbolon_runtime::storage::{Collection, Commit, Lookup, State};
use symbolon_tests::real::Real;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{PEER, TESTBED, soon};
use symbolon_wire::envelope::open;
use symbolon_wire::metadata::EventMetadata;
use testbed_model::TestbedCommands;
use testbed_model::v1::Behaviour::*;
use testbed_model::v1::*;

use crate::commands::{answer, take_from};
use crate::conformance::{ByHand, World, on_both};
use crate::support::*;

on_both! {
    each_member_decides_on_what_the_one_before_staged,
    members_that_fail_leave_the_others_right,
    a_chain_that_loses_its_race_is_decided_again_with_its_rejections,
    a_slow_member_does_not_hold_up_the_answers_before_it,
    twins_in_one_line_run_once,
    a_lost_race_does_not_excuse_a_fault_on_committed_state,
}

const EVENTS: &str = "testbed_listener.events.testbed";

/// A replica whose line for the counter `c` is held up by one command, which adds 100.
struct HeldLine<'a> {
    world: &'a World,
    probe: Arc<Probe>,
    owner: Service,
    peer: ByHand,
}

impl<'a> HeldLine<'a> {
    async fn new(world: &'a World) -> Self {
        let probe = Probe::new();
        let owner = world.start(testbed::service(&probe)).await;
        let peer = ByHand::new(world, &PEER).await;
        peer.send(&Raw::bump("", world.now(), bump(100, Wait))).await;
        soon("the first command", probe.waiting(1)).await;
        Self { world, probe, owner, peer }
    }

    fn request(&self, command: Bump) -> Raw {
        Raw::bump(&self.peer.address, self.world.now(), command)
    }

    /// Returns once all are in the line.
    async fn line_up(&mut self, requests: &[Raw]) {
        for request in requests {
            self.peer.send(request).await;
        }
        // Deliveries begin in order, so the refusal of this one comes after the others have joined.
        let invalid = self.request(Bump::default()).with(|raw| raw.metadata.aggregate_id.clear());
        assert_eq!(answer(self.peer.ask(&invalid).await), Err(Code::InvalidArgument));
    }

    /// The version or the refusal that each request gets.
    async fn answers(&mut self, requests: &[Raw]) -> Vec<Result<u64, Code>> {
        let mut replies = HashMap::new();
        while replies.len() < requests.len() {
            let reply = self.peer.reply().await;
            replies.insert(reply.correlation_id.clone(), answer(reply).map(Option::unwrap));
        }
        requests.iter().map(|request| replies[&request.metadata.request_id]).collect()
    }

    async fn run(&mut self, requests: &[Raw]) -> Vec<Result<u64, Code>> {
        self.line_up(requests).await;
        self.probe.release(1);
        self.answers(requests).await
    }

    async fn stored_total(&self) -> (u64, i64) {
        let lookup =
            Lookup { collection: Collection::of_documents("counter"), aggregate_id: "c".into(), commands: vec![] };
        let loaded = self.world.store(&TESTBED).load(lookup).await.unwrap();
        let Some(State::Document { json, .. }) = loaded.state else { panic!("there is no counter") };
        (loaded.version, serde_json::from_str::<serde_json::Value>(&json).unwrap()["total"].as_i64().unwrap())
    }

    /// The revision and the total of the next facts, in order of revision.
    async fn facts(&self, count: usize) -> Vec<(u64, i64)> {
        let mut facts = Vec::new();
        for _ in 0..count {
            let opened = open::<EventMetadata>(take_from(self.world, EVENTS).await.body, |_| true).unwrap();
            let Bumped { total } = testbed_messaging::codec::decode(&opened.member.unwrap().1).unwrap();
            facts.push((opened.metadata.revision, total));
        }
        facts.sort_unstable();
        facts
    }
}

async fn another_replica_commits(world: &World, loaded_version: u64, total: i64) {
    let state = State::Document { schema: 3, json: serde_json::json!({"total": total, "note": ""}).to_string() };
    let commit = Commit {
        collection: Collection::of_documents("counter"),
        aggregate_id: "c".into(),
        loaded_version,
        version: loaded_version + 1,
        change: Change::Save(state),
        requests: Vec::new(),
        rows: Vec::new(),
    };
    world.store(&TESTBED).commit(commit).await.unwrap();
}

fn expecting(version: u64) -> impl FnOnce(&mut Raw) {
    move |raw| raw.metadata.expected_version = Some(version)
}

fn noted(note: &str, amount: i64) -> Bump {
    Bump { note: note.into(), ..bump(amount, Plain) }
}

async fn each_member_decides_on_what_the_one_before_staged(world: &World) {
    let mut line = HeldLine::new(world).await;
    let requests = [
        line.request(bump(1, Plain)).with(expecting(1)),
        line.request(bump(9, Plain)).with(expecting(1)),
        line.request(bump(2, Plain)).with(expecting(2)),
        line.request(noted("remove", 0)),
        line.request(bump(7, Plain)),
    ];
    assert_eq!(line.run(&requests).await, [Ok(2), Err(Code::VersionConflict), Ok(3), Ok(4), Ok(5)]);
    assert_eq!(line.stored_total().await, (5, 7));
    assert_eq!(line.facts(5).await, [(1, 100), (2, 101), (3, 103), (4, 0), (5, 7)]);
}

async fn members_that_fail_leave_the_others_right(world: &World) {
    let mut line = HeldLine::new(world).await;
    let commands = [bump(1, Plain), bump(10, Panic), bump(20, Reject), noted("\0", 40), bump(2, Plain)];
    let requests = commands.map(|command| line.request(command));
    assert_eq!(
        line.run(&requests).await,
        [Ok(2), Err(Code::Internal), Err(Code::Rejected), Err(Code::InvalidArgument), Ok(3)]
    );
    assert_eq!(line.stored_total().await, (3, 103));
    assert_eq!(line.facts(3).await, [(1, 100), (2, 101), (3, 103)]);
    world.has_dead_letters("testbed.commands", 1).await;
}

async fn a_chain_that_loses_its_race_is_decided_again_with_its_rejections(world: &World) {
    let mut line = HeldLine::new(world).await;
    // On the state that the chain loads, the second would be stale. On the true one it is not.
    let requests = [line.request(bump(1, Wait)), line.request(bump(2, Plain)).with(expecting(3))];
    line.line_up(&requests).await;
    line.probe.release(1);
    soon("the chain's head", line.probe.waiting(1)).await;

    another_replica_commits(world, 1, 500).await;
    line.probe.release(2);

    // On real servers the head's wait may have ended the chain. The second is then decided only once, and alike.
    assert_eq!(line.answers(&requests).await, [Ok(3), Ok(4)]);
    assert_eq!(line.facts(3).await, [(1, 100), (3, 501), (4, 503)], "nothing of the lost chain was published");
    let reruns = metric(&line.owner.metrics(), "command_reruns_total", "");
    assert!(reruns == 2.0 || (reruns == 1.0 && matches!(world, World::Real(_))), "{reruns}");
}

async fn a_slow_member_does_not_hold_up_the_answers_before_it(world: &World) {
    let mut line = HeldLine::new(world).await;
    let requests = [bump(1, Plain), bump(2, Wait), bump(4, Plain)].map(|command| line.request(command));
    line.line_up(&requests).await;
    line.probe.release(1);
    assert_eq!(line.answers(&requests[..1]).await, [Ok(2)]);
    line.probe.release(1);
    assert_eq!(line.answers(&requests[1..]).await, [Ok(3), Ok(4)]);
    assert_eq!(line.stored_total().await, (4, 107));
}

async fn a_lost_race_does_not_excuse_a_fault_on_committed_state(world: &World) {
    let probe = Probe::new();
    let service = testbed::service_of(symbolon_wire::Manifest { retry_seconds: &[], ..TESTBED }, &probe);
    let _owner = world.start(service.limits(|limits| limits.handler_timeout = std::time::Duration::from_secs(2))).await;
    ByHand::new(world, &PEER).await.send(&Raw::bump("", world.now(), bump(1, Wait))).await;
    soon("the handler", probe.waiting(1)).await;
    another_replica_commits(world, 0, 500).await;
    world.has_dead_letters("testbed.commands", 1).await;
    assert_eq!(probe.runs(), 1);
}

async fn twins_in_one_line_run_once(world: &World) {
    let mut line = HeldLine::new(world).await;
    let first = line.request(bump(1, Plain));
    let another_under_its_id =
        line.request(bump(2, Plain)).with(|raw| raw.metadata.command_id.clone_from(&first.metadata.command_id));
    let requests = [first.clone(), first.again(), another_under_its_id];
    assert_eq!(line.run(&requests).await, [Ok(2), Ok(2), Err(Code::IdentityConflict)]);
    assert_eq!((line.probe.runs(), line.stored_total().await), (2, (2, 101)));
}

#[tokio::test]
async fn a_member_whose_data_the_database_refuses_costs_the_others_no_attempt() {
    let world = World::real().await;
    let World::Real(real) = &world else { unreachable!() };
    real.execute("ALTER TABLE symbolon.outcomes ADD CHECK (correlation_id IS DISTINCT FROM 'refused')").await;
    let mut line = HeldLine::new(&world).await;
    let requests =
        ["", "refused", ""].map(|id| line.request(bump(1, Plain)).with(|raw| raw.metadata.correlation_id = id.into()));
    let mut answers = line.run(&requests).await;
    assert_eq!(answers.remove(1), Err(Code::Internal));
    assert_eq!(answers, [Ok(2), Ok(3)]);
    assert_eq!(metric(&line.owner.metrics(), "messages_total", "retried"), 0.0);
}

#[tokio::test]
async fn each_member_keeps_its_own_trace() {
    let world = World::memory();
    let mut line = HeldLine::new(&world).await;
    let parents = ["1", "2"].map(|digit| format!("00-{}-{}-01", digit.repeat(32), digit.repeat(16)));
    let requests = parents.clone().map(|parent| {
        line.request(bump(1, Plain)).with(|raw| raw.message.headers = [("traceparent".to_owned(), parent)].into())
    });
    line.run(&requests).await;
    let mut traces = Vec::new();
    for _ in 0..3 {
        traces.extend(take_from(&world, EVENTS).await.headers.remove("traceparent"));
    }
    assert_eq!(traces, parents);
}

#[tokio::test]
async fn two_replicas_share_commits_and_do_not_keep_undoing_each_other() {
    let real = Real::testbed().await;
    let probe = Probe::new();
    let _replicas = [real.start(testbed::service(&probe)).await, real.start(testbed::service(&probe)).await];
    let (_caller, client) = real.caller(PEER).await;
    let buyer = async |_| {
        for _ in 0..20 {
            client.bump(call().to("show"), bump(1, Plain)).await.unwrap();
        }
    };
    join_all((0..50).map(buyer)).await;
    assert_eq!(real.count("symbolon.aggregates WHERE version = 1000 AND state::json->>'total' = '1000'").await, 1);
    let commits = real.count("(SELECT DISTINCT xmin::text FROM symbolon.outcomes) transactions").await;
    assert!(commits < 500 && probe.runs() < 1300, "{commits} commits, and {} runs", probe.runs());
}

#[tokio::test]
async fn an_own_tables_save_sees_every_state() {
    let real = Real::testbed().await;
    real.execute("ALTER TABLE counters ADD CHECK (note <> 'forbidden')").await;
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    let send =
        |n| client.bump_row(call().to("c"), BumpRow { bump: noted(if n % 10 == 3 { "forbidden" } else { "" }, 1) });
    let answers = join_all((0..40).map(send)).await;
    assert!(answers.iter().zip(0..).all(|(answer, n)| answer.is_err() == (n % 10 == 3)), "{answers:?}");
    assert_eq!(real.count("counters WHERE total = 36").await, 1);
}
