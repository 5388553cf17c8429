//! HTTP in front of Symbolon services: generated routes, authenticated actors and safe retries.
//!
//! ```no_run
//! # use symbolon_gateway::{Gateway, Settings};
//! # use symbolon_runtime::{Service, StartError};
//! # async fn run(manifest: symbolon_wire::Manifest, routes: symbolon_wire::http::Routes) -> Result<(), StartError> {
//! let service = Service::builder(manifest);
//! let gateway = Gateway::new(&service, routes, Settings::from_env(&manifest)?);
//! service.resource("http", gateway).run().await
//! # }
//! ```

mod auth;
mod body;
mod forward;
mod gateway;
mod headers;
mod json;
mod keys;
mod problem;
mod realtime;
mod server;
mod settings;
mod shared;

pub use axum;
pub use gateway::Gateway;
pub use problem::Problem;
pub use settings::Settings;
