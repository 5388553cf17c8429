//! Runs users' code so that nothing it does can take the worker down.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use symbolon_core::Fault;

/// The longest error text that is logged or stored.
const MAX_ERROR_BYTES: usize = 1000;

/// A panic is a permanent fault, and running out of time a passing one.
pub(super) async fn guarded<T>(limit: Duration, handler: impl Future<Output = T>) -> Result<T, Fault> {
    match tokio::time::timeout(limit, AssertUnwindSafe(handler).catch_unwind()).await {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(_)) => Err(Fault::permanent("the handler panicked")),
        Err(_) => Err(Fault::passing("the handler ran out of time")),
    }
}

pub(crate) fn cut_short(error: &impl ToString) -> String {
    let mut text = error.to_string();
    if text.len() > MAX_ERROR_BYTES {
        text.truncate(text.floor_char_boundary(MAX_ERROR_BYTES));
        text.push('…');
    }
    text
}
