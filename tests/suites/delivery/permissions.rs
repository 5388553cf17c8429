//! What the broker refuses to real credentials, and what the receiver refuses where it does not.

use futures_util::future::join_all;
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldArray, FieldTable};
use lapin::{BasicProperties, Channel, ExchangeKind};
use serde_json::json;
use symbolon_core::CallError;
use symbolon_engine::ports::{Broker, Message, Published};
use symbolon_runtime::adaptors::Amqp;
use symbolon_tests::real::Real;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{GATEWAY, PEER, TESTBED, eventually, soon};
use symbolon_wire::envelope::seal;
use symbolon_wire::metadata::ReplyMetadata;
use testbed_messaging::kinds::{ECHO, SECRET};
use testbed_model::TestbedQueries;
use testbed_model::v1::Echo;

use crate::support::*;

async fn declare(channel: &Channel, queue: &str, arguments: FieldTable) -> lapin::Result<()> {
    channel
        .queue_declare(queue.into(), QueueDeclareOptions { exclusive: true, ..Default::default() }, arguments)
        .await
        .map(drop)
}

async fn bind(channel: &Channel, queue: &str, exchange: &str, key: &str) -> lapin::Result<()> {
    channel.queue_bind(queue.into(), exchange.into(), key.into(), Default::default(), Default::default()).await
}

async fn publish(channel: &Channel, exchange: &str, key: &str) -> lapin::Result<()> {
    channel.confirm_select(Default::default()).await?;
    channel
        .basic_publish(exchange.into(), key.into(), Default::default(), b"", BasicProperties::default())
        .await?
        .await
        .map(drop)
}

fn table<const N: usize>(entries: [(&str, AMQPValue); N]) -> FieldTable {
    FieldTable::from(std::collections::BTreeMap::from(entries.map(|(name, value)| (name.into(), value))))
}

fn text(value: &str) -> AMQPValue {
    AMQPValue::LongString(value.into())
}

#[tokio::test]
async fn every_user_is_refused_all_that_is_not_its_own() {
    let real = Real::classroom().await;
    let plan = &real.deployment.plan;
    for user in &plan.users {
        let context = user.context.as_str();
        let connection = real.connect(&user.context).await;
        let refused =
            async |what: &str, attempt: &dyn Fn(Channel) -> symbolon_core::BoxFuture<'static, lapin::Result<()>>| {
                let error =
                    attempt(connection.create_channel().await.unwrap()).await.err().map(|error| error.to_string());
                assert!(
                    error.as_ref().is_some_and(|error| error.contains("ACCESS_REFUSED")),
                    "{context} was not refused {what}: {error:?}"
                );
            };
        macro_rules! refuse {
            ($what:expr, [$($name:ident),*], |$channel:ident| $attempt:expr) => {
                refused(&$what, &|$channel| {
                    $(let $name = $name.to_owned();)*
                    Box::pin(async move { $attempt.await.map(drop) })
                }).await
            };
        }
        refuse!("a queue", [], |channel| declare(&channel, "mine", FieldTable::default()));
        refuse!("an exchange", [], |channel| channel.exchange_declare(
            "mine".into(),
            ExchangeKind::Fanout,
            Default::default(),
            Default::default()
        ));
        refuse!("the default exchange", [], |channel| publish(&channel, "", "catalog.commands"));
        for queue in &plan.queues {
            let name = &queue.name;
            refuse!(format!("deleting {name}"), [name], |channel| channel
                .queue_delete(name.into(), Default::default()));
            refuse!(format!("binding {name}"), [name], |channel| bind(&channel, &name, "catalog.replies", "#"));
            if queue.context != context || name.ends_with(".dead") {
                refuse!(format!("reading {name}"), [name], |channel| channel
                    .basic_get(name.into(), Default::default()));
                refuse!(format!("purging {name}"), [name], |channel| channel
                    .queue_purge(name.into(), Default::default()));
            }
        }
        for name in plan
            .exchanges
            .iter()
            .filter(|exchange| exchange.internal || !exchange.name.starts_with(&format!("{context}.")))
            .map(|exchange| &exchange.name)
        {
            refuse!(format!("writing to {name}"), [name], |channel| publish(
                &channel,
                &name,
                "catalog.command.retire_exercise"
            ));
        }
    }
}

