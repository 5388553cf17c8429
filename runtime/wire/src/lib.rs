//! What Symbolon's generated code shares with its runtime: envelopes, checks, registrations and the
//! client's transport. Application code uses the generated crates, not this one.
//!
//! ```
//! use symbolon_wire::{Role, names};
//!
//! assert_eq!(names::key("orders", Role::Command, "place_order"), "orders.command.place_order");
//! ```

#[cfg(feature = "checkpoints")]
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
// A test of the generator writes this file from the `.proto` files that the generator ships.
#[rustfmt::skip]
#[allow(missing_docs, dead_code, unreachable_pub)]
mod protocol;
mod registration;
#[doc(hidden)]
pub mod rules;
mod well_known;

pub use client::{Answer, Outgoing, Target, Transport};
pub use codec::{Checked, Codec, Depth, decode, encode};
pub use invalid::{Invalid, Problem};
pub use kind::{Kind, Owner, Role, Stream, Typed, Visibility, encode_staged};
pub use manifest::{Caller, Manifest, Scope};
pub use prost::bytes::Bytes;
pub use prost_types;
pub use registration::{
    CommandRegistration, Decide, Failure, IncrementRegistration, Payload, ProjectionRegistration, QueryRegistration,
    React, Respond, Show, Subscription, ViewRegistration,
};
