//! Joining OpenTelemetry spans to the trace context in a message's headers.

use opentelemetry::propagation::{Extractor, Injector, TextMapPropagator};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::ports::Headers;

struct Carrier<H>(H);

impl Extractor for Carrier<&Headers> {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }
}

impl Injector for Carrier<&mut Headers> {
    fn set(&mut self, name: &str, value: String) {
        if !value.is_empty() {
            self.0.insert(name.to_owned(), value);
        }
    }
}

pub(super) fn set_parent(span: &Span, headers: &Headers) {
    if !headers.is_empty() {
        let _ = span.set_parent(TraceContextPropagator::new().extract(&Carrier(headers)));
    }
}

/// Leaves `headers` alone where no span is being exported.
pub(super) fn inject(headers: &mut Headers) {
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut Carrier(headers));
}
