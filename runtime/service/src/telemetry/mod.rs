//! Logs and the export of traces. Neither holds a payload or a credential.

mod levels;
mod logs;
#[cfg(feature = "otel")]
mod otel;

pub(crate) use logs::install;
