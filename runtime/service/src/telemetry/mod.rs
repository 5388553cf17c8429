//! Logs, metrics and traces. None of them holds a payload or a credential.

mod logs;
mod metrics;
#[cfg(feature = "otel")]
mod otel;
mod readiness;
pub(crate) mod trace;

pub(crate) use logs::install;
pub(crate) use metrics::Metrics;
