//! Runs Symbolon handlers over RabbitMQ and PostgreSQL.
//!
//! It joins a service's own types, and the real servers, to `symbolon-engine`, which has all delivery logic.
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

// A module uses only its own group and those above it, and never in a circle.

mod error;
mod limits;
mod settings;

pub mod storage;

#[cfg_attr(not(checkpoints), path = "checkpoints/absent.rs")]
pub mod checkpoints;

pub mod adaptors;
mod registry;

mod telemetry;

mod lifecycle;

#[cfg(feature = "postgres")]
pub use adaptors::persistence::api as postgres;
pub use error::StartError;
pub use lifecycle::{Adaptors, Builder, Resource, Service};
pub use limits::Limits;
pub use registry::{Registration, Registrations};
pub use settings::{Settings, deployment_name};
pub use storage::{AggregateStore, Documents, ReadModelStore};
pub use symbolon_engine::telemetry::trace::current as trace_headers;
