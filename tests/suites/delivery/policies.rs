//! What `provision` makes of a broker's policies, and of a broker that is older than it expects.

use axum::http::{Method, StatusCode};
use serde_json::{Value, json};
use symbolon_admin::management::URL_VARIABLE;
use symbolon_tests::eventually;
use symbolon_tests::real::Real;
use url::Url;

use crate::admin::admin;
use crate::support::*;

/// Says what `provision --check` reports while these policies are set, each with its sort, pattern and priority.
async fn check_with(real: &Real, policies: &[(&str, &str, i32, Value)]) -> (i32, String) {
    let names = ["first", "second"];
    for ((sort, pattern, priority, definition), name) in policies.iter().zip(names) {
        let policy = json!({"pattern": pattern, "priority": priority, "definition": definition});
        real.api.put(&[sort, &real.deployment.name, name], policy).await.unwrap();
    }
    let checked = admin(real, &["provision", "--check"]).await;
    assert_eq!(admin(real, &["provision"]).await.0, checked.0);
    for ((sort, ..), name) in policies.iter().zip(names) {
        real.api.delete(&[sort, &real.deployment.name, name]).await.unwrap();
    }
    checked
}

#[tokio::test]
async fn only_harmless_settings_may_be_in_effect() {
    let real = Real::with_listener().await;
    let drop_head = || json!({"overflow": "drop-head", "max-length": 200});
    let harmless = || json!({"max-length": 100_000, "overflow": "reject-publish"});
    for (policies, key) in [
        (vec![("policies", r"^(?!amq\.).*", 0, drop_head())], "overflow"),
        (vec![("policies", "dead$", 0, json!({"delivery-limit": 5}))], "delivery-limit"),
        (vec![("policies", "commands", 0, json!({"dead-letter-strategy": "at-most-once"}))], "dead-letter-strategy"),
        (vec![("policies", "out$", 0, json!({"alternate-exchange": "elsewhere"}))], "alternate-exchange"),
        // Nothing here knows this key.
        (vec![("policies", "commands", 0, json!({"max-age": "1D"}))], "max-age"),
        (vec![("operator-policies", ".*", 0, json!({"message-ttl": 60_000}))], "message-ttl"),
        (
            vec![("policies", ".*", 9, harmless()), ("operator-policies", ".*", 0, json!({"expires": 600_000}))],
            "expires",
        ),
        // Of two with one priority, the broker may choose either.
        (vec![("policies", ".*", 1, harmless()), ("policies", ".*", 1, drop_head())], "overflow"),
    ] {
        let (code, report) = check_with(&real, &policies).await;
        assert!(code == 1 && report.contains(key), "{key}: {report}");
    }
    for policies in [
        vec![("policies", ".*", 0, harmless())],
        vec![("policies", "^other", 0, json!({"message-ttl": 1000}))],
        vec![("policies", ".*", 9, harmless()), ("policies", ".*", 1, drop_head())],
    ] {
        let (code, report) = check_with(&real, &policies).await;
        assert_eq!(code, 0, "{report}");
    }
}

/// The management API as it was before 3.10.8, which could not close a user's connections in one request.
async fn older_api(admin_url: &str) -> String {
    let real_api = Url::parse(admin_url).unwrap();
    let base = format!("http://{}:{}", real_api.host_str().unwrap(), real_api.port().unwrap());
    let forward = async move |method: Method, uri: axum::http::Uri, headers, body: axum::body::Bytes| {
        if uri.path().starts_with("/api/connections/username/") {
            return (StatusCode::NOT_FOUND, Default::default());
        }
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let response = client.request(method, format!("{base}{uri}")).headers(headers).body(body).send().await.unwrap();
        (response.status(), response.bytes().await.unwrap())
    };
    let served = serve(axum::Router::new().fallback(forward)).await;
    served.replace("//", &format!("//{}:{}@", real_api.username(), real_api.password().unwrap()))
}

#[tokio::test]
async fn revoking_disconnects_on_an_older_broker_too() {
    let real = Real::testbed().await;
    let everything = json!({"configure": ".*", "write": ".*", "read": ".*"});
    real.api
        .put(&["permissions", &real.deployment.name, &real.deployment.principal("testbed_peer")], everything)
        .await
        .unwrap();
    let revoked = real.connect("testbed_peer").await;
    let bystander = real.connect("testbed_gateway").await;
    let older = older_api(&real.variables[URL_VARIABLE]).await;
    assert!(
        real.program("symbolon-admin")
            .arg("provision")
            .env(URL_VARIABLE, older)
            .output()
            .await
            .unwrap()
            .status
            .success()
    );
    eventually("the connection to close", async || !revoked.status().connected()).await;
    assert!(bystander.status().connected());
}
