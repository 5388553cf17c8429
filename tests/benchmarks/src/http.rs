//! The same requests through the gateway, in a process of its own, and through the typed client.

use std::sync::Arc;
use std::time::Duration;

use symbolon_admin::dev::Issuer;
use symbolon_core::{Actor, Call, Uuid};
use symbolon_gateway::{Gateway, Settings};
use symbolon_runtime::{Builder, Service};
use symbolon_tests::real::Real;
use symbolon_tests::{GATEWAY, PATIENCE, eventually};
use testbed_model::v1::{Bump, Echo};
use testbed_model::{TestbedCommands, TestbedQueries};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Child;
use tokio::sync::Mutex;

use crate::Measured;
use crate::load::{compare, counter, drive, part};

const ROUNDS: usize = 3;
const CALLERS: usize = 64;

pub(crate) fn gateway() -> Builder {
    let service = Service::builder(GATEWAY);
    let gateway = Gateway::new(&service, testbed_gateway_context::ROUTES, Settings::from_env(&GATEWAY).unwrap());
    service.resource("http", gateway)
}

/// Starts the gateway. Gives it, its address, and a token for each caller.
pub(crate) async fn start_gateway(real: &mut Real, issuer: &Issuer, callers: usize) -> (Child, String, Vec<String>) {
    let address = real.trust(GATEWAY.context, issuer);
    let gateway = part(real, "gateway").spawn().unwrap();
    eventually("the gateway", async || TcpStream::connect(&address).await.is_ok()).await;
    let token =
        |caller: usize| issuer.key().sign(Duration::from_secs(3600), serde_json::json!({"sub": caller.to_string()}));
    (gateway, address, (0..callers).map(|caller| token(caller).unwrap()).collect())
}

/// One open connection for each caller, with its token.
pub(crate) struct Browsers(Vec<(Mutex<TcpStream>, String)>);

impl Browsers {
    pub(crate) async fn connect(address: &str, tokens: &[String]) -> Arc<Self> {
        let mut browsers = Vec::new();
        for token in tokens {
            browsers.push((Mutex::new(TcpStream::connect(address).await.unwrap()), token.clone()));
        }
        Arc::new(Self(browsers))
    }

    pub(crate) async fn post(&self, caller: usize, path: &str, body: &str) {
        let (stream, token) = &self.0[caller];
        post(&mut *stream.lock().await, token, path, body).await;
    }
}

pub(crate) async fn run() -> Vec<Measured> {
    let mut real = Real::testbed().await;
    let issuer = Issuer::start().await.unwrap();
    let (_gateway, address, tokens) = start_gateway(&mut real, &issuer, CALLERS).await;
    let (_caller, client) = real.caller(GATEWAY).await;
    let browsers = Browsers::connect(&address, &tokens).await;
    let mut measured = Vec::new();

    for (name, is_command) in [("http-query", false), ("http-command", true)] {
        let browsers = Arc::clone(&browsers);
        let client = client.clone();
        let by_http = move |caller: usize| {
            let browsers = Arc::clone(&browsers);
            async move {
                let (path, body) = match is_command {
                    true => (
                        format!("/counters/{}", counter(caller)),
                        format!(r#"{{"amount": 1, "note": "{}"}}"#, "n".repeat(200)),
                    ),
                    false => ("/echo".to_owned(), format!(r#"{{"data": "{}"}}"#, "BwcH".repeat(85))),
                };
                browsers.post(caller, &path, &body).await;
            }
        };
        let typed = move |caller: usize| {
            let client = client.clone();
            let call = Call::new().within(PATIENCE).acting_as(Actor::new(caller.to_string()));
            async move {
                match is_command {
                    true => drop(
                        client
                            .bump(
                                call.to(counter(caller)),
                                Bump { amount: 1, note: "n".repeat(200), ..Default::default() },
                            )
                            .await
                            .unwrap(),
                    ),
                    false => drop(client.echo(call, Echo { data: vec![7; 255], ..Default::default() }).await.unwrap()),
                }
            }
        };
        let owner = || part(&real, "testbed").spawn().unwrap();
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            rounds.push([drive(owner(), CALLERS, by_http.clone()).await, drive(owner(), CALLERS, typed.clone()).await]);
        }
        let (ratio, detail) = compare(&rounds);
        measured.push(Measured::new(name, ratio, detail));
    }
    let worst = measured.iter().map(|each| each.ratio).fold(f64::MAX, f64::min);
    measured.push(Measured::new("http", worst, "the lower of these".to_owned()));
    measured
}

/// As little as a load generator can do, since it shares the machine. The answer is one flat object.
async fn post(stream: &mut TcpStream, token: &str, path: &str, body: &str) {
    let key = Uuid::new_v4();
    let length = body.len();
    let request = format!(
        "POST {path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {token}\r\nIdempotency-Key: {key}\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
    );
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut answer = Vec::with_capacity(1024);
    while !answer.ends_with(b"}") {
        assert!(stream.read_buf(&mut answer).await.unwrap() > 0);
    }
    assert!(answer.starts_with(b"HTTP/1.1 200"), "{}", String::from_utf8_lossy(&answer));
}
