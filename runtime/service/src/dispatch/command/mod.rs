//! An owner's commands. `way` follows one from delivery to acknowledgement.

mod decider;
mod rows;
mod valid;
mod way;

use std::collections::HashMap;
use std::sync::Arc;

use symbolon_wire::{Owner, Role, names};

use super::admission::Gate;
use super::staging::Staging;
use super::turns::Turns;
use crate::node::Node;
use crate::ports::store::Store;
use crate::relay::Relay;
pub(crate) use decider::{Decider, Kept};

pub(crate) struct Commands {
    node: Arc<Node>,
    queue: String,
    gate: Gate,
    /// By field number.
    deciders: HashMap<u32, Box<dyn Decider>>,
    staging: Staging,
    store: Arc<dyn Store>,
    relay: Arc<Relay>,
    turns: Turns,
}

impl Commands {
    pub(crate) fn new(
        node: &Arc<Node>,
        owner: &'static Owner,
        deciders: Vec<Box<dyn Decider>>,
        relay: Arc<Relay>,
    ) -> Self {
        Self {
            node: Arc::clone(node),
            queue: names::work_queue(owner.name, owner.name, Role::Command),
            gate: Gate::new(node, owner, Role::Command),
            deciders: deciders.into_iter().map(|decider| (decider.kind().number, decider)).collect(),
            staging: Staging::new(node),
            store: Arc::clone(&relay.store),
            relay,
            turns: Turns::new(usize::from(node.limits.concurrency / 2)),
        }
    }
}
