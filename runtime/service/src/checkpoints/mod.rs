//! Checkpoints, which keep a reader's copy equal to an owner's view. They use only the engine's public interface.
//!
//! An owner makes and serves them (`pager`, `server`). A reader compares its copy with one, and repairs it (`schedule`,
//! `run`, `compare`). What is public here is for a store, and for an operator's tools.

mod compare;
mod follower;
mod items;
mod observer;
mod pager;
mod ports;
mod progress;
mod replica;
mod run;
mod schedule;
mod server;
mod views;

pub use ports::{
    CheckpointKey, CheckpointStore, Copies, FollowRecord, Lease, NewCheckpoint, Page, Pager, Part, Range, Repair,
    ScannedAggregate, Snapshots, StoredItem, Untracked,
};
pub use progress::{Progress, Report, Run, Wanted};
pub(crate) use replica::Replica;
pub(crate) use views::Views;
