//! Structured logs on standard error.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt, registry};

use super::levels::without_drivers;
use crate::StartError;

/// Dropping it sends the spans that are still buffered.
pub(crate) struct Installed {
    #[cfg(feature = "otel")]
    _exporter: Option<super::otel::Exporter>,
}

/// JSON lines, or plain text on a terminal. A subscriber that the program installed itself stays.
pub(crate) fn install(
    #[cfg_attr(not(feature = "otel"), expect(unused_variables))] context: &str,
) -> Result<Installed, StartError> {
    let levels =
        std::env::var("RUST_LOG").ok().filter(|levels| !levels.is_empty()).unwrap_or_else(|| "info".to_owned());
    let levels: Targets =
        levels.parse().map_err(|error| StartError::new(format!("RUST_LOG is not a list of levels: {error}")))?;
    let levels = without_drivers(levels);
    let lines = fmt::layer().with_writer(stderr);
    let lines = if stderr().is_terminal() {
        lines.boxed()
    } else {
        lines.json().flatten_event(true).with_span_list(false).boxed()
    };
    let subscriber = registry().with(lines.with_filter(levels));

    #[cfg(feature = "otel")]
    let exporter = super::otel::Exporter::from_env(context)?;
    #[cfg(feature = "otel")]
    let subscriber = subscriber.with(exporter.as_ref().map(super::otel::Exporter::layer));
    if subscriber.try_init().is_ok() && !stderr().is_terminal() {
        std::panic::set_hook(Box::new(log_panic));
    }
    Ok(Installed {
        #[cfg(feature = "otel")]
        _exporter: exporter,
    })
}

/// A formatted message, such as `unwrap`'s, may quote a payload. A literal one cannot.
fn log_panic(panic: &std::panic::PanicHookInfo<'_>) {
    let literal = panic.payload().downcast_ref::<&str>();
    let at = panic.location().map(tracing::field::display);
    tracing::error!(literal, at, "a panic");
}
