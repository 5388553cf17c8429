//! What the earlier release's own replicas do about a conversion.

use symbolon_runtime::adaptors::Amqp;
use symbolon_tests::listener::{self, Witness};
use symbolon_tests::proxy::Proxy;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{PEER, TESTBED, eventually};
use testbed_model::TestbedCommands;

use super::record::Earlier;
use super::*;
use crate::admin::admin;

#[tokio::test]
#[ignore = "it needs the programs that tests/scripts/format-1 builds"]
async fn contexts_upgrade_one_at_a_time_and_an_earlier_replica_never_starts_again() {
    let earlier = Earlier::new().await;
    let real = &earlier.real;
    let mut owner = earlier.start("testbed").await;
    let _subscriber = earlier.start(LISTENER).await;
    let (code, report) = admin(real, &["migrate"]).await;
    assert!(code == 1 && report.matches("refused").count() == 2, "{report}");

    owner.child.kill().await.unwrap();
    eventually("the conversion", async || admin(real, &["migrate", "--context", "testbed"]).await.0 == 0).await;
    assert!(!earlier.spawn("testbed").exit().await.success());
    assert!(!earlier.admin(&["migrate"]).await, "nor can its admin undo the conversion");

    let _owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    client.bump(call().to("c"), bump(1, Plain)).await.unwrap();
    eventually("the earlier subscriber", async || real.number(LISTENER, "SELECT count(*) FROM totals").await == 1)
        .await;
}

#[tokio::test]
#[ignore = "it needs the programs that tests/scripts/format-1 builds"]
async fn a_replica_that_was_only_cut_off_dead_letters_nothing() {
    let mut earlier = Earlier::new().await;
    let mut proxies = Vec::new();
    for variable in ["TESTBED_DATABASE_URL", "TESTBED_LISTENER_DATABASE_URL"] {
        proxies.push(Proxy::before(earlier.real.variables.get_mut(variable).unwrap()).await);
    }
    let real = &earlier.real;
    let mut replicas = [earlier.start("testbed").await, earlier.start(LISTENER).await];
    proxies.iter().for_each(|proxy| proxy.set_down(true));
    eventually("the conversion", async || admin(real, &["migrate"]).await.0 == 0).await;
    proxies.iter().for_each(|proxy| proxy.set_down(false));

    let as_peer = Amqp::new(PEER.context, &real.settings(&PEER)).unwrap();
    let as_owner = Amqp::new("testbed", &real.settings(&TESTBED)).unwrap();
    publish(&as_peer, Raw::bump("", now(), bump(1, Plain)).sealed()).await;
    publish(&as_owner, RawEvent::bumped(1, 1, now()).sealed()).await;
    publish(&as_owner, RawEvent::noted("", Plain, now()).sealed()).await;
    // How long it holds on is what is tested. Its attempts would be used up in two seconds.
    tokio::time::sleep(std::time::Duration::from_secs(30)).await;
    for (replica, queue) in replicas.iter_mut().zip([COMMANDS, EVENTS]) {
        replica.readiness_becomes(503).await;
        replica.child.kill().await.unwrap();
        assert_eq!(real.depth(&names::dead_queue(queue)).await, 0);
    }

    let _owner = real.start(testbed::service(&Probe::new())).await;
    let subscriber = real.start(listener::service(&Witness::default(), &Witness::default())).await;
    counts(&subscriber, "subscriptions_total", "OK", 9).await;
}
