//! The only code that uses a driver.

pub(crate) mod http;
pub(crate) mod messaging;
#[cfg(feature = "postgres")]
pub(crate) mod persistence;
