//! Delivery on real servers. A test named for a number is that scenario of docs/guarantees.md.
#![allow(clippy::panic, clippy::unwrap_used)]

mod admin;
mod classroom;
mod conformance;
mod lifecycle;
mod outages;
mod permissions;
mod support;
