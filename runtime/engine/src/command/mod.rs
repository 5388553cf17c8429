//! An owner's commands.
//!
//! `pipeline.rs` follows one from delivery to acknowledgement. On the way it waits in its aggregate's line (`lines.rs`).
//! The commands that wait there together make a chain, which is loaded, decided and committed as one (`pass.rs`).

mod chain;
mod decision;
mod fingerprint;
mod history;
mod lines;
mod pass;
mod pipeline;
mod validation;

pub(crate) use pipeline::CommandPipeline;
