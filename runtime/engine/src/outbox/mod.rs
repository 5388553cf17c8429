//! The outbox. `staging` makes rows of what a handler staged, and `relay` publishes them once they are committed.

pub mod postponed;
mod relay;
mod staging;

pub(crate) use relay::Relay;
pub(crate) use staging::{Origin, Staging};

/// The routing key of an update for browsers. No other can be the same, since they all have dots.
const REALTIME: &str = "realtime";
