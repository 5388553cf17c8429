//! The gateway before the testbed: statuses, headers, limits and hand-written routes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Extension;
use serde_json::{Value, json};
use symbolon_admin::dev::Issuer;
use symbolon_core::{Actor, Call};
use symbolon_gateway::{Gateway, Problem, Settings};
use symbolon_runtime::{Builder, Service};
use symbolon_tests::real::Real;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{GATEWAY, PATIENCE, soon};
use testbed_model::TestbedQueries;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

#[derive(Clone)]
pub(crate) struct Browser {
    pub(crate) url: String,
    pub(crate) token: String,
}

impl Browser {
    pub(crate) fn request(&self, line: &str, headers: &[(&str, &str)]) -> reqwest::RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let request = reqwest::Client::new()
            .request(method.parse().unwrap(), format!("{}{path}", self.url.trim_end_matches('/')));
        let request = if self.token.is_empty() { request } else { request.bearer_auth(&self.token) };
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))
    }

    pub(crate) async fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, Value) {
        let response = self.request(line, headers).body(body.to_owned()).send().await.unwrap();
        let expected = if response.status().is_success() { "application/json" } else { "application/problem+json" };
        assert_eq!(response.headers()["content-type"], expected, "{line}");
        (response.status().as_u16(), response.json().await.unwrap())
    }
}

pub(crate) struct Site {
    pub(crate) real: Real,
    pub(crate) issuer: Issuer,
    pub(crate) probe: Arc<Probe>,
    pub(crate) ada: Browser,
    gateway: Service,
    _owner: Service,
}

impl Site {
    pub(crate) async fn start(settle: fn(&mut Settings), add: fn(Gateway, &Builder) -> Gateway) -> Self {
        let mut real = Real::testbed().await;
        let issuer = Issuer::start().await.unwrap();
        let probe = Probe::new();
        let url = format!("http://{}", real.trust(GATEWAY.context, &issuer));
        let mut settings = Settings::from_variables(&GATEWAY, |name| real.variables.get(name).cloned()).unwrap();
        settle(&mut settings);
        let service = Service::builder(GATEWAY);
        let gateway = add(Gateway::new(&service, testbed_gateway_context::ROUTES, settings), &service);
        let gateway = real.start(service.resource("http", gateway)).await;
        let _owner = real.start(testbed::service(&probe)).await;
        let ada = Browser { url, token: issuer.key().sign(PATIENCE, json!({"sub": "ada", "roles": ["a"]})).unwrap() };
        Self { real, issuer, probe, ada, gateway, _owner }
    }

    pub(crate) async fn plain() -> Self {
        Self::start(|_| {}, |gateway, _| gateway).await
    }

    pub(crate) fn with(&self, claims: Value) -> Browser {
        Browser { token: self.issuer.key().sign(PATIENCE, claims).unwrap(), ..self.ada.clone() }
    }
}

#[tokio::test]
async fn a_key_belongs_to_one_actor_and_one_request() {
    let site = Site::plain().await;
    let ada = &site.ada;
    let bob = &site.with(json!({"sub": "bob"}));
    for (browser, headers, amount, status, total) in [
        (ada, &[][..], 1, 400, None),
        (ada, &[("Idempotency-Key", "\"\"")], 1, 400, None),
        (ada, &[("Idempotency-Key", "k"), ("If-None-Match", "*")], 1, 200, Some("1")),
        (ada, &[("Idempotency-Key", "\"k\""), ("If-None-Match", "*")], 1, 200, Some("1")),
        (ada, &[("Idempotency-Key", "k"), ("If-None-Match", "*")], 2, 422, None),
        (bob, &[("Idempotency-Key", "k")], 1, 200, Some("2")),
        (ada, &[("Idempotency-Key", "l"), ("If-None-Match", "*")], 1, 412, None),
        (ada, &[("Idempotency-Key", "m"), ("If-Match", "\"1\"")], 1, 412, None),
        (ada, &[("Idempotency-Key", "m"), ("If-Match", "\"nonsense\"")], 1, 412, None),
        (ada, &[("Idempotency-Key", "m"), ("If-Match", "*")], 1, 400, None),
        (ada, &[("Idempotency-Key", "m"), ("If-Match", "\"2\"")], 1, 200, Some("3")),
        (ada, &[("Idempotency-Key", "n")], 1001, 400, None),
    ] {
        let (found, answer) = browser.send("POST /counters/c", headers, &json!({"amount": amount}).to_string()).await;
        assert_eq!((found, answer["total"].as_str()), (status, total), "{headers:?} {answer}");
    }
    assert_eq!(site.probe.runs(), 3);
}

