//! The health port, and the client for requests of our own.

#[cfg(feature = "http-client")]
pub(crate) mod client;
pub(crate) mod health;
