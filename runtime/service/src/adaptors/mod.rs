//! The only code that uses a driver.

mod batching;
pub(crate) mod http;
pub(crate) mod messaging;
#[cfg(feature = "postgres")]
pub(crate) mod persistence;
#[cfg(feature = "realtime")]
pub(crate) mod realtime;

/// Chooses ring for HTTP clients, unless the program has chosen already.
#[cfg(feature = "http-client")]
pub fn install_tls() {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of the time")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
