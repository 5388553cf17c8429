//! The classroom over HTTP, as processes.

use futures_util::future::join_all;
use serde_json::json;
use symbolon_admin::dev::Issuer;
use symbolon_tests::proxy::Proxy;
use symbolon_tests::real::{Real, repository};
use symbolon_tests::{PATIENCE, eventually};

use crate::admin::admin;
use crate::gateway::Browser;
use crate::support::*;

async fn api(real: &mut Real, issuer: &Issuer, subject: &str) -> (Process, Browser) {
    let address = real.trust("api", issuer);
    let token = issuer.key().sign(PATIENCE * 10, json!({"sub": subject})).unwrap();
    (Process::ready(real, "api").await, Browser { url: format!("http://{address}"), token })
}

#[tokio::test]
async fn a_save_whose_answer_is_lost_is_retried_through_another_gateway() {
    let mut real = Real::classroom().await;
    let issuer = Issuer::start().await.unwrap();
    let _owners = join_all(["catalog", "practice"].map(|owner| Process::ready(&real, owner))).await;
    let (first_process, mut first) = api(&mut real, &issuer, "ada").await;
    let (second_process, second) = api(&mut real, &issuer, "ada").await;
    let direct = first.clone();
    let proxy = Proxy::before(&mut first.url).await;
    let save = |browser: &Browser| {
        browser.request("POST /plans/p", &[("Idempotency-Key", "one")]).body(r#"{"studentId": "sam"}"#).send()
    };

    proxy.hold_answers();
    let (lost, ()) = tokio::join!(save(&first), async {
        eventually("the commit", async || real.number("practice", "SELECT count(*) FROM plans").await == 1).await;
        proxy.cut();
    });
    assert!(lost.is_err());
    for browser in [&second, &direct] {
        let retried = save(browser).await.unwrap();
        assert_eq!(
            (retried.status().as_u16(), &retried.headers()["etag"]),
            (200, &"\"1\"".parse::<reqwest::header::HeaderValue>().unwrap())
        );
        assert_eq!(retried.text().await.unwrap(), r#"{"planId":"p","revision":"1"}"#);
    }
    assert_eq!(real.number("practice", "SELECT sum(revision)::bigint FROM plans").await, 1);

    // Each gateway has a reply queue of its own, which gets its own answers and no others.
    let ask = async |n: usize| {
        let (status, receipt) = [&direct, &second][n % 2]
            .send(&format!("POST /plans/{n}"), &[("Idempotency-Key", &n.to_string())], r#"{"studentId": "s"}"#)
            .await;
        assert_eq!((status, &receipt["planId"]), (200, &json!(n.to_string())));
    };
    join_all((0..40).map(ask)).await;
    let addresses = "SELECT count(DISTINCT reply_queue) FROM symbolon.outcomes WHERE caller = 'api'";
    let bindings =
        real.api.get(&["exchanges", &real.deployment.name, "practice.replies", "bindings", "source"]).await.unwrap();
    let is_exact = |binding: &serde_json::Value| binding["destination"] == binding["routing_key"];
    assert!(
        bindings.as_array().unwrap().iter().all(is_exact) && real.number("practice", addresses).await == 2,
        "{bindings}"
    );
    assert!(![first_process, second_process].iter().any(|process| process.log().contains(&first.token)));
}

#[tokio::test]
async fn the_routes_do_what_their_document_says() {
    let mut real = Real::classroom().await;
    let issuer = Issuer::start().await.unwrap();
    let mut unset = Process::spawn(&mut real.program("api"), "api");
    assert!(!unset.exit().await.success() && unset.log().contains("API_JWKS_URL is not set"), "{}", unset.log());

    let _owners = join_all(["catalog", "estimates", "practice"].map(|owner| Process::ready(&real, owner))).await;
    let (_api, teacher) = api(&mut real, &issuer, "ada").await;
    let editor = Browser {
        token: admin(&real, &["token", "eve", "--role", "editor"]).await.1.trim().to_owned(),
        ..teacher.clone()
    };
    let key = |key| [("Idempotency-Key", key)];
    assert_eq!(teacher.send("POST /exercises/e", &key("1"), r#"{"title": "Scales"}"#).await.0, 403);
    assert_eq!(
        editor.send("POST /exercises/e", &key("1"), r#"{"title": "Scales"}"#).await,
        (200, json!({"id": "e", "revision": "1", "title": "Scales"}))
    );
    assert_eq!(teacher.request("GET /exercises/e", &[]).send().await.unwrap().headers()["etag"], "\"1\"");
    assert_eq!(
        teacher.send("GET /estimate?difficulty=DIFFICULTY_ADVANCED&repetitions=2", &[], "").await,
        (200, json!({"minutes": "30"}))
    );
    eventually("the projection", async || real.number("practice", "SELECT count(*) FROM known_exercises").await == 1)
        .await;
    let plan = |revision| {
        json!({"studentId": "sam", "items": [{"exerciseId": "e", "exerciseRevision": revision}]}).to_string()
    };
    let (status, stale) = teacher.send("POST /plans/p", &key("2"), &plan(2)).await;
    assert_eq!((status, &stale["reason"]), (409, &json!("SAVE_PLAN_REJECTION_STALE_CATALOG")));
    assert_eq!(teacher.send("POST /plans/p", &key("2"), &plan(1)).await.0, 200);
    assert_eq!(
        teacher.send("GET /plans?student_id=sam&pageSize=5", &[], "").await.1["plans"][0]["items"][0]["exerciseId"],
        "e"
    );
    assert_eq!(
        (
            editor.send("GET /plans/p", &[], "").await.0,
            editor.send("POST /exercises/e/retire", &key("2"), "").await.1["retired"].clone()
        ),
        (404, json!(true))
    );

    let tool = |name: &str| real.command(repository().join("target/python/bin").join(name));
    let served = real.scratch.path().join("openapi.json");
    std::fs::write(
        &served,
        reqwest::get(format!("{}/openapi.json", teacher.url)).await.unwrap().bytes().await.unwrap(),
    )
    .unwrap();
    let validated = tool("openapi-spec-validator")
        .arg(&served)
        .arg(repository().join("tests/owners/generated/docs/openapi.json"))
        .output()
        .await
        .unwrap();
    assert!(validated.status.success(), "{}", String::from_utf8_lossy(&validated.stdout));
    // The two checks that are left out take every refusal for a fault, and the mapping's other spellings for errors.
    let mut fuzz = tool("schemathesis");
    fuzz.current_dir(real.scratch.path()).arg("run").arg(&served).args([
        "--url",
        &teacher.url,
        "--header",
        &format!("Authorization: Bearer {}", editor.token),
    ]);
    fuzz.args([
        "--checks",
        "all",
        "--exclude-checks",
        "positive_data_acceptance,negative_data_rejection",
        "--seed",
        "7",
    ]);
    let fuzzed = fuzz.args(["--phases", "coverage,fuzzing", "--max-examples", "25"]).output().await.unwrap();
    assert!(fuzzed.status.success(), "{}", String::from_utf8_lossy(&fuzzed.stdout));
}
