//! The generator, through its library and its command line.
#![allow(clippy::panic, clippy::unwrap_used)]

mod cli;
mod diagnostics;
mod drift;
mod inputs;
mod mutation;
mod plan;
mod project;