#[tokio::test]
async fn requests_are_checked_before_they_are_sent_and_answers_are_cut_to_what_is_exposed() {
    let site = Site::plain().await;
    let both = site.with(json!({"sub": "ada", "roles": ["b", "a"]}));
    let key = [("Idempotency-Key", "k")];
    for (line, body, status, says) in [
        ("POST /echo", r#"{"actorId": "bob"}"#, 400, "actorId"),
        ("POST /echo", r#"{"inner": {"number": "x"}}"#, 400, r#""field":"inner.number""#),
        ("POST /echo", r#"{"number": "9007199254740992"}"#, 400, "2^53"),
        ("POST /echo", "{} {}", 400, "trailing"),
        ("POST /echo?number=1", "", 400, "unknown parameter `number`"),
        ("GET /echo/1?colour=red", "", 400, "colour"),
        ("GET /echo/1?number=2", "", 400, "number"),
        ("GET /echo/1?behaviour=0&behaviour=0", "", 400, "twice"),
        ("GET /echo/%ff", "", 400, "UTF-8"),
        ("PUT /counters/c/notes/a", r#"{"note": "b"}"#, 400, "duplicate field `note`"),
        ("PUT /counters/c/notes/a", r#"{,}"#, 400, "key"),
        ("DELETE /echo", "", 405, "method"),
        ("GET /nowhere", "", 404, "route"),
    ] {
        let (found, problem) = both.send(line, &key, body).await;
        assert!(found == status && problem.to_string().contains(says), "{line} {body}: {problem}");
    }
    assert_eq!((site.ada.send("PUT /counters/c/notes/a", &key, "").await.0, site.probe.runs()), (403, 0));

    assert_eq!(
        both.send("PUT /counters/c%2Fd/notes/%22%2C", &key, "\u{feff} {\r\n\"amount\": 2}").await,
        (200, json!({}))
    );
    assert_eq!(
        site.real
            .count(r#"symbolon.aggregates WHERE id = 'c/d' AND state::jsonb = '{"note": "\",", "total": 2}'"#)
            .await,
        1
    );
    let anonymous = Browser { token: String::new(), ..both };
    let forged = [("X-Actor-Id", "bob"), ("X-Symbolon-Caller", "x")];
    assert_eq!(anonymous.send("GET /echo/7?data=AA", &forged, "").await, (200, json!({"number": "7"})));
    assert_eq!(site.ada.send("POST /echo", &forged, r#"{"number": 7}"#).await, (200, json!({"actor": "ada [\"a\"]"})));
    for (behaviour, status) in [("NOT_FOUND", 404), ("REJECT", 409), ("PANIC", 502)] {
        let (found, problem) = anonymous.send(&format!("GET /echo/1?behaviour=BEHAVIOUR_{behaviour}"), &[], "").await;
        assert!(found == status && !problem.to_string().contains(testbed::DETAIL), "{problem}");
    }
}

#[tokio::test]
async fn correlation_and_trace_pass_through() {
    let site = Site::plain().await;
    let parent = format!("00-{}-{}-01", "5a".repeat(16), "6b".repeat(8));
    let headers = [("Idempotency-Key", "k"), ("X-Correlation-Id", "click-7"), ("traceparent", &parent)];
    assert_eq!(
        site.ada.request("POST /counters/c", &headers).send().await.unwrap().headers()["x-correlation-id"],
        "click-7"
    );
    let carried =
        format!("symbolon.messages WHERE headers->>'traceparent' = '{parent}' AND correlation_id = 'click-7'");
    assert_eq!(site.real.count(&carried).await, 1);
}

#[tokio::test]
async fn a_timeout_is_504_overload_is_503_and_a_stop_drains() {
    let site = Site::start(
        |settings| (settings.in_flight, settings.timeout) = (1, Duration::from_secs(3)),
        |gateway, _| gateway,
    )
    .await;
    let wait = || {
        site.ada.send(
            "POST /counters/c",
            &[("Idempotency-Key", "k")],
            r#"{"amount": 1, "behaviour": "BEHAVIOUR_WAIT"}"#,
        )
    };
    let ((status, problem), overloaded) = tokio::join!(wait(), async {
        site.probe.waiting(1).await;
        site.ada.send("POST /echo", &[], "").await.0
    });
    assert!(
        (status, overloaded) == (504, 503) && problem["detail"].as_str().unwrap().contains("same Idempotency-Key"),
        "{problem}"
    );
    site.probe.release(1);
    assert_eq!((wait().await, site.probe.runs()), ((200, json!({"total": "1"})), 1));

    let slow = site.ada.send("POST /echo", &[], r#"{"behaviour": "BEHAVIOUR_WAIT"}"#);
    let ((status, _), ()) = tokio::join!(slow, async {
        site.probe.waiting(1).await;
        tokio::join!(site.gateway.stop(), async { site.probe.release(1) });
    });
    assert_eq!(status, 200);
}

#[tokio::test]
async fn large_deep_and_slow_bodies_are_refused() {
    let site = Site::plain().await;
    let deep = format!("{}{{}}{}", r#"{"inner":"#.repeat(50_000), "}".repeat(50_000));
    assert_eq!(site.ada.send("POST /echo", &[], &deep).await.0, 400);
    let chunk = format!("10000\r\n{}\r\n", " ".repeat(1 << 16));
    for (header, body, status) in [
        ("Content-Length: 1048577", String::new(), "413"),
        ("Transfer-Encoding: chunked", chunk.repeat(16) + "1\r\n \r\n", "413"),
        ("Content-Length: 2", "{".to_owned(), "408"),
    ] {
        let mut stream = tokio::net::TcpStream::connect(site.ada.url.trim_start_matches("http://")).await.unwrap();
        let request = format!(
            "POST /echo HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {}\r\n{header}\r\n\r\n{body}",
            site.ada.token
        );
        let began = Instant::now();
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut line = [0; 12];
        soon("a refusal", stream.read_exact(&mut line)).await.unwrap();
        assert_eq!(
            (&line[9..], began.elapsed() >= Duration::from_secs(3) || status != "408"),
            (status.as_bytes(), true),
            "{header}"
        );
    }
    assert_eq!(site.probe.runs(), 0);
}

#[tokio::test]
async fn hand_written_routes_stand_beside_the_generated_ones() {
    let site = Site::start(
        |_| {},
        |gateway, service| {
            let client = testbed_messaging::Client::new(service.transport());
            let ask = async move |Extension(actor): Extension<Actor>, Extension(call): Extension<Call>| {
                client
                    .echo(call.acting_as(actor), echo(testbed_model::v1::Behaviour::Reject))
                    .await
                    .map(drop)
                    .map_err(Problem::from)
            };
            let hook = axum::Router::new().route("/hook", axum::routing::post(async |body: String| body));
            let files = axum::Router::new().nest("/files", axum::Router::new().fallback(async || ""));
            gateway.routes(files.route("/mine", axum::routing::get(ask))).public_routes(hook)
        },
    )
    .await;
    let anonymous = Browser { token: String::new(), ..site.ada.clone() };
    assert_eq!(
        (anonymous.send("GET /mine", &[], "").await.0, site.ada.send("GET /mine", &[], "").await.1["reason"].clone()),
        (401, json!("OBJECTION_ASKED_FOR"))
    );
    assert_eq!(anonymous.send("GET /files/report", &[], "").await.0, 401);
    let odd_map = r#"{"amount": 1001, "labels": {"$serde_json::private::RawValue": "x"}}"#;
    assert_eq!(site.ada.send("POST /counters/c", &[("idempotency-key", "k")], odd_map).await.0, 400);
    assert_eq!(anonymous.request("POST /hook", &[]).body("hello").send().await.unwrap().text().await.unwrap(), "hello");

    let service = Service::builder(GATEWAY);
    let settings = Settings::from_variables(&GATEWAY, |name| site.real.variables.get(name).cloned()).unwrap();
    let twin = axum::Router::new().route("/echo", axum::routing::post(async || ""));
    let gateway = Gateway::new(&service, testbed_gateway_context::ROUTES, settings).routes(twin);
    let error = service.resource("http", gateway).start(site.real.settings(&GATEWAY)).await.err().unwrap();
    assert!(error.to_string().contains("two routes collide"), "{error}");
}
