//! The only code that uses a driver.

mod batching;
pub(crate) mod http;
pub(crate) mod messaging;
#[cfg(feature = "postgres")]
pub(crate) mod persistence;
#[cfg(feature = "realtime")]
pub(crate) mod realtime;
