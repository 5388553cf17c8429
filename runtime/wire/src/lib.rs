//! What Symbolon's generated code shares with its runtime: envelopes, checks, registrations and the
//! client's transport. Application code uses the generated crates, not this one.
//!
//! ```
//! use symbolon_wire::{Role, names};
//!
//! assert_eq!(names::key("orders", Role::Command, "place_order"), "orders.command.place_order");
//! ```

pub mod checkpoint;
mod client;
mod codec;
pub mod envelope;
pub mod http;
mod invalid;
mod kind;
mod manifest;
pub mod metadata;
pub mod names;
pub mod plan;
mod registration;
#[doc(hidden)]
pub mod rules;
mod well_known;

pub use client::{Answer, Outgoing, Target, Transport};
pub use codec::{Checked, Codec, Depth, decode, encode};
pub use invalid::{Invalid, Problem};
pub use kind::{Kind, Owner, Role, Typed, Visibility, encode_staged};
pub use manifest::{Caller, Manifest, Scope};
pub use prost::bytes::Bytes;
#[doc(hidden)]
pub use prost_types;
pub use registration::{
    CommandRegistration, Decide, Failure, Payload, ProjectionRegistration, QueryRegistration, React, Respond, Show,
    Subscription, ViewRegistration,
};
