//! What a reader stores of its runs, so that any replica can go on and an operator can look.

use serde::{Deserialize, Serialize};
use symbolon_core::{Timestamp, Uuid};
use symbolon_wire::checkpoint::Checkpoint;

/// What a run is to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wanted {
    /// The id of an operator's request. `None` for a scheduled run.
    pub request: Option<Uuid>,
    /// Whether it only reports differences, and repairs none.
    pub compare_only: bool,
    /// Empty for all.
    pub ids: Vec<String>,
}

impl Wanted {
    /// Whether it is to repair every id.
    pub fn is_whole_repair(&self) -> bool {
        !self.compare_only && self.ids.is_empty()
    }
}

/// What a run has found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// What the run was to do.
    pub wanted: Wanted,
    /// How many entries the owner's manifest has, removals included.
    pub entries: u64,
    /// How many of those are not removals.
    pub items: u64,
    /// Items that the owner has and the copy lacks.
    pub missing: u64,
    /// Items that the copy has at an older revision.
    pub stale: u64,
    /// Items that differ in any other way.
    pub different: u64,
    /// Items that the copy has and the owner lacks.
    pub surplus: u64,
    /// Of all those, how many still differed after being repaired.
    pub unrepaired: u64,
    /// Whether the checkpoint's marker arrived. If not, what is missing or stale may only have been on its way.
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

/// One comparison of a copy with a checkpoint.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The id of its checkpoint.
    pub id: Uuid,
    /// On the consumer's database's clock, and before the snapshot.
    pub(crate) asked_at: Timestamp,
    pub(crate) owner_has_answered: bool,
    /// `None` until the owner has made it.
    pub checkpoint: Option<Checkpoint>,
    /// The first page that has not been compared.
    pub next_page: u32,
    /// What it has found so far.
    pub report: Report,
}

/// All that is known of one copy's runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The run that is under way.
    pub run: Option<Run>,
    /// No replica begins or takes over a run before this.
    pub held_until: Timestamp,
    /// The time of the last snapshot that the whole copy was made equal to.
    pub converged_at: Option<Timestamp>,
    /// The time of the last snapshot that the whole copy was repaired from, with success or without.
    pub repaired_at: Option<Timestamp>,
    /// How many items that one had.
    pub items: u64,
    /// What the last finished run found.
    pub last: Option<Report>,
    /// The last request of an operator's that a run was finished for.
    pub served: Option<Uuid>,
    /// The owner's epoch when the whole copy was last repaired.
    pub epoch: u64,
    /// When the last whole repair failed for good, unless one has ended since.
    pub failed_at: Option<Timestamp>,
    /// Why the last step failed, unless one has succeeded since.
    pub error: Option<String>,
}
