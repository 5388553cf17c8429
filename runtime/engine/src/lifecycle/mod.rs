//! Starting a replica, the tasks that keep its database in order, and stopping it.

mod engine;
mod upkeep;

pub use engine::{Engine, Ports};
