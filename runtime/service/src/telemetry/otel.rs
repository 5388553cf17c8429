//! OpenTelemetry: spans go out by OTLP over HTTP.

use opentelemetry::Key;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use tracing::Subscriber;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::registry::LookupSpan;

use crate::StartError;

pub(super) struct Exporter(SdkTracerProvider);

impl Exporter {
    /// `None` unless an endpoint is set. The exporter reads the standard `OTEL_*` variables itself.
    pub(super) fn from_env(context: &str) -> Result<Option<Self>, StartError> {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let has_endpoint = is_set("OTEL_EXPORTER_OTLP_ENDPOINT") || is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
        let is_disabled =
            std::env::var("OTEL_SDK_DISABLED").is_ok_and(|value| value.trim().eq_ignore_ascii_case("true"));
        if is_disabled || !has_endpoint {
            return Ok(None);
        }
        crate::adaptors::http::client::install_tls();
        let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build();
        let exporter = exporter.map_err(|_| StartError::new("the OTEL_EXPORTER_OTLP_* variables are not valid"))?;
        let chosen = std::env::var("OTEL_SERVICE_NAME").ok().filter(|name| !name.is_empty());
        let among_attributes = EnvResourceDetector::new().detect().get(&Key::new("service.name"));
        let name = chosen.or(among_attributes.map(|name| name.to_string())).unwrap_or_else(|| context.to_owned());
        let resource = Resource::builder().with_service_name(name);
        Ok(Some(Self(
            SdkTracerProvider::builder().with_batch_exporter(Logged(exporter)).with_resource(resource.build()).build(),
        )))
    }

    pub(super) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        let levels = super::levels::without_drivers(Targets::new().with_default(LevelFilter::INFO));
        tracing_opentelemetry::layer().with_tracer(self.0.tracer("symbolon")).with_filter(levels)
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        let _ = self.0.shutdown();
    }
}

/// The SDK drops a batch that it cannot export, and says nothing.
#[derive(Debug)]
struct Logged(opentelemetry_otlp::SpanExporter);

impl SpanExporter for Logged {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let spans = batch.len();
        let exported = self.0.export(batch).await;
        if let Err(error) = &exported {
            // The error may quote the endpoint, whose login or query can be a secret.
            let text = error.to_string();
            let words: Vec<&str> = text.split(' ').filter(|word| !word.contains("://")).collect();
            tracing::warn!(
                spans,
                error = symbolon_engine::telemetry::truncated(&words.join(" ")),
                "spans could not be exported"
            );
        }
        exported
    }

    fn shutdown_with_timeout(&self, timeout: std::time::Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}
