//! Updates for browsers. They go to a stand-in for Centrifugo that is written from its documentation,
//! or to the one at `SYMBOLON_TEST_CENTRIFUGO_URL`, with `SYMBOLON_TEST_CENTRIFUGO_API_KEY`. That one
//! needs history on for channels without a namespace, and no namespace `missing`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use futures_util::future::join_all;
use serde_json::{Value, json};
use symbolon_core::Uuid;
use symbolon_runtime::{Documents, Service};
use symbolon_tests::listener::{Broadcast, CopyTotal};
use symbolon_tests::real::Real;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{LISTENER, TESTBED, eventually};
use symbolon_wire::names;
use testbed_model::v1::Behaviour::Plain;

use crate::admin::admin;
use crate::conformance::World;
use crate::events::DEAD;
use crate::support::*;

/// The publications of each channel.
type Channels = Arc<Mutex<HashMap<String, Vec<Value>>>>;

pub(crate) struct Centrifugo {
    pub(crate) url: String,
    pub(crate) key: String,
}

impl Centrifugo {
    pub(crate) async fn stand_in() -> Self {
        let routes =
            axum::Router::new().route("/api/{method}", axum::routing::post(answer)).with_state(Channels::default());
        Self { url: serve(routes).await, key: "the key".to_owned() }
    }

    async fn given_or_stand_in() -> Self {
        match ["URL", "API_KEY"].map(|name| std::env::var(format!("SYMBOLON_TEST_CENTRIFUGO_{name}"))) {
            [Ok(url), Ok(key)] => Self { url, key },
            _ => Self::stand_in().await,
        }
    }

    pub(crate) fn give_to(&self, real: &mut Real, context: &str) {
        real.variables.insert(names::variable(context, "CENTRIFUGO_URL"), self.url.clone());
        real.variables.insert(names::variable(context, "CENTRIFUGO_API_KEY"), self.key.clone());
    }

    pub(crate) async fn history(&self, channel: &str) -> Vec<Value> {
        let request = reqwest::Client::new().post(format!("{}/api/history", self.url)).header("X-API-Key", &self.key);
        let answer: Value =
            request.json(&json!({"channel": channel, "limit": -1})).send().await.unwrap().json().await.unwrap();
        answer["result"]["publications"].as_array().into_iter().flatten().map(|each| each["data"].clone()).collect()
    }
}

async fn answer(
    State(channels): State<Channels>,
    Path(method): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, String) {
    if headers.get("x-api-key").is_none_or(|key| key != "the key") {
        return (StatusCode::UNAUTHORIZED, String::new());
    }
    let (request, mut channels): (Value, _) = (serde_json::from_slice(&body).unwrap(), channels.lock().unwrap());
    if method == "history" {
        return (
            StatusCode::OK,
            json!({"result": {"publications": channels.get(request["channel"].as_str().unwrap())}}).to_string(),
        );
    }
    let replies = request["commands"].as_array().unwrap().iter().map(|command| &command["publish"]).map(|new| {
        let name = new["channel"].as_str().unwrap();
        if name.starts_with("missing:") {
            return json!({"error": {"code": 102, "message": "unknown channel"}});
        }
        let published = channels.entry(name.to_owned()).or_default();
        let is_repeat = published.iter().any(|old| old["idempotency_key"] == new["idempotency_key"]);
        let is_late = published.last().is_some_and(|top| {
            top["version_epoch"] == new["version_epoch"] && top["version"].as_u64() >= new["version"].as_u64()
        });
        published.extend((!is_repeat && !is_late).then(|| new.clone()));
        json!({"publish": {}})
    });
    (StatusCode::OK, json!({"replies": Value::from_iter(replies)}).to_string())
}

async fn broadcasting(centrifugo: &Centrifugo) -> (World, Service) {
    let mut real = Real::with_listener().await;
    centrifugo.give_to(&mut real, "testbed_listener");
    let service = Service::builder(LISTENER)
        .register(testbed_messaging::bumped("copy", CopyTotal::<false>).kept_in(Documents))
        .register(testbed_messaging::noted("broadcast", Broadcast));
    let service = real.start(service).await;
    (World::Real(Box::new(real)), service)
}

fn update(channel: &str, id: &str, revision: u64) -> symbolon_engine::ports::Message {
    let event = RawEvent::noted(channel, Plain, now());
    event.with(|event| (event.metadata.aggregate_id, event.metadata.revision) = (id.to_owned(), revision)).sealed()
}

