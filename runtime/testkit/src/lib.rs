//! A whole Symbolon system in one process, with no server.
//!
//! Only the broker and the database are stand-ins. Dispatch, codecs and caller policy are the real
//! ones, and routing follows the project's own `generated/broker/plan.json`.
#![expect(clippy::panic, reason = "a test's set-up fails by panicking")]

mod broker;
mod browsers;
mod checkpoints;
mod disturbance;
mod given;
mod outbox;
mod store;
mod system;

pub use disturbance::Disturbance;
pub use given::{Given, Then};
pub use system::System;
