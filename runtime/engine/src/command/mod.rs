//! An owner's commands. `pipeline.rs` follows one from delivery to acknowledgement, from top to bottom.

mod fingerprint;
mod history;
mod pipeline;
mod validation;

pub(crate) use pipeline::CommandPipeline;
