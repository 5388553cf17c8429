//! What a consumer stores of its runs, so that any replica can go on and an operator can look.
#![expect(missing_docs)]

use serde::{Deserialize, Serialize};
use symbolon_core::{Timestamp, Uuid};
use symbolon_wire::checkpoint::Checkpoint;

/// What a run is to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wanted {
    /// An operator's request has one.
    pub request: Option<Uuid>,
    pub compare_only: bool,
    /// Empty for all.
    pub ids: Vec<String>,
}

impl Wanted {
    pub fn is_whole_repair(&self) -> bool {
        !self.compare_only && self.ids.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub wanted: Wanted,
    /// Of the owner's, removals included.
    pub entries: u64,
    /// Those that are no removals.
    pub items: u64,
    pub missing: u64,
    pub stale: u64,
    pub different: u64,
    pub surplus: u64,
    /// Of all those, how many still differed after being repaired.
    pub unrepaired: u64,
    /// Without it, what is missing or stale may only have been on its way.
    pub saw_marker: bool,
}

impl Report {
    pub(crate) fn differences(&self) -> [(&'static str, u64); 4] {
        [("missing", self.missing), ("stale", self.stale), ("different", self.different), ("surplus", self.surplus)]
    }

    /// Whether what the run looked at agrees with the owner, now that it has ended.
    pub fn agrees(&self) -> bool {
        if self.wanted.compare_only {
            self.differences().iter().all(|(_, count)| *count == 0)
        } else {
            self.unrepaired == 0
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: Uuid,
    /// On the consumer's database's clock, and before the snapshot.
    pub(crate) asked_at: Timestamp,
    pub(crate) owner_has_answered: bool,
    pub checkpoint: Option<Checkpoint>,
    pub next_page: u32,
    pub report: Report,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub run: Option<Run>,
    /// No replica begins or takes over a run before this.
    pub held_until: Timestamp,
    /// Of the last snapshot that the whole copy was repaired to.
    pub converged_at: Option<Timestamp>,
    /// Of the last snapshot that the whole copy was repaired from, with success or without.
    pub repaired_at: Option<Timestamp>,
    /// How many items that one had.
    pub items: u64,
    pub last: Option<Report>,
    /// The last request of an operator's that a run was finished for.
    pub served: Option<Uuid>,
    /// The owner's epoch when the whole copy was last repaired.
    pub epoch: u64,
    /// Of the last whole repair that could not go on, unless one has ended since.
    pub failed_at: Option<Timestamp>,
    pub error: Option<String>,
}
