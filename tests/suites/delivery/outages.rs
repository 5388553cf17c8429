//! Connections, queues and brokers that go away.

use std::path::Path;
use std::time::{Duration, Instant};

use symbolon_admin::dev::RabbitMq;
use symbolon_core::CallError;
use symbolon_tests::proxy::Proxy;
use symbolon_tests::real::{Real, repository};
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{PEER, eventually, soon};
use testbed_model::TestbedQueries;
use testbed_model::v1::*;

use crate::support::*;

pub(crate) async fn proxied(real: &mut Real, variable: &str) -> Proxy {
    Proxy::before(real.variables.get_mut(variable).unwrap()).await
}

/// For a test that breaks the broker itself.
pub(crate) async fn own_broker() -> RabbitMq {
    let ca_file = std::env::var_os("SYMBOLON_CA_FILE");
    let tls =
        ca_file.as_ref().and_then(|file| Path::new(file).parent()).filter(|folder| folder.join("server.key").exists());
    RabbitMq::start(tls).await.unwrap()
}

pub(crate) async fn private_broker() -> (RabbitMq, Real) {
    let broker = own_broker().await;
    let real = Real::testbed_on(&broker.admin_url).await;
    (broker, real)
}

#[tokio::test]
async fn scenario_13_a_dropped_connection_releases_its_calls_at_once() {
    let mut real = Real::testbed().await;
    let probe = Probe::new();
    let proxy = proxied(&mut real, "TESTBED_PEER_BROKER_URL").await;
    let _owner = real.start(testbed::service(&probe)).await;
    let (_caller, client) = real.caller(PEER).await;
    let endless = || call().within(Duration::from_secs(3600));
    let (single, retried, ()) = tokio::join!(
        async {
            let result = soon("the release", client.echo(endless().once(), echo(Behaviour::Wait))).await;
            probe.release(10);
            result
        },
        soon("the retry", client.echo(endless(), echo(Behaviour::Wait))),
        async {
            probe.waiting(2).await;
            proxy.cut();
        },
    );
    assert!(matches!(single, Err(CallError::OutcomeUnknown(_))) && retried.is_ok(), "{single:?} {retried:?}");
    client.echo(call().once(), Echo::default()).await.unwrap();

    proxy.set_down(true);
    eventually("a call that was never sent", async || {
        matches!(client.echo(call().once(), Echo::default()).await, Err(CallError::NotSent(_)))
    })
    .await;
}

#[tokio::test]
async fn an_owner_waits_for_its_broker_and_reconnects() {
    let mut real = Real::testbed().await;
    let proxy = proxied(&mut real, "TESTBED_BROKER_URL").await;
    let (_caller, client) = real.caller(PEER).await;
    proxy.set_down(true);
    let owner = Process::spawn(&mut real.program("testbed"), "testbed");
    for _ in 0..2 {
        owner.readiness_becomes(503).await;
        proxy.set_down(false);
        client.echo(call(), Echo::default()).await.unwrap();
        owner.readiness_becomes(200).await;
        proxy.set_down(true);
    }
}

#[tokio::test]
async fn scenario_16_a_deleted_queue_is_consumed_again_once_provisioned() {
    let mut real = Real::testbed().await;
    let owner = Process::ready(&real, "testbed").await;
    let (_caller, client) = real.caller(PEER).await;
    client.echo(call(), Echo::default()).await.unwrap();
    real.channel("inspector").await.queue_delete("testbed.queries".into(), Default::default()).await.unwrap();
    owner.readiness_becomes(503).await;
    assert!(http(&owner.health, "/readyz").await.unwrap().1.contains("testbed.queries"));
    assert!(
        matches!(client.echo(call().once(), Echo::default()).await, Err(CallError::NotSent(cause)) if cause.contains("no queue"))
    );
    real.provision().await;
    owner.readiness_becomes(200).await;
    client.echo(call(), Echo::default()).await.unwrap();
}

#[tokio::test]
async fn scenario_17_a_memory_alarm_holds_replies_and_not_the_shutdown() {
    let (broker, real) = private_broker().await;
    let probe = Probe::new();
    let service = || testbed::service(&probe).limits(|limits| limits.drain_timeout = Duration::from_secs(1));
    let first = real.start(service()).await;
    let (_caller, client) = real.caller(PEER).await;
    let (answer, _second) = tokio::join!(client.echo(call().once(), echo(Behaviour::Wait)), async {
        probe.waiting(1).await;
        broker.control(&["set_vm_memory_high_watermark", "absolute", "1"]).await.unwrap();
        probe.release(2);
        let asked = Instant::now();
        soon("the shutdown", first.stop()).await;
        assert!(asked.elapsed() >= Duration::from_secs(1), "the query was let go before its reply was confirmed");
        broker.control(&["set_vm_memory_high_watermark", "0.4"]).await.unwrap();
        real.start(service()).await
    });
    assert!(answer.is_ok(), "{answer:?}");
    eventually("the query to come again", async || probe.runs() == 2).await;
}

#[tokio::test]
async fn scenario_20_a_delivery_that_kills_the_connection_ends_in_the_dead_queue() {
    let real = Real::testbed().await;
    let (_caller, client) = real.caller(PEER).await;
    // lapin cannot write such a property, so pika does.
    let mut sender = real.command(repository().join("target/python/bin/python"));
    sender.args(["../python/send_poison.py", "testbed_peer", "testbed.query.echo"]);
    assert!(sender.status().await.unwrap().success());
    let neighbours = futures_util::future::join_all((0..20).map(|_| client.echo(call().once(), Echo::default())));
    let (answers, _owner) = tokio::join!(neighbours, async {
        eventually("the backlog", async || real.depth("testbed.queries").await == 21).await;
        testbed::service(&Probe::new()).start(real.settings(&symbolon_tests::TESTBED)).await.unwrap()
    });
    assert!(answers.iter().all(Result::is_ok), "{answers:?}");
    eventually("the dead letter", async || real.depth("testbed.queries.dead").await == 1).await;
}

#[tokio::test]
async fn callers_recover_from_a_reply_exchange_that_was_made_anew() {
    let mut real = Real::testbed().await;
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    client.echo(call(), Echo::default()).await.unwrap();
    real.channel("inspector").await.exchange_delete("testbed.replies".into(), Default::default()).await.unwrap();
    real.provision().await;
    client.echo(call(), Echo::default()).await.unwrap();
}
