//! Delivery on real servers. A test named for a number is that scenario of docs/guarantees.md.
#![allow(clippy::panic, clippy::unwrap_used)]

mod admin;
mod classroom;
mod commands;
mod conformance;
mod crashes;
mod database;
mod lifecycle;
mod migrations;
mod outages;
mod outbox;
mod permissions;
mod support;