#[tokio::test]
async fn a_caller_binds_only_its_own_exact_addresses_and_sends_only_its_own_keys() {
    let real = Real::testbed().await;
    let connection = real.connect("testbed_peer").await;
    let own = new_address("testbed_peer");
    let channel = async || connection.create_channel().await.unwrap();
    declare(&channel().await, &own, FieldTable::default()).await.unwrap();
    bind(&channel().await, &own, "testbed.replies", &own).await.unwrap();
    for key in [
        "#",
        "",
        "reply.testbed_peer.testbed.*",
        "reply.testbed_peer.testbed.#",
        &new_address("testbed_gateway"),
        &format!("{own}.#"),
    ] {
        assert!(bind(&channel().await, &own, "testbed.replies", key).await.is_err(), "{key:?}");
    }
    assert!(bind(&channel().await, &own, "testbed_gateway.out", "#").await.is_err());
    assert!(declare(&channel().await, &new_address("testbed_gateway"), FieldTable::default()).await.is_err());
    for key in [SECRET.kind.key, "", "testbed.query.echo\n"] {
        assert!(publish(&channel().await, "testbed_peer.out", key).await.is_err(), "{key:?}");
    }
}

#[tokio::test]
async fn a_message_without_a_user_or_through_anothers_exchange_is_refused() {
    let real = Real::testbed().await;
    let probe = Probe::new();
    let owner = real.start(testbed::service(&probe)).await;
    let request = Raw::echo("testbed_peer");
    request.publish(&real.channel("testbed_peer").await, request.properties()).await.unwrap();
    take(&real, "testbed.queries.dead").await;

    // As if its permissions had been widened by hand.
    let user = real.deployment.principal("testbed_peer");
    let everything = json!({"configure": "", "write": ".*", "read": ""});
    real.api.put(&["permissions", &real.deployment.name, &user], everything).await.unwrap();
    let request = request.with(|raw| raw.message.exchange = "testbed_gateway.out".into());
    request.publish(&real.channel("testbed_peer").await, request.properties().with_user_id(user.into())).await.unwrap();
    take(&real, "testbed.queries.dead").await;
    assert_eq!(
        ["no_sender", "wrong_exchange"].map(|reason| metric(&owner.metrics(), "messages_refused_total", reason)),
        [1.0, 1.0]
    );
    assert_eq!(probe.runs(), 0);
}

#[tokio::test]
async fn copy_headers_reach_nothing_that_was_not_granted() {
    let real = Real::testbed().await;
    let probe = Probe::new();
    let owner = real.start(testbed::service(&probe)).await;
    let secret = Raw::echo("testbed_peer")
        .with(|raw| (raw.number, raw.message.message_type) = (SECRET.kind.number, SECRET.kind.key.into()));
    let mut delivered = 0.0;
    for header in ["CC", "BCC"] {
        let copies = table([(header, AMQPValue::FieldArray(FieldArray::from(vec![text(SECRET.kind.key)])))]);
        let properties =
            secret.properties().with_user_id(real.deployment.principal("testbed_peer").into()).with_headers(copies);
        // RabbitMQ 4 refuses the header. 3.10 takes it, and the granted key carries the message.
        if secret.publish(&real.channel("testbed_peer").await, properties).await.is_ok() {
            take(&real, "testbed.queries.dead").await;
            delivered += 1.0;
        }
    }
    assert_eq!((probe.runs(), metric(&owner.metrics(), "messages_refused_total", "not_granted")), (0, delivered));
}