#[tokio::test]
async fn each_item_of_a_batch_has_its_own_result_and_a_repeat_shows_once() {
    let centrifugo = Centrifugo::given_or_stand_in().await;
    let (world, service) = broadcasting(&centrifugo).await;
    let (World::Real(real), owner, channel) = (&world, world.broker(&TESTBED), Uuid::new_v4().to_string()) else {
        unreachable!()
    };
    join_all(
        (0..40).map(|n| publish(&*owner, update(if n % 4 == 0 { "missing:x" } else { &channel }, &n.to_string(), 1))),
    )
    .await;
    let rows = async |which: &str| {
        real.number("testbed_listener", &format!("SELECT count(*) FROM symbolon.pending WHERE {which}")).await
    };
    counts(&service, "outbox_attempts_total", "published", 30).await;
    eventually("the results", async || (rows("last_error LIKE '%102%'").await, rows("true").await) == (10, 10)).await;

    let again = "INSERT INTO symbolon.outbox (id, routing_key, created_at, available_at)
        SELECT id, routing_key, now(), now() FROM symbolon.messages ON CONFLICT DO NOTHING";
    real.execute_in("testbed_listener", again).await;
    counts(&service, "outbox_attempts_total", "published", 60).await;
    assert_eq!(centrifugo.history(&channel).await.len(), 30);

    publish(&*owner, update("caf\u{e9}", "c", 1)).await;
    take(real, DEAD).await;
}

#[tokio::test]
async fn a_late_update_is_dropped_and_another_aggregates_is_not() {
    let centrifugo = Centrifugo::given_or_stand_in().await;
    let (world, service) = broadcasting(&centrifugo).await;
    let owner = world.broker(&TESTBED);
    let channel = Uuid::new_v4().to_string();
    for (sent, (id, revision)) in (1..).zip([("a", 5), ("a", 4), ("b", 1)]) {
        publish(&*owner, update(&channel, id, revision)).await;
        counts(&service, "outbox_attempts_total", "published", sent).await;
    }
    assert_eq!(centrifugo.history(&channel).await, [5, 1]);
}

#[tokio::test]
async fn a_wrong_key_keeps_the_update_and_stays_out_of_its_error() {
    let (world, _service) =
        broadcasting(&Centrifugo { key: "wrong".to_owned(), ..Centrifugo::given_or_stand_in().await }).await;
    let World::Real(real) = &world else { unreachable!() };
    publish(&*world.broker(&TESTBED), update("news", "c", 1)).await;
    let waiting =
        "SELECT count(*) FROM symbolon.pending WHERE last_error LIKE '%401%' AND last_error NOT LIKE '%wrong%'";
    eventually("the refusal", async || real.number("testbed_listener", waiting).await == 1).await;
}

#[tokio::test]
async fn without_a_url_nothing_is_dropped_unless_that_is_asked_for() {
    let mut real = Real::with_listener().await;
    real.variables.remove("TESTBED_LISTENER_CENTRIFUGO_URL");
    real.variables.remove("TESTBED_CENTRIFUGO_URL");
    let service = Service::builder(LISTENER)
        .register(testbed_messaging::bumped("copy", CopyTotal::<false>).kept_in(Documents))
        .register(testbed_messaging::noted("broadcast", Broadcast));
    let error = service.start(real.settings(&LISTENER)).await.err().unwrap().to_string();
    assert!(error.contains("TESTBED_LISTENER_CENTRIFUGO_URL must be Centrifugo's URL, or `off`"), "{error}");

    // A command's handler may stage an update too, which cannot be known at the start.
    real.execute(&symbolon_tests::real::staging(1, "'realtime'")).await;
    let owner = || testbed::service(&Probe::new());
    let unset = real.start(owner()).await;
    eventually("the cause", async || {
        admin(&real, &["outbox", "list"]).await.1.contains("TESTBED_CENTRIFUGO_URL is not set")
    })
    .await;
    unset.stop().await;
    real.variables.insert("TESTBED_CENTRIFUGO_URL".into(), "off".into());
    counts(&real.start(owner()).await, "outbox_attempts_total", "no_centrifugo", 1).await;
}

#[tokio::test]
async fn a_missing_namespace_is_named_and_its_updates_can_be_discarded() {
    let (world, _service) = broadcasting(&Centrifugo::given_or_stand_in().await).await;
    let World::Real(real) = &world else { unreachable!() };
    publish(&*world.broker(&TESTBED), update("missing:ada", "c", 1)).await;
    let listed = async || admin(real, &["outbox", "list"]).await.1;
    eventually("the cause", async || listed().await.contains("no namespace `missing`")).await;
    assert!(!listed().await.contains("missing:ada"));

    let discard = async |more: &[&str]| admin(real, &[&["outbox", "discard"], more].concat()).await;
    assert_eq!(discard(&["--yes"]).await.0, 2, "it needs no choice of rows");
    assert_eq!(discard(&["--kind", "realtime"]).await.0, 2, "it did not ask");
    assert!(discard(&["--kind", "realtime", "--dry-run"]).await.1.contains("1 would be discarded"));
    assert_eq!(discard(&[&Uuid::nil().to_string(), "--yes"]).await.0, 1);
    assert_eq!(discard(&["--error", "`missing`", "--yes"]).await, (0, "testbed_listener: 1 discarded\n".to_owned()));
    assert_eq!(listed().await, "Nothing is pending.\n");
}
