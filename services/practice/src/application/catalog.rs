//! Practice's copy of the catalog.

use catalog_model::v1::{ExercisePublished, ExerciseRetired, ExerciseStanding};
use catalog_model::{ExercisePublishedHandler, ExerciseRetiredHandler};
use symbolon_core::{EventContext, Fault, Projection};

use crate::domain::KnownExercise;

pub(crate) struct CopyCatalog;

impl ExercisePublishedHandler for CopyCatalog {
    type Output = Projection<KnownExercise>;

    async fn exercise_published(&self, cx: &EventContext, _: ExercisePublished) -> Result<Self::Output, Fault> {
        Ok(Projection::Replace(KnownExercise { revision: cx.revision, retired: false }))
    }
}

impl ExerciseRetiredHandler for CopyCatalog {
    type Output = Projection<KnownExercise>;

    async fn exercise_retired(&self, cx: &EventContext, _: ExerciseRetired) -> Result<Self::Output, Fault> {
        Ok(Projection::Replace(KnownExercise { revision: cx.revision, retired: true }))
    }
}

impl From<ExerciseStanding> for KnownExercise {
    fn from(ExerciseStanding { revision, retired }: ExerciseStanding) -> Self {
        Self { revision, retired }
    }
}

impl From<KnownExercise> for ExerciseStanding {
    fn from(KnownExercise { revision, retired }: KnownExercise) -> Self {
        Self { revision, retired }
    }
}
