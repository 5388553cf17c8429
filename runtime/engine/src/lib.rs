//! Symbolon's delivery logic: admission, commands, events, retries, the outbox and calls.
//!
//! The engine works on bytes, on a [`Manifest`] that is given at run time, and against the traits in [`ports`]. It
//! knows no driver and none of a service's types. A Rust service uses `symbolon-runtime`, which adds both.
//!
//! To read it, begin with [`Engine`], and then follow a command through `command/pipeline.rs`.
//!
//! | Word | Meaning |
//! |---|---|
//! | Context | One service, with its own broker login and database. A replica is one process of it, which `Node` stands for |
//! | Kind | One type of query, command or event. A view is a kind of query that the runtime answers with a checkpoint |
//! | Request | One sending of a query or a command. A caller may send one command in several requests |
//! | Response, refusal | The two things that a request can get. A reply is the message that carries either |
//! | Outcome | A command's stored response or refusal. A stored refusal is a rejection |
//! | Chain | Commands for one aggregate that are decided one after another, and committed together |
//! | Receipt | The stored proof that a subscription has handled an event |
//! | Effect | A subscription that acts on the outside world |
//! | Transient | Said of a failure that may pass. A handler makes one with `Fault::passing` |

// A module uses only its own group and those above it, and never in a circle.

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
