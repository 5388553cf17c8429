//! What checkpoints use of a running service, and what they count.

use std::sync::Arc;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use symbolon_engine::Engine;
use symbolon_wire::Manifest;

use super::ports::CheckpointStore;
use crate::Limits;
use crate::storage::{Collection, FirstLoads, Store};

pub(crate) struct Replica {
    pub(crate) engine: Engine<Collection>,
    pub(crate) manifest: Manifest,
    pub(crate) limits: Limits,
    pub(crate) store: Arc<Store>,
    /// The same database as `store`.
    pub(crate) checkpoints: Arc<dyn CheckpointStore>,
    pub(crate) first_loads: FirstLoads,
}

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// Clones count together.
#[derive(Clone)]
pub(super) struct Metrics {
    pub(super) converged_at: Family<Labels<1>, Gauge>,
    pub(super) differences: Family<Labels<2>, Counter>,
    pub(super) items_served: Counter,
}

impl Metrics {
    pub(super) fn add_to(engine: &Engine<Collection>) -> Self {
        let all = engine.metrics();
        Self {
            converged_at: all.add("copy_converged_timestamp_seconds", "When a copy last converged, or 0"),
            differences: all.add("copy_differences", "What comparing a copy with its owner has found"),
            items_served: all.add("checkpoint_items_served", "Items whose bodies were sent to a consumer"),
        }
    }
}
