//! Starting, stopping, and what a service says about itself.

use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use symbolon_core::{Fault, HandlerError, QueryContext};
use symbolon_runtime::{Resource, Service, Settings};
use symbolon_tests::real::Real;
use symbolon_tests::testbed::{self, DETAIL, Probe};
use symbolon_tests::{PEER, TESTBED, eventually};
use testbed_model::v1::*;
use testbed_model::{SecretHandler, TestbedQueries};

use crate::conformance::World;
use crate::support::*;

struct Spare;

impl SecretHandler for Spare {
    async fn secret(&self, _: &QueryContext, _: Secret) -> Result<Echoed, HandlerError> {
        Ok(Echoed::default())
    }
}

#[tokio::test]
async fn every_problem_is_listed_before_any_connection() {
    let nowhere = Settings::from_variables(&TESTBED, |_| None).unwrap();
    let twice =
        Service::builder(TESTBED).register(testbed_messaging::secret(Spare)).register(testbed_messaging::secret(Spare));
    let error = twice.start(nowhere.clone()).await.err().unwrap().to_string();
    for problem in [
        "`testbed.query.echo` has no handler",
        "`testbed.query.secret` has 2 handlers",
        "`testbed.command.bump` has no handler",
        "TESTBED_BROKER_URL is not set",
        "TESTBED_DATABASE_URL is not set",
    ] {
        assert!(error.contains(problem), "{error}");
    }
    let foreign = Service::builder(PEER).register(testbed_messaging::secret(Spare));
    assert!(foreign.start(nowhere).await.err().unwrap().to_string().contains("belongs to `testbed`"));
}

#[tokio::test]
async fn a_wrong_credential_stops_the_start_and_is_not_shown() {
    let real = Real::testbed().await;
    let good = url::Url::parse(&real.variables["TESTBED_BROKER_URL"]).unwrap();
    let wrong_password = good.as_str().replace(good.password().unwrap(), "hunter2");
    for (url, cause) in [
        (&*wrong_password, "refused"),
        ("amqp://someone:hunter2@127.0.0.1:1", "must log in as"),
        ("hunter2", "is not an amqp"),
    ] {
        let mut settings = real.settings(&TESTBED);
        settings.broker_url = Some(url.to_owned());
        let error = testbed::service(&Probe::new()).start(settings).await.err().unwrap().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

struct Recorded(&'static str, Arc<Mutex<Vec<String>>>);

impl Resource for Recorded {
    async fn start(&mut self) -> Result<(), Fault> {
        self.1.lock().unwrap().push(format!("start {}", self.0));
        if self.0 == "broken" { Err(Fault::permanent("no licence")) } else { Ok(()) }
    }

    async fn stop(&mut self) {
        self.1.lock().unwrap().push(format!("stop {}", self.0));
    }
}

#[tokio::test]
async fn a_start_that_fails_halfway_undoes_itself() {
    let real = Real::testbed().await;
    let steps = Arc::default();
    let service = ["a", "b", "broken", "c"].into_iter().fold(testbed::service(&Probe::new()), |service, name| {
        service.resource(name, Recorded(name, Arc::clone(&steps)))
    });
    let mut settings = real.settings(&TESTBED);
    settings.health_addr = format!("127.0.0.1:{}", symbolon_admin::dev::free_ports(1).unwrap()[0]);
    let error = service.start(settings.clone()).await.err().unwrap();
    assert_eq!(error.problems(), ["the resource `broken` did not start: no licence"]);
    assert_eq!(*steps.lock().unwrap(), ["start a", "start b", "start broken", "stop b", "stop a"]);
    eventually("the health port to close", async || http(&settings.health_addr, "/livez").await.is_none()).await;
    let connections =
        async || real.api.get(&["connections", "username", &real.deployment.principal("testbed")]).await.unwrap();
    eventually("its connections to close", async || connections().await == serde_json::json!([])).await;
}

#[tokio::test]
async fn a_handler_that_outlasts_the_drain_is_given_to_another_replica() {
    let world = World::memory();
    let probe = Probe::new();
    let steps = Arc::default();
    let first = world.start(testbed::service(&probe).resource("a", Recorded("a", Arc::clone(&steps)))).await;
    let (_caller, client) = world.caller(PEER).await;
    let (answer, _second) = tokio::join!(client.echo(call(), echo(Behaviour::Wait)), async {
        probe.waiting(1).await;
        let asked = world.now();
        first.stop().await;
        assert_eq!((world.now() - asked).num_seconds(), 20);
        probe.release(1);
        world.start(testbed::service(&probe)).await
    });
    assert!(answer.is_ok() && probe.runs() == 2);
    assert_eq!(*steps.lock().unwrap(), ["start a", "stop a"]);
}

#[tokio::test]
async fn scenario_15_sigterm_lets_a_slow_handler_finish() {
    let real = Real::testbed().await;
    let mut owner = Process::ready(&real, "testbed").await;
    let (_caller, client) = real.caller(PEER).await;
    let (answer, status) = tokio::join!(client.echo(call().once(), echo(Behaviour::Wait)), async {
        owner.handler_waits().await;
        owner.signal(Signal::TERM);
        owner.readiness_becomes(503).await;
        assert_eq!(http(&owner.health, "/livez").await.unwrap().0, 200);
        owner.release().await;
        owner.exit().await
    });
    assert!(answer.is_ok() && status.success(), "{answer:?} {status}");
    assert_eq!(real.depth("testbed.queries").await, 0, "it was acknowledged before the channel closed");
}

#[tokio::test]
async fn logs_are_json_and_hold_no_payload_or_password() {
    let real = Real::testbed().await;
    let mut owner = Process::spawn(
        real.program("testbed").env("RUST_LOG", "trace,lapin::channel=trace,sqlx::query=trace"),
        "testbed",
    );
    let (_caller, client) = real.caller(PEER).await;
    let failing = Echo { data: b"private payload".to_vec(), ..echo(Behaviour::FailForGood) };
    assert!(client.echo(call().correlated_with("action-1"), failing).await.is_err());
    assert!(client.echo(call(), echo(Behaviour::Panic)).await.is_err());
    let counted = async || {
        http(&owner.health, "/metrics")
            .await
            .is_some_and(|(_, text)| metric(&text, "messages_total", "testbed.query.echo") == 2.0)
    };
    eventually("/metrics", counted).await;
    owner.signal(Signal::INT);
    assert!(owner.exit().await.success());

    let log = owner.log();
    let lines: Vec<serde_json::Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!log.contains(r#""target":"lapin"#) && !log.contains(r#""target":"sqlx"#));
    let failure = lines.iter().find(|line| line["level"] == "ERROR").unwrap();
    assert_eq!(
        (&failure["span"]["caller"], &failure["span"]["correlation_id"]),
        (&"testbed_peer".into(), &"action-1".into())
    );
    assert!(failure["error"].as_str().is_some_and(|error| error.starts_with(DETAIL) && error.len() < 1100));
    let panic = lines.iter().find(|line| line["message"] == "a panic").unwrap().to_string();
    assert!(panic.contains("testbed.rs") && !panic.contains(DETAIL), "{panic}");
    let url = url::Url::parse(&real.variables["TESTBED_BROKER_URL"]).unwrap();
    assert!(
        !log.contains("private payload") && !log.contains("112, 114, 105") && !log.contains(url.password().unwrap())
    );
}
