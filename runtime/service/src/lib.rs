//! Runs Symbolon handlers over RabbitMQ and PostgreSQL.
//!
//! A service registers its handlers with [`Service::builder`] and calls [`Builder::run`].
//!
//! ```no_run
//! # use symbolon_runtime::{Registration, Service, StartError};
//! # async fn run(manifest: symbolon_wire::Manifest, handler: impl Registration) -> Result<(), StartError> {
//! // A context crate has the manifest, and a messaging crate makes each registration.
//! Service::builder(manifest).register(handler).limits(|limits| limits.concurrency = 64).run().await
//! # }
//! ```

mod adaptors;
mod aggregates;
mod backoff;
mod builder;
mod checkpoint;
mod client;
mod clock;
mod completeness;
mod dispatch;
mod error;
mod first_load;
mod lifecycle;
mod node;
#[doc(hidden)]
pub mod ports;
mod postponed;
mod reader;
mod relay;
mod settings;
mod start;
mod subscribers;
mod telemetry;
mod upkeep;

#[cfg(feature = "postgres")]
pub use adaptors::persistence::api as postgres;
pub use aggregates::{Documents, Keeps, Projects};
pub use builder::{Builder, Registration};
pub use error::StartError;
pub use lifecycle::{Resource, Service};
pub use settings::{Limits, Settings};
pub use telemetry::trace::current as trace_headers;

/// What the test kit and the administrator's tools need in order to stand in for a deployment.
#[doc(hidden)]
pub mod parts {
    #[cfg(feature = "http-client")]
    pub use crate::adaptors::http::client::builder as http_client;
    pub use crate::adaptors::messaging::Amqp;
    #[cfg(feature = "postgres")]
    pub use crate::adaptors::persistence::{Postgres, migrations};
    pub use crate::checkpoint::{Progress, Wanted};
    pub use crate::clock::Clock;
    pub use crate::dispatch::derived_id;
    pub use crate::node::Adaptors;
    pub use crate::postponed::to_row as postponed_row;
    pub use crate::settings::deployment;
    pub use crate::telemetry::trace::{continued, extract};
}

/// No lock here is held across users' code, so a poisoned one still guards whole data.
#[doc(hidden)]
pub fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
