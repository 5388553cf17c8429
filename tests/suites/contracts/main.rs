//! Generated models and codecs, held against stock Protobuf. These need no server.
#![allow(clippy::panic, clippy::unwrap_used)]

mod agreement;
mod boundaries;
mod frozen;
mod handlers;
mod json;
mod languages;
mod random;
mod refusals;
