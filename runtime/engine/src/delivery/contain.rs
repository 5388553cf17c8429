//! Running a handler so that nothing it does can take its worker down.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use futures_util::FutureExt;
use symbolon_core::Fault;

/// A panic becomes a permanent fault, and running out of time a transient one.
///
/// The handler must be called inside the future, since it can panic before it returns a future of its own.
pub(crate) async fn contain<T>(limit: Duration, handler: impl Future<Output = T>) -> Result<T, Fault> {
    match tokio::time::timeout(limit, AssertUnwindSafe(handler).catch_unwind()).await {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(_)) => Err(panicked()),
        Err(_) => Err(Fault::passing("the handler ran out of time")),
    }
}

/// The same for a handler's method that does not wait.
pub(crate) fn contain_now<T>(method: impl FnOnce() -> T) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(method)).map_err(|_| panicked())
}

fn panicked() -> Fault {
    Fault::permanent("the handler panicked")
}
