//! Plans, rosters, reminders, and what practice knows of exercises.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use symbolon_core::{Aggregate, Document, Timestamp};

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
    const OWNER: Option<&'static str> = Some("practice");
}

/// An exercise of the catalog.
#[derive(Clone)]
pub(crate) struct KnownExercise {
    pub(crate) revision: u64,
    pub(crate) retired: bool,
}

impl Aggregate for KnownExercise {
    const NAME: &'static str = "known_exercise";
}

/// Why a plan's items do not fit the catalog.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mismatch {
    Unknown,
    Stale,
}

/// Each item must pin the current revision of an exercise that is not retired.
pub(crate) fn check_pins<'a>(
    items: &[Item],
    known: impl Fn(&str) -> Option<&'a KnownExercise>,
) -> Result<(), Mismatch> {
    let mismatch = |item: &Item| match known(&item.exercise_id) {
        None => Some(Mismatch::Unknown),
        Some(found) => (found.retired || found.revision != item.exercise_revision).then_some(Mismatch::Stale),
    };
    items.iter().filter_map(mismatch).min().map_or(Ok(()), Err)
}

/// The last revision of one plan that its teacher was reminded of.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reminder {
    pub(crate) plan_revision: u64,
}

impl Aggregate for Reminder {
    const NAME: &'static str = "reminder";
    const OWNER: Option<&'static str> = Some("practice");
}

impl Document for Reminder {}

/// The plans that have been saved for one student.
#[derive(Clone, Default)]
pub(crate) struct Roster {
    pub(crate) plan_ids: BTreeSet<String>,
}

impl Aggregate for Roster {
    const NAME: &'static str = "roster";
    const OWNER: Option<&'static str> = Some("practice");
}

/// A student's id also names their roster, so it must be fit to name an aggregate.
pub(crate) fn is_student_id(id: &str) -> bool {
    (1..=255).contains(&id.len()) && !id.contains('\0')
}
