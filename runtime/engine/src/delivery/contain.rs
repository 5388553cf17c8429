//! Running a handler so that nothing it does can take its worker down.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use symbolon_core::Fault;

/// A panic becomes a permanent fault, and running out of time a passing one.
pub(crate) async fn contain<T>(limit: Duration, handler: impl Future<Output = T>) -> Result<T, Fault> {
    match tokio::time::timeout(limit, AssertUnwindSafe(handler).catch_unwind()).await {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(_)) => Err(Fault::permanent("the handler panicked")),
        Err(_) => Err(Fault::passing("the handler ran out of time")),
    }
}
