//! One suite for both sets of adaptors: what passes in the test kit passes on real servers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use symbolon_core::{Actor, CallError, Code, Refusal, Timestamp};
use symbolon_engine::ports::{Broker, Consumer, Message, Published, Verdict};
use symbolon_runtime::adaptors::{Amqp, Postgres};
use symbolon_runtime::checkpoints::CheckpointStore;
use symbolon_runtime::storage::Store;
use symbolon_runtime::{Builder, Service};
use symbolon_testkit::System;
use symbolon_tests::real::{Real, repository};
use symbolon_tests::testbed::{self, DETAIL, Probe};
use symbolon_tests::{GATEWAY, PEER, TESTBED, eventually, soon};
use symbolon_wire::envelope::open_reply;
use symbolon_wire::metadata::wire_time;
use symbolon_wire::{Bytes, Manifest};
use testbed_messaging::Client;
use testbed_messaging::kinds::{ECHO, SECRET};
use testbed_model::TestbedQueries;
use testbed_model::v1::*;

use crate::support::*;

pub(crate) enum World {
    Memory(System),
    Real(Box<Real>),
}

impl World {
    pub(crate) fn memory() -> Self {
        Self::Memory(System::of(repository().join("tests/owners")))
    }

    pub(crate) async fn real() -> Self {
        Self::Real(Box::new(Real::testbed().await))
    }

    pub(crate) async fn with_listener() -> Self {
        Self::Real(Box::new(Real::with_listener().await))
    }

    pub(crate) async fn start(&self, service: Builder) -> Service {
        match self {
            Self::Memory(system) => system.start_apart(service).await,
            Self::Real(real) => real.start(service).await,
        }
    }

    pub(crate) async fn caller(&self, context: Manifest) -> (Service, Client) {
        let service = self.start(Service::builder(context.caller_only())).await;
        let client = Client::new(service.transport());
        (service, client)
    }

    pub(crate) fn broker(&self, context: &Manifest) -> Arc<dyn Broker> {
        match self {
            Self::Memory(system) => system.broker_of(context.context),
            Self::Real(real) => Arc::new(Amqp::new(context.context, &real.settings(context)).unwrap()),
        }
    }

    pub(crate) fn store(&self, context: &Manifest) -> Arc<Store> {
        match self {
            Self::Memory(system) => system.store_of(context.context),
            Self::Real(real) => postgres(real, context),
        }
    }

    pub(crate) fn checkpoints(&self, context: &Manifest) -> Arc<dyn CheckpointStore> {
        match self {
            Self::Memory(system) => system.checkpoints_of(context.context),
            Self::Real(real) => postgres(real, context),
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        match self {
            Self::Memory(system) => system.now(),
            Self::Real(_) => now(),
        }
    }

    /// A count of none holds at first in any case, so it is checked once the queue is at rest.
    pub(crate) async fn has_dead_letters(&self, queue: &str, count: usize) {
        let found = async || match self {
            Self::Memory(system) => system.dead_letters(),
            Self::Real(real) => real.depth(&format!("{queue}.dead")).await as usize,
        };
        match self {
            _ if count > 0 => return eventually("dead letters", async || found().await == count).await,
            Self::Memory(system) => system.advance(Duration::from_secs(600)).await,
            Self::Real(real) => real.until_at_rest(queue).await,
        }
        assert_eq!(found().await, 0);
    }
}

fn postgres(real: &Real, context: &Manifest) -> Arc<Postgres> {
    Arc::new(Postgres::new(&real.settings(context).database_url.unwrap(), 4).unwrap())
}

/// A caller that speaks the protocol by hand.
pub(crate) struct ByHand {
    pub(crate) broker: Arc<dyn Broker>,
    pub(crate) address: String,
    replies: Box<dyn Consumer>,
}

impl ByHand {
    pub(crate) async fn new(world: &World, context: &Manifest) -> Self {
        Self::at(world.broker(context), new_address(context.context)).await
    }

    pub(crate) async fn at(broker: Arc<dyn Broker>, address: String) -> Self {
        Self { replies: broker.listen("testbed.replies", &address).await.unwrap(), broker, address }
    }

    pub(crate) async fn send(&self, request: &Raw) {
        assert_eq!(self.broker.publish(request.sealed()).await, Published::Routed);
    }

    pub(crate) async fn reply(&mut self) -> Message {
        soon("a reply", self.replies.next()).await.unwrap().message
    }

    pub(crate) async fn ask(&mut self, request: &Raw) -> Message {
        self.send(request).await;
        self.reply().await
    }

