//! Which tokens the gateway accepts, and which it issues.

use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::future::join_all;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde_json::{Value, json};
use symbolon_admin::dev::{Issuer, SigningKey};
use symbolon_core::{Actor, BoxFuture, ChannelPolicy, Fault};
use symbolon_gateway::{Gateway, Settings};
use symbolon_runtime::Service;
use symbolon_tests::real::Real;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{GATEWAY, PATIENCE};

use crate::gateway::{Browser, Site};
use crate::support::{now, serve};

const SECRET: &str = "thirty-two bytes of test secret.";

async fn actor(browser: &Browser) -> Result<Value, u16> {
    let (status, answer) = browser.send("POST /echo", &[], "").await;
    if status == 200 { Ok(answer["actor"].clone()) } else { Err(status) }
}

#[tokio::test]
async fn only_a_valid_token_of_the_issuer_is_accepted() {
    let site = Site::plain().await;
    let time = now().timestamp();
    let with = |name: &str, value: Value| site.with(json!({"sub": "ada", name: value})).token;
    let [head, claims, signature] = site.ada.token.split('.').collect::<Vec<_>>()[..] else { panic!() };
    let decoded = |part| serde_json::from_slice::<Value>(&URL_SAFE_NO_PAD.decode(part).unwrap()).unwrap();
    let headed =
        |algorithm: &str| URL_SAFE_NO_PAD.encode(json!({"alg": algorithm, "kid": decoded(head)["kid"]}).to_string());
    let published =
        reqwest::get(&site.real.variables["TESTBED_GATEWAY_JWKS_URL"]).await.unwrap().bytes().await.unwrap();
    let mut symmetric = Header::new(Algorithm::HS256);
    symmetric.kid = decoded(head)["kid"].as_str().map(str::to_owned);

    for (what, token) in [
        ("none", String::new()),
        ("nonsense", "a.b.c".to_owned()),
        ("expired", with("exp", json!(time - 30))),
        ("without an end", with("exp", Value::Null)),
        ("not yet valid", with("nbf", json!(time + 30))),
        ("not yet valid, as text", with("nbf", json!((time + 30).to_string()))),
        ("of another issuer", with("iss", json!("urn:other"))),
        ("for another audience", with("aud", json!(["other"]))),
        ("for no audience", with("aud", Value::Null)),
        ("for nobody", with("sub", json!(""))),
        ("unsigned", format!("{}.{claims}.", headed("none"))),
        ("of another algorithm", format!("{}.{claims}.{signature}", headed("RS256"))),
        (
            "signed with what is public",
            jsonwebtoken::encode(&symmetric, &decoded(claims), &EncodingKey::from_secret(&published).unwrap()).unwrap(),
        ),
        ("altered", format!("{head}.{}.{signature}", with("roles", json!(["admin"])).split('.').nth(1).unwrap())),
        ("of another key", SigningKey::new().unwrap().sign(PATIENCE, json!({"sub": "ada"})).unwrap()),
    ] {
        assert_eq!(actor(&Browser { token, ..site.ada.clone() }).await, Err(401), "{what}");
    }
    assert_eq!(
        (
            Browser { token: "a.b.c".to_owned(), ..site.ada.clone() }.send("GET /echo/1", &[], "").await.0,
            site.probe.runs()
        ),
        (401, 0)
    );

    for (claims, expected) in [
        (json!({"sub": "cli", "client_id": "cli"}), "tool:cli []"),
        (json!({"sub": "cli", "client_id": "web", "roles": "a"}), r#"cli ["a"]"#),
        (json!({"sub": "tool:cli"}), "person:tool:cli []"),
        (json!({"sub": "person:tool:cli"}), "person:person:tool:cli []"),
    ] {
        assert_eq!(actor(&site.with(claims)).await, Ok(json!(expected)));
    }
}

#[tokio::test]
async fn keys_rotate_and_outlast_their_issuer() {
    let site = Site::plain().await;
    assert!(actor(&site.ada).await.is_ok());
    site.issuer.rotate(SigningKey::new().unwrap());
    let after = site.with(json!({"sub": "ada"}));
    let later = site.with(json!({"sub": "bob"}));
    assert_eq!((actor(&after).await.is_ok(), actor(&site.ada).await), (true, Err(401)));
    drop(site.issuer);
    assert!(actor(&later).await.is_ok());

    for url in ["http://issuer.invalid/keys", "keys.json"] {
        let lookup = |name: &str| Some(if name.ends_with("JWKS_URL") { url } else { SECRET }.to_owned());
        assert!(Settings::from_variables(&GATEWAY, lookup).err().unwrap().to_string().contains("https://"));
    }
}

#[tokio::test]
async fn tokens_of_unknown_keys_share_their_requests_to_the_issuer() {
    let mut real = Real::testbed().await;
    let issuer = Issuer::start().await.unwrap();
    let url = format!("http://{}", real.trust(GATEWAY.context, &issuer));
    let jwks_url = real.variables.get_mut("TESTBED_GATEWAY_JWKS_URL").unwrap();
    let document = reqwest::get(&*jwks_url).await.unwrap().bytes().await.unwrap();
    let (asked, mut times) = tokio::sync::mpsc::unbounded_channel();
    let count = async move || {
        asked.send(()).unwrap();
        document
    };
    *jwks_url = serve(axum::Router::new().fallback(count)).await;
    let service = Service::builder(GATEWAY);
    let settings = Settings::from_variables(&GATEWAY, |name| real.variables.get(name).cloned());
    let gateway = Gateway::new(&service, testbed_gateway_context::ROUTES, settings.unwrap());
    let began = Instant::now();
    let _services =
        (real.start(service.resource("http", gateway)).await, real.start(testbed::service(&Probe::new())).await);

    let browser =
        |key: SigningKey| Browser { url: url.clone(), token: key.sign(PATIENCE, json!({"sub": "ada"})).unwrap() };
    let ada = browser(issuer.key());
    let strangers = Vec::from_iter((0..20).map(|_| browser(SigningKey::new().unwrap())));
    let (refusals, known) = tokio::join!(join_all(strangers.iter().map(actor)), actor(&ada));
    assert!(known.is_ok() && refusals.iter().all(|refusal| *refusal == Err(401)), "{known:?} {refusals:?}");
    let fetches = std::iter::from_fn(|| times.try_recv().ok()).count() as u64;
    assert!((2..=began.elapsed().as_secs() + 1).contains(&fetches), "{fetches}");
}

struct OwnChannel;

impl ChannelPolicy for OwnChannel {
    fn may_subscribe<'a>(&'a self, actor: &'a Actor, channel: &'a str) -> BoxFuture<'a, Result<bool, Fault>> {
        Box::pin(async move { Ok(channel == actor.id) })
    }
}

