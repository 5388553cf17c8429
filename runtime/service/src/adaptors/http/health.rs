//! `/livez`, `/readyz` and `/metrics` on a private port.

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use symbolon_engine::Engine;
use tokio::net::TcpListener;

use crate::storage::{Collection, FirstLoads};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) async fn serve_health(listener: TcpListener, engine: Engine<Collection>, first_loads: FirstLoads) {
    let readiness = {
        let engine = engine.clone();
        async move || match [engine.reasons_not_ready(), first_loads.reasons_not_ready()].concat() {
            waiting if waiting.is_empty() => (StatusCode::OK, "ready\n".to_owned()),
            waiting => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {}\n", waiting.join(", "))),
        }
    };
    let routes = Router::new()
        .route("/livez", get(async || "alive\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], engine.metrics().text())));
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!(%error, "the health port closed");
    }
}
