//! W3C trace context. A service that exports no spans still passes its caller's on.

use tracing::{Instrument, Span};

use crate::ports::Headers;

const HEADERS: [&str; 2] = ["traceparent", "tracestate"];
const MAX_BYTES: usize = 512;

tokio::task_local! {
    static RECEIVED: Headers;
}

/// The trace headers among `headers`, if they are fit to pass on.
pub fn extract(headers: &Headers) -> Headers {
    let is_plain = |value: &str| value.len() <= MAX_BYTES && value.bytes().all(|b| (b' '..=b'~').contains(&b));
    let found = HEADERS.iter().filter_map(|name| headers.get_key_value(*name)).filter(|(_, value)| is_plain(value));
    found.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Runs `work` in `span`, as a part of the trace that `received` names.
pub fn continued<T>(received: Headers, span: Span, work: impl Future<Output = T>) -> impl Future<Output = T> {
    #[cfg(feature = "otel")]
    super::otel::set_parent(&span, &received);
    // The future is several kilobytes large. Boxing it keeps each future that wraps it from copying that.
    RECEIVED.scope(received, Box::pin(work).instrument(span))
}

/// A task's span and trace, for work that another task does on its behalf.
pub(crate) struct Captured(Headers, Span);

impl Captured {
    pub(crate) fn here() -> Self {
        Self(RECEIVED.try_with(Clone::clone).unwrap_or_default(), Span::current())
    }

    pub(crate) fn resume<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        RECEIVED.scope(self.0.clone(), work.instrument(self.1.clone()))
    }
}

/// `traceparent` and `tracestate` for a request that is sent from here, such as an effect's.
pub fn current() -> Headers {
    #[cfg_attr(not(feature = "otel"), expect(unused_mut))]
    let mut headers = RECEIVED.try_with(Clone::clone).unwrap_or_default();
    #[cfg(feature = "otel")]
    super::otel::inject(&mut headers);
    headers
}