#[tokio::test]
async fn a_realtime_token_needs_the_applications_agreement() {
    let secret: fn(&mut Settings) = |settings| settings.centrifugo_secret = Some(SECRET.to_owned());
    let closed = Site::start(secret, |gateway, _| gateway).await;
    let open = Site::start(secret, |gateway, _| gateway.channels(OwnChannel)).await;
    let subscribe = async |site: &Site, channel: &str| {
        site.ada.send("POST /realtime/subscription-token", &[], &json!({"channel": channel}).to_string()).await
    };
    assert_eq!(
        [subscribe(&closed, "ada").await.0, subscribe(&open, "bob").await.0, subscribe(&open, "").await.0],
        [403, 403, 400]
    );
    assert_eq!(open.ada.send("POST /realtime/connection-token", &[], "").await.0, 403);

    let key = DecodingKey::from_secret(SECRET.as_bytes()).unwrap();
    let token = subscribe(&open, "ada").await.1;
    let claims =
        jsonwebtoken::decode::<Value>(token["token"].as_str().unwrap(), &key, &Validation::new(Algorithm::HS256))
            .unwrap()
            .claims;
    assert_eq!((&claims["sub"], &claims["channel"]), (&json!("ada"), &json!("ada")));
    assert!(claims["exp"].as_i64().unwrap() <= (now() + PATIENCE).timestamp(), "it outlasts the actor's own");
}