#[tokio::test]
async fn a_reply_dead_lettered_into_a_request_queue_is_refused() {
    let real = Real::testbed().await;
    let probe = Probe::new();
    let owner = real.start(testbed::service(&probe)).await;
    let channel = real.channel("testbed_peer").await;
    let request = Raw::echo("testbed_peer");
    let address = &request.message.reply_to;
    let detour = [
        ("x-dead-letter-exchange", text("testbed_peer.out")),
        ("x-dead-letter-routing-key", text(ECHO.kind.key)),
        ("x-message-ttl", 0_i32.into()),
    ];
    declare(&channel, address, table(detour)).await.unwrap();
    bind(&channel, address, "testbed.replies", address).await.unwrap();
    request
        .publish(&channel, request.properties().with_user_id(real.deployment.principal("testbed_peer").into()))
        .await
        .unwrap();

    let dead = take(&real, "testbed.queries.dead").await;
    assert_eq!(
        dead.properties.user_id().as_ref().unwrap().as_str(),
        real.deployment.principal("testbed"),
        "it bore the owner's name"
    );
    assert_eq!((probe.runs(), metric(&owner.metrics(), "messages_refused_total", "wrong_exchange")), (1, 1.0));
}

#[tokio::test]
async fn a_client_takes_a_reply_from_the_owner_alone() {
    let real = Real::testbed().await;
    let (caller, client) = real.caller(PEER).await;
    let impostor = async {
        let request = take(&real, "testbed.queries").await.properties;
        let id = request.message_id().clone().unwrap();
        let address = request.reply_to().clone().unwrap();
        let body = seal(&ReplyMetadata { request_id: id.to_string(), version: None }, ECHO.kind.reply_number, &[]);
        let properties = BasicProperties::default().with_correlation_id(id);
        let channel = real.channel("inspector").await;
        channel
            .basic_publish("testbed.replies".into(), address, Default::default(), &body, properties)
            .await
            .unwrap()
            .await
            .unwrap();
        eventually("the drop", async || metric(&caller.metrics(), "messages_refused_total", "foreign_reply") == 1.0)
            .await;
    };
    tokio::select! {
        biased;
        answer = client.echo(call(), Echo::default()) => panic!("{answer:?}"),
        () = impostor => {}
    }
}

#[tokio::test]
async fn a_revoked_grant_stops_a_busy_connection() {
    let mut real = Real::testbed().await;
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let (_peer, peer) = real.caller(PEER).await;
    let (_gateway, gateway) = real.caller(GATEWAY).await;
    let raw = real.connect("testbed_peer").await;
    peer.echo(call(), Echo::default()).await.unwrap();

    let plan = &mut real.deployment.plan;
    plan.bindings.retain(|binding| binding.source != "testbed_peer.out");
    let rights = &mut plan.users.iter_mut().find(|user| user.context == "testbed_peer").unwrap().topic_permissions;
    rights.iter_mut().for_each(|rights| rights.write = "(?!)".to_owned());
    let busy = async {
        loop {
            let _ = peer.echo(call().once(), Echo::default()).await;
        }
    };
    tokio::select! { () = busy => {}, mended = real.provision() => assert_eq!(mended.len(), 6, "{mended:?}") }
    eventually("the disconnection", async || !raw.status().connected()).await;
    let refused = peer.echo(call().once(), Echo::default()).await;
    assert!(matches!(refused, Err(CallError::NotSent(_) | CallError::OutcomeUnknown(_))), "{refused:?}");
    gateway.echo(call(), Echo::default()).await.unwrap();
}

#[tokio::test]
async fn one_refused_publication_does_not_fail_its_neighbours() {
    let real = Real::testbed().await;
    let broker = Amqp::new("testbed", &real.settings(&TESTBED)).unwrap();
    let message = |n| Message {
        exchange: if n == 0 { "testbed_peer.out" } else { "testbed.out" }.into(),
        ..Raw::echo("testbed").sealed()
    };
    let published = soon("confirms", join_all((0..11).map(|n| broker.publish(message(n))))).await;
    assert!(
        matches!(&published[0], Published::Unconfirmed(cause) if cause.contains("ACCESS_REFUSED")),
        "{published:?}"
    );
    assert_eq!(published[1..], vec![Published::Routed; 10]);
}
