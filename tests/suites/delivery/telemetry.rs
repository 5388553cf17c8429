//! Traces, and the standard variables that steer their export.

use std::time::Duration;

use axum::body::Bytes;
use axum::http::StatusCode;
use rustix::process::Signal;
use symbolon_tests::real::Real;
use symbolon_tests::{PEER, soon};
use testbed_model::TestbedQueries;
use testbed_model::v1::{Behaviour, Echo};

use crate::conformance::World;
use crate::support::*;

#[tokio::test]
async fn one_trace_follows_a_call_through_another() {
    let (exported, mut exports) = tokio::sync::mpsc::unbounded_channel();
    let receive = axum::routing::post(async move |body: axum::body::Bytes| exported.send(body).unwrap());
    let endpoint = serve(axum::Router::new().route("/v1/traces", receive)).await;

    let real = Real::testbed().await;
    let mut owner = Process::spawn(real.program("testbed").env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint), "testbed");
    let world = World::Real(Box::new(real));
    let mut peer = crate::conformance::ByHand::new(&world, &PEER).await;
    let trace_id = "5a".repeat(16);
    let parent = "6b".repeat(8);
    let request = Raw::echo("testbed_peer").with(|raw| {
        raw.payload = testbed_messaging::codec::encode(echo(Behaviour::Relay)).unwrap();
        raw.message.reply_to.clone_from(&peer.address);
        raw.message.headers.insert("traceparent".into(), format!("00-{trace_id}-{parent}-01"));
    });
    let replied_in = &peer.ask(&request).await.headers["traceparent"];
    assert!(replied_in.contains(&trace_id) && !replied_in.contains(&parent), "{replied_in}");
    owner.signal(Signal::TERM);
    owner.exit().await;

    // The first handler's span, its call's, and the second handler's.
    let mut spans = 0;
    while spans < 3 {
        let export =
            soon("an export", tokio::time::timeout(Duration::from_secs(5), exports.recv())).await.unwrap().unwrap();
        spans += export.windows(17).filter(|bytes| bytes[0] == 16 && bytes[1..] == [0x5a; 16]).count();
    }
    assert_eq!(spans, 3);
}

/// Answers one query and stops. Gives all that the collector received, and the log.
async fn export_with(real: &Real, variables: &[(&str, &str)], status: StatusCode) -> (String, String) {
    let (exported, mut exports) = tokio::sync::mpsc::unbounded_channel();
    let receive = axum::routing::post(async move |body: Bytes| exported.send(body).map(|()| status).unwrap());
    let endpoint = serve(axum::Router::new().route("/v1/traces", receive)).await + "/v1/traces?key=hunter2";
    let mut command = real.program("testbed");
    command.env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", endpoint).envs(variables.iter().copied());
    let mut owner = Process::spawn(&mut command, "testbed");
    let (_caller, client) = real.caller(PEER).await;
    client.echo(call(), Echo::default()).await.unwrap();
    owner.signal(Signal::TERM);
    owner.exit().await;
    let received = std::iter::from_fn(|| exports.try_recv().ok());
    (received.map(|body| String::from_utf8_lossy(&body).into_owned()).collect(), owner.log())
}

#[tokio::test]
async fn the_standard_variables_are_heeded() {
    let real = Real::testbed().await;
    assert_eq!(export_with(&real, &[("OTEL_SDK_DISABLED", "true")], StatusCode::OK).await.0, "");
    let attributes = ("OTEL_RESOURCE_ATTRIBUTES", "service.name=from-attributes");
    assert!(export_with(&real, &[attributes], StatusCode::OK).await.0.contains("from-attributes"));
    let (exported, _) = export_with(&real, &[attributes, ("OTEL_SERVICE_NAME", "from-name")], StatusCode::OK).await;
    assert!(exported.contains("from-name") && !exported.contains("from-attributes"));
}

#[tokio::test]
async fn an_export_that_fails_is_logged_without_its_endpoint() {
    let (_, log) = export_with(&Real::testbed().await, &[], StatusCode::FORBIDDEN).await;
    assert!(log.contains("spans could not be exported") && log.contains("403") && !log.contains("hunter2"), "{log}");
}
