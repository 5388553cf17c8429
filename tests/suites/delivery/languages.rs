//! The classroom's `api` in Python and in Go, against the services in Rust.

use lapin::BasicProperties;
use practice_messaging::kinds::PLAN_SAVED;
use symbolon_admin::dev::RabbitMq;
use symbolon_engine::ids::derived_id;
use symbolon_tests::bindings::Language;
use symbolon_tests::real::{Real, required};

use crate::admin::admin;
use crate::support::*;

const DEAD: &str = "api.events.practice.dead";

struct Api {
    process: Process,
    heard: Vec<String>,
}

impl Api {
    /// The rest of the first line that begins so.
    async fn hears(&mut self, start: &str) -> String {
        loop {
            if let Some(at) = self.heard.iter().position(|line| line.starts_with(start)) {
                return self.heard.remove(at)[start.len()..].trim().to_owned();
            }
            self.heard.push(self.process.line().await);
        }
    }

    async fn saves(&mut self, words: &str) -> String {
        self.process.tell(words).await;
        self.hears("answer").await
    }
}

async fn publish_as(real: &Real, context: &str, event: &RawEvent, exchange: &str) {
    let channel = real.channel(context).await;
    let mut properties = BasicProperties::default().with_type(event.key.as_str().into());
    if context != "inspector" {
        properties = properties.with_user_id(real.deployment.principal(context).into());
    }
    let key = if exchange.is_empty() { "api.events.practice" } else { &event.key };
    let body = event.sealed().body;
    channel
        .basic_publish(exchange.into(), key.into(), Default::default(), &body, properties)
        .await
        .unwrap()
        .await
        .unwrap();
}

/// Retries of events of these aggregates, as the subscriber would leave them.
async fn put_in_delay_queue(real: &Real, ids: &[String], seconds: i64) {
    let settings = real.settings(&api_context::MANIFEST);
    let api = symbolon_runtime::adaptors::Amqp::new("api", &settings).unwrap();
    for id in ids {
        let event = RawEvent::new(&PLAN_SAVED.kind, Vec::new(), now());
        let mut retry = event.with(|event| event.metadata.aggregate_id.clone_from(id)).sealed();
        retry.exchange = "api.retry".into();
        retry.routing_key = "api.events.practice.delay".into();
        let due = (now().timestamp_millis() + seconds * 1000).to_string();
        let headers = [("caller", "practice"), ("subscription", "watch"), ("due", &due)];
        retry.headers.extend(headers.map(|(name, value)| (format!("x-symbolon-{name}"), value.to_owned())));
        publish(&api, retry).await;
    }
}

async fn classroom_from(language: Language, broker: &mut RabbitMq) {
    let real =
        Real::on(&language.project("classroom"), &broker.admin_url, &required("SYMBOLON_DATABASE_ADMIN_URL")).await;
    let program = language.program("classroom");
    let process = Process::spawn(real.command(program[0].clone()).args(&program[1..]), "api");
    let mut api = Api { process, heard: Vec::new() };
    assert_eq!(api.saves("early ada - 2").await, "outcome unknown");
    let _services = (real.start(catalog::service()).await, real.start(practice::service()).await);
    assert_eq!(api.hears("watched early").await, "secret 1");

    // Each is sent twice under one id, and then read.
    assert_eq!(
        [api.saves("flaky ada - 60").await, api.saves("doomed bob - 60").await],
        ["saved 1 1 ada", "saved 1 1 bob"]
    );
    assert_eq!(api.saves("p ada 1 60").await, "rejected true");
    assert_eq!(api.saves("p - - 60").await, "refused PERMISSION_DENIED");
    assert_eq!(api.saves("p ada 9007199254740992 60").await, "refused INVALID_ARGUMENT items[0].exercise_revision");

    // Only the subscription that failed runs again.
    for start in ["watched flaky", "picked flaky", "watched doomed"] {
        api.hears(start).await;
    }
    symbolon_tests::eventually("the dead letter", async || real.depth(DEAD).await == 1).await;
    let (_, listed) = admin(&real, &["dead", "list", "--context", "api", "--json"]).await;
    assert!(listed.contains("picky") && listed.contains("the handler "), "{listed}");
    let headers = format!("{:?}", take(&real, DEAD).await.properties.headers());
    assert!(!headers.contains("secret") && !api.process.log().contains("secret"), "{}", api.process.log());

    let event = || RawEvent::new(&PLAN_SAVED.kind, Vec::new(), now());
    publish_as(&real, "inspector", &event(), "").await;
    publish_as(&real, "practice", &event().with(|event| event.metadata.visibility = 2), "practice.out").await;
    publish_as(&real, "practice", &event().with(|event| event.number = 999), "practice.out").await;
    for _ in 0..3 {
        take(&real, DEAD).await;
    }
    let genuine = event();
    publish_as(&real, "practice", &genuine, "practice.out").await;
    let key = derived_id(genuine.metadata.event_id.parse().unwrap(), &["api", "picky"]);
    assert_eq!((api.hears("picked c").await, api.hears("watched c").await), (key.to_string(), "1".to_owned()));
    assert!(api.heard.iter().all(|line| !line.starts_with("watched")), "{:?}", api.heard);

    broker.kill();
    // The first call may meet the connection before its end is noticed.
    api.saves("lost ada - 0.5").await;
    assert_eq!(api.saves("unsent ada - 0.5").await, "not sent");
    let (answer, booted) = tokio::join!(api.saves("later ada - 60"), broker.boot());
    assert_eq!((&*answer, booted.is_ok(), &*api.hears("watched later").await), ("saved 1 1 ada", true, "secret 1"));

    let (count, latest) = restarts();
    for round in 0..count {
        let ids = Vec::from_iter((0..20).map(|n| format!("retry-{round}-{n}-")));
        put_in_delay_queue(&real, &ids, 2).await;
        broker.kill();
        broker.boot().await.unwrap();
        let back = std::time::Instant::now();
        for id in &ids {
            api.hears(&format!("watched {id}")).await;
        }
        report_lateness(&format!("{language:?}"), back.elapsed(), latest);
    }
    // This one is held in two parts.
    let began = std::time::Instant::now();
    put_in_delay_queue(&real, &["patient".to_owned()], 12).await;
    api.hears("watched patient").await;
    assert!(began.elapsed().as_secs() >= 11);

    api.process.close_input();
    assert!(api.process.exit().await.success(), "{}", api.process.log());
}

#[tokio::test]
async fn python_and_go_call_subscribe_and_outlast_a_broker() {
    let mut broker = crate::outages::own_broker().await;
    classroom_from(Language::Python, &mut broker).await;
    classroom_from(Language::Go, &mut broker).await;
}
