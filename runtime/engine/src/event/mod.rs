//! The events that a context receives. `pipeline.rs` takes one from delivery to acknowledgement, and
//! `subscription.rs` runs it for each subscription.

mod admission;
mod pipeline;
mod share;
mod subscription;
mod turns;

pub(crate) use pipeline::EventPipeline;
