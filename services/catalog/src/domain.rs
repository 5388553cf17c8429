//! An exercise.

use serde::{Deserialize, Serialize};
use symbolon_core::{Aggregate, Document};

/// Something that a student can practise. Its revision is its aggregate's version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exercise {
    /// What teachers see.
    pub title: String,
    /// `None` if its editor did not say.
    pub level: Option<Level>,
    /// No new plan may use it.
    pub retired: bool,
}

/// How hard an exercise is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs)]
pub enum Level {
    Beginner,
    Intermediate,
    Advanced,
}

impl Aggregate for Exercise {
    const NAME: &'static str = "exercise";
    const OWNER: Option<&'static str> = Some("catalog");
}

impl Document for Exercise {}
