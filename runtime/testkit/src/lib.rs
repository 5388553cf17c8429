//! A whole Symbolon system in one process, with no server.
//!
//! Only the broker and the database are stand-ins. Dispatch, codecs and caller policy are the real
//! ones, and routing follows the project's own `generated/broker/plan.json`.
//!
//! ```no_run
//! # use symbolon_testkit::{Disturbance, System};
//! # async fn test(service: symbolon_runtime::Builder) {
//! let mut system = System::new();
//! system.start(service).await;
//! system.disturb(Disturbance::seeded(7));
//! system.advance(std::time::Duration::from_secs(900)).await;
//! assert_eq!(system.dead_letters(), 0);
//! # }
//! ```
#![expect(clippy::panic, reason = "a test's set-up fails by panicking")]

mod broker;
mod browsers;
mod checkpoints;
mod disturbance;
mod given;
mod outbox;
mod store;
mod system;
mod tables;

pub use disturbance::Disturbance;
pub use given::{Given, Then};
pub use system::System;
pub use tables::Totals;
