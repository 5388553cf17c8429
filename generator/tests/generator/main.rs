//! The generator, through its library and its command line.
#![allow(clippy::panic, clippy::unwrap_used)]

mod arch;
mod baselines;
mod buf;
mod cli;
mod compat;
mod diagnostics;
mod docs;
mod drift;
mod inputs;
mod modules;
mod mutation;
mod plan;
mod project;
mod protocol;
mod scaffold;