    pub(crate) async fn refusal(&mut self, request: &Raw) -> Refusal {
        open_reply(self.ask(request).await.body, ECHO.kind.reply_number, &[]).unwrap().1.unwrap_err()
    }
}

macro_rules! on_both {
    ($($test:ident,)+) => { on_both!(real; $($test,)+); };
    ($world:ident; $($test:ident,)+) => {
        mod in_memory {
            $(#[tokio::test]
            async fn $test() {
                super::$test(&crate::conformance::World::memory()).await;
            })+
        }

        mod on_real_servers {
            $(#[tokio::test]
            async fn $test() {
                super::$test(&crate::conformance::World::$world().await).await;
            })+
        }
    };
}

pub(crate) use on_both;

on_both! {
    a_handler_knows_its_caller_and_actor,
    each_failure_has_its_own_answer,
    the_client_refuses_what_cannot_succeed,
    concurrency_is_bounded_and_replies_do_not_cross,
    each_receivers_check_keeps_a_message_from_the_handlers,
    a_permitted_callers_mistake_is_answered,
    a_query_that_nobody_waits_for_is_dead_lettered,
    a_reply_carries_the_protocols_properties,
    scenario_14_abandoned_calls_leave_nothing_behind,
    exactly_the_unroutable_publications_are_returned,
    what_is_not_settled_comes_again,
}

pub(crate) fn refusal<T: std::fmt::Debug, R: std::fmt::Debug>(result: Result<T, CallError<R>>) -> Refusal {
    match result {
        Err(CallError::Refused(refusal)) => refusal,
        other => panic!("not a refusal: {other:?}"),
    }
}

async fn a_handler_knows_its_caller_and_actor(world: &World) {
    let _owner = world.start(testbed::service(&Probe::new())).await;
    let (_gateway, gateway) = world.caller(GATEWAY).await;
    let (_peer, peer) = world.caller(PEER).await;
    let acting = || call().acting_as(Actor::new("ada").with_role("editor"));
    let echoed = gateway.echo(acting(), Echo { data: vec![7; 300_000], ..Default::default() }).await.unwrap();
    assert_eq!(
        (&*echoed.caller, echoed.actor.as_deref(), echoed.data),
        ("testbed_gateway", Some("ada [\"editor\"]"), vec![7; 300_000])
    );
    assert_eq!(
        peer.echo(call(), Echo::default()).await.unwrap(),
        Echoed { caller: "testbed_peer".into(), ..Default::default() }
    );
    assert_eq!(
        gateway.echo(acting(), echo(Behaviour::Relay)).await.unwrap(),
        Echoed { caller: "testbed".into(), ..Default::default() }
    );
}

async fn each_failure_has_its_own_answer(world: &World) {
    let owner = world.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = world.caller(PEER).await;
    assert_eq!(client.echo(call(), echo(Behaviour::Reject)).await, Err(CallError::Rejected(Objection::AskedFor)));
    assert_eq!(refusal(client.echo(call(), echo(Behaviour::NotFound)).await), Refusal::not_found("no such thing"));
    for fault in [Behaviour::Panic, Behaviour::FailForGood, Behaviour::UnsafeResult, Behaviour::HugeResult] {
        let answer = refusal(client.echo(call(), echo(fault)).await);
        assert!(answer.code == Code::Internal && !answer.to_string().contains(DETAIL), "{fault:?}: {answer}");
    }
    assert_eq!(refusal(client.echo(call().once(), echo(Behaviour::FailAlways)).await).code, Code::Unavailable);
    assert!(client.echo(call(), echo(Behaviour::FailOnce)).await.is_ok(), "the client tries again");
    eventually("the counts", async || metric(&owner.metrics(), "messages_total", "INTERNAL") == 4.0).await;
}

async fn the_client_refuses_what_cannot_succeed(world: &World) {
    let (_caller, client) = world.caller(PEER).await;
    assert_eq!(refusal(client.secret(call(), Secret {}).await).code, Code::PermissionDenied);
    assert_eq!(
        refusal(client.echo(call().acting_as(Actor::new("ada")), Echo::default()).await).code,
        Code::PermissionDenied
    );
    assert_eq!(refusal(client.echo(call(), Echo { number: u64::MAX, ..Default::default() }).await).field, "number");
    assert!(
        refusal(client.echo(call(), Echo { data: vec![0; 4 << 20], ..Default::default() }).await)
            .message
            .contains("limit")
    );
}

async fn concurrency_is_bounded_and_replies_do_not_cross(world: &World) {
    let probe = Probe::new();
    let _owner = world.start(testbed::service(&probe).limits(|limits| limits.concurrency = 4)).await;
    let (_caller, client) = world.caller(PEER).await;
    let calls = join_all((0..40).map(|number| client.echo(call(), Echo { number, ..echo(Behaviour::Wait) })));
    let (answers, ()) = tokio::join!(calls, async {
        soon("four handlers", probe.waiting(4)).await;
        for released in 0..36 {
            assert_eq!(probe.runs(), 4 + released);
            probe.release(1);
            soon("the next handler", probe.waiting(1)).await;
        }
        probe.release(4);
    });
    assert!(answers.into_iter().map(|answer| answer.unwrap().number).eq(0..40));
}

async fn each_receivers_check_keeps_a_message_from_the_handlers(world: &World) {
    let probe = Probe::new();
    let owner = world.start(testbed::service(&probe)).await;
    let mut peer = ByHand::new(world, &PEER).await;
    let good = Raw::new("testbed_peer", &ECHO.kind, &peer.address, world.now());
    let whole = good.sealed().body;
    let with_body = |body: Bytes| good.clone().with(|raw| raw.message.body = body);
    let with_address = |address: String| good.clone().with(|raw| raw.message.reply_to = address);
    let secret = good.clone().with(|raw| raw.number = SECRET.kind.number);
    let cases = [
        ("wrong_type", secret.clone()),
        ("wrong_type", good.clone().with(|raw| raw.message.message_type = "testbed.reply".into())),
        ("wrong_type", good.clone().with(|raw| raw.number = 99)),
        ("not_granted", secret.clone().with(|raw| raw.message.message_type = SECRET.kind.key.into())),
        ("actor_not_allowed", good.clone().with(|raw| raw.metadata.actor_id = Some("ada".into()))),
        ("actor_not_allowed", good.clone().with(|raw| raw.metadata.actor_roles = vec!["editor".into()])),
        ("reply_address", with_address(String::new())),
        ("reply_address", with_address(new_address("testbed_gateway"))),
        ("reply_address", with_address(format!("{}\n", peer.address))),
        ("reply_address", with_address("reply.testbed_peer.testbed.0B9C2F6E-7D1A-4C53-9E0F-5A8B6C4D2E10".into())),
        ("malformed", with_body(Bytes::from_static(b"\xff\xff garbage"))),
        ("malformed", with_body(whole.slice(..20))),
        ("malformed", with_body([whole.clone(), secret.sealed().body].concat().into())),
        ("too_large", good.clone().with(|raw| raw.payload = vec![0; 4 << 20])),
    ];
    for (count, (reason, request)) in (1..).zip(&cases) {
        let before = metric(&owner.metrics(), "messages_refused_total", reason);
        peer.send(request).await;
        world.has_dead_letters("testbed.queries", count).await;
        assert_eq!(metric(&owner.metrics(), "messages_refused_total", reason), before + 1.0, "case {count}");
    }
    let last = Raw::new("testbed_peer", &ECHO.kind, &peer.address, world.now());
    assert_eq!(peer.ask(&last).await.correlation_id, last.metadata.request_id, "no refused message was answered");
    assert_eq!(probe.runs(), 1);
}

async fn a_permitted_callers_mistake_is_answered(world: &World) {
    let probe = Probe::new();
    let _owner = world.start(testbed::service(&probe)).await;
    let mut caller = ByHand::new(world, &GATEWAY).await;
    let good = Raw::new("testbed_gateway", &ECHO.kind, &caller.address, world.now());
    for (field, request) in [
        ("metadata.request_id", good.clone().with(|raw| raw.metadata.request_id = "x".repeat(300))),
        ("metadata.deadline", good.clone().with(|raw| raw.metadata.deadline = None)),
        ("metadata.actor_id", good.clone().with(|raw| raw.metadata.actor_roles = vec!["editor".into()])),
        ("number", good.clone().with(|raw| raw.payload = [&[0x18][..], &[0xff; 8], &[1]].concat())),
        ("", good.clone().with(|raw| raw.payload = b"\x0a\x7f short".to_vec())),
        ("", good.clone().with(|raw| raw.payload = nested_echo(3000))),
    ] {
        let refusal = caller.refusal(&request).await;
        assert_eq!((refusal.code, &*refusal.field), (Code::InvalidArgument, field));
    }
    let from_a_newer_contract =
        good.with(|raw| (raw.number, raw.message.message_type) = (99, "testbed.query.newer".into()));
    assert_eq!(caller.refusal(&from_a_newer_contract).await.code, Code::Unavailable);
    assert_eq!(probe.runs(), 0);
}

async fn a_query_that_nobody_waits_for_is_dead_lettered(world: &World) {
    let probe = Probe::new();
    let owner = world.start(testbed::service(&probe)).await;
    let mut peer = ByHand::new(world, &PEER).await;
    let now = world.now();
    let address = peer.address.clone();
    let late_by = |seconds| {
        Raw::new("testbed_peer", &ECHO.kind, &address, now)
            .with(|raw| raw.metadata.deadline = Some(wire_time(now - Duration::from_secs(seconds))))
    };
    assert!(
        open_reply(peer.ask(&late_by(0)).await.body, ECHO.kind.reply_number, &[]).unwrap().1.is_ok(),
        "clocks may differ a little"
    );
    peer.send(&late_by(6)).await;
    peer.send(&Raw::new("testbed_peer", &ECHO.kind, &new_address("testbed_peer"), now)).await;
    world.has_dead_letters("testbed.queries", 2).await;
    assert_eq!(
        ["expired", "undeliverable"].map(|outcome| metric(&owner.metrics(), "messages_total", outcome)),
        [1.0, 1.0]
    );
    assert_eq!(probe.runs(), 2);
}

async fn a_reply_carries_the_protocols_properties(world: &World) {
    let _owner = world.start(testbed::service(&Probe::new())).await;
    let mut peer = ByHand::new(world, &PEER).await;
    let trace = [("traceparent".to_owned(), "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01".to_owned())];
    let request = Raw::new("testbed_peer", &ECHO.kind, &peer.address, world.now())
        .with(|raw| raw.message.headers = trace.clone().into());
    let reply = peer.ask(&request).await;
    let id = &request.metadata.request_id;
    assert_eq!(
        (&*reply.message_type, &reply.message_id, &reply.correlation_id, reply.headers),
        ("testbed.reply", id, id, trace.into())
    );
    assert!(reply.user_id.ends_with("_testbed"));
}

async fn scenario_14_abandoned_calls_leave_nothing_behind(world: &World) {
    let caller = world.start(Service::builder(PEER).limits(|limits| limits.calls_in_flight = 500)).await;
    let client = Client::new(caller.transport());
    let in_flight = || metric(&caller.metrics(), "calls_in_flight", "");
    tokio::select! {
        _ = join_all((0..600).map(|_| client.echo(call(), Echo::default()))) => panic!("nobody is there to answer"),
        () = eventually("the bound to be reached", async || in_flight() == 500.0) => {}
    }
    assert_eq!(in_flight(), 0.0, "after cancelling");
    let timed_out =
        join_all((0..400).map(|_| client.echo(call().within(Duration::from_millis(500)), Echo::default()))).await;
    assert!(timed_out.iter().all(|result| matches!(result, Err(CallError::OutcomeUnknown(_)))));
    assert_eq!(in_flight(), 0.0, "after timing out");

    let _owner = world.start(testbed::service(&Probe::new())).await;
    assert_eq!(client.echo(call(), Echo { number: 5, ..Default::default() }).await.unwrap().number, 5);
}

async fn exactly_the_unroutable_publications_are_returned(world: &World) {
    let peer = ByHand::new(world, &PEER).await;
    let owner = world.broker(&TESTBED);
    let reply = |n: usize| Message {
        exchange: "testbed.replies".into(),
        routing_key: if n.is_multiple_of(5) { new_address("testbed_peer") } else { peer.address.clone() },
        message_id: n.to_string(),
        ..Default::default()
    };
    for (n, published) in join_all((0..1000).map(|n| owner.publish(reply(n)))).await.into_iter().enumerate() {
        assert_eq!(published, if n.is_multiple_of(5) { Published::Returned } else { Published::Routed }, "message {n}");
    }
}

async fn what_is_not_settled_comes_again(world: &World) {
    let peer = ByHand::new(world, &PEER).await;
    let owner = world.broker(&TESTBED);
    for n in 0..6 {
        peer.send(&Raw::echo("testbed_peer").with(|raw| raw.message.message_id = n.to_string())).await;
    }
    let mut consumer = owner.consume("testbed.queries").await.unwrap();
    consumer.raise_prefetch(9).await;
    let mut deliveries = Vec::new();
    for _ in 0..6 {
        deliveries.push(soon("a delivery", consumer.next()).await.unwrap());
    }
    // Acknowledging a run must not cover the one that is still being handled.
    for delivery in deliveries.into_iter().rev().filter(|delivery| delivery.message.message_id != "3") {
        (delivery.settle)(if delivery.message.message_id == "1" { Verdict::DeadLetter } else { Verdict::Acknowledge });
    }
    consumer.close().await;
    world.has_dead_letters("testbed.queries", 1).await;
    peer.send(&Raw::echo("testbed_peer").with(|raw| raw.message.message_id = "last".into())).await;
    let mut consumer = owner.consume("testbed.queries").await.unwrap();
    for expected in [("3", true), ("last", false)] {
        let delivery = soon("a delivery", consumer.next()).await.unwrap();
        assert_eq!((&*delivery.message.message_id, delivery.redelivered), expected);
        (delivery.settle)(Verdict::Acknowledge);
    }
}
