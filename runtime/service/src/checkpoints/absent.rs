//! What stands in for checkpoints in a build where no context has a view or reads one.

use std::iter::empty;
use std::sync::Arc;

use symbolon_engine::Engine;
use symbolon_engine::registry::Registry;
use symbolon_wire::Manifest;

use crate::Limits;
use crate::storage::{Collection, FirstLoads, Store};

/// Without checkpoints, any store will do.
pub trait CheckpointStore: Send + Sync {}

impl<T: Send + Sync> CheckpointStore for T {}

#[expect(dead_code, reason = "only real checkpoints read it")]
pub(crate) struct Replica {
    pub(crate) engine: Engine<Collection>,
    pub(crate) manifest: Manifest,
    pub(crate) limits: Limits,
    pub(crate) store: Arc<Store>,
    pub(crate) checkpoints: Arc<dyn CheckpointStore>,
    pub(crate) first_loads: FirstLoads,
}

#[derive(Default)]
pub(crate) struct Views {}

impl Views {
    pub(crate) fn problems(&self, _: &Manifest) -> Vec<String> {
        Vec::new()
    }

    pub(crate) fn aggregates(&self) -> impl Iterator<Item = &Collection> {
        empty()
    }

    pub(crate) fn read_models(&self) -> impl Iterator<Item = &Collection> {
        empty()
    }

    /// An owner sends markers only to the readers of its views, so none can come here.
    pub(crate) fn start(self, _: Replica, _: &mut Registry<Collection>) {}
}
