//! Delivery on real servers. A test named for a number is that scenario of docs/guarantees.md.
#![allow(clippy::panic, clippy::unwrap_used)]

mod admin;
mod browser;
mod chaos;
mod checkpoints;
mod classroom;
mod commands;
mod conformance;
mod crashes;
mod database;
mod dead_letters;
mod events;
mod follow_ups;
mod gateway;
mod languages;
mod lifecycle;
mod migrations;
mod outages;
mod outbox;
mod permissions;
mod realtime;
mod support;
mod tokens;
