//! Symbolon's delivery logic: admission, commands, events, retries, the outbox and calls.
//!
//! The engine works on bytes, on a [`Manifest`] that is given at run time, and against the traits in [`ports`]. It
//! knows no driver and none of a service's types. A Rust service uses `symbolon-runtime`, which adds both.
//!
//! To read it, begin with [`Engine`], and then follow a command through `command/pipeline.rs`.

// A module uses only the groups that stand before its own.

// What everything shares.
pub mod backoff;
pub mod clock;
pub mod ids;
mod limits;
mod manifest;
mod mutex;

// The interfaces: to the outside world, to handlers, and to operators.
pub mod ports;
pub mod registry;
pub mod telemetry;

// One running replica, and the steps that all sorts of message share.
mod delivery;
mod node;
pub mod outbox;
mod request;

// Each sort of message.
mod client;
mod command;
mod event;
mod query;

// Starting and stopping.
mod lifecycle;

pub use lifecycle::{Engine, Ports};
pub use limits::Limits;
pub use manifest::{Caller, Kind, Manifest, Name};
pub use mutex::locked;
