//! Typed registrations, as the handlers on bytes that the engine runs.

mod checks;
mod manifest;
mod registrations;
mod requests;
mod staged;
mod subscriptions;
#[cfg(checkpoints)]
mod views;

pub(crate) use manifest::for_engine as manifest_for_engine;
pub use registrations::{Registration, Registrations};
