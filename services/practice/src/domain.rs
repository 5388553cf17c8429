//! Plans and rosters.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use symbolon_core::{Aggregate, Timestamp};

/// What one teacher wants one student to practise.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) teacher_id: String,
    pub(crate) student_id: String,
    pub(crate) items: Vec<Item>,
    pub(crate) note: Option<String>,
    pub(crate) saved_at: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Item {
    pub(crate) exercise_id: String,
    pub(crate) exercise_revision: u64,
    pub(crate) minutes: u32,
}

impl Aggregate for Plan {
    const NAME: &'static str = "plan";
}

/// The plans that have been saved for one student.
#[derive(Clone, Default)]
pub(crate) struct Roster {
    pub(crate) plan_ids: BTreeSet<String>,
}

impl Aggregate for Roster {
    const NAME: &'static str = "roster";
}

/// A student's id also names their roster, so it must be fit to name an aggregate.
pub(crate) fn is_student_id(id: &str) -> bool {
    (1..=255).contains(&id.len()) && !id.contains('\0')
}
