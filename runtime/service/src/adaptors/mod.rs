//! The engine's ports on the real servers. This is the only code that uses a driver.
//!
//! [`Builder::start`](crate::Builder::start) makes these itself. They are public for programs that are not services.

mod batching;
pub(crate) mod http;
mod messaging;
#[cfg(feature = "postgres")]
pub(crate) mod persistence;
#[cfg(feature = "realtime")]
pub(crate) mod realtime;

#[cfg(feature = "http-client")]
pub use http::client::builder as http_client;
pub use messaging::Amqp;
#[cfg(feature = "operator")]
pub use persistence::operator;
#[cfg(feature = "postgres")]
pub use persistence::{Postgres, migrations};
