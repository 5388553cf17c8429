//! Metrics, readiness and traces. None of them holds a payload or a credential.

mod error_text;
mod handled;
mod metrics;
#[cfg(feature = "otel")]
mod otel;
mod readiness;
pub mod trace;

pub use error_text::truncated;
pub(crate) use handled::Handled;
pub use metrics::Metrics;
pub(crate) use readiness::{Blocked, Readiness};
