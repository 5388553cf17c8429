//! `/livez`, `/readyz` and `/metrics` on a private port.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::node::Node;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) async fn serve_health(listener: TcpListener, node: Arc<Node>) {
    let readiness = {
        let node = Arc::clone(&node);
        async move || match [node.metrics.readiness.waiting_for(), node.first_loads.awaited()].concat() {
            waiting if waiting.is_empty() => (StatusCode::OK, "ready\n".to_owned()),
            waiting => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {}\n", waiting.join(", "))),
        }
    };
    let routes = Router::new()
        .route("/livez", get(async || "alive\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], node.metrics.text())));
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!(%error, "the health port closed");
    }
}
