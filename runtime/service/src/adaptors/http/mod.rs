//! `/livez`, `/readyz` and `/metrics` on a private port, and the client for requests of our own.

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
        async move || match node.metrics.readiness.waiting_for() {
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

/// It trusts the private CA too, and follows no redirect, which would carry a key elsewhere.
#[cfg(feature = "http-client")]
pub fn client(ca_file: Option<&std::path::Path>) -> Result<reqwest::ClientBuilder, String> {
    super::install_tls();
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    let Some(path) = ca_file else { return Ok(client) };
    let trusted = std::fs::read(path).ok().and_then(|pem| reqwest::Certificate::from_pem_bundle(&pem).ok());
    Ok(client.tls_certs_merge(trusted.ok_or("SYMBOLON_CA_FILE is not a readable file of PEM certificates")?))
}
