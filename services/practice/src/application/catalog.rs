//! Practice's copy of the catalog.

use catalog_model::v1::{ExercisePublished, ExerciseRetired};
use catalog_model::{ExercisePublishedHandler, ExerciseRetiredHandler};
use symbolon_core::{EventContext, Fault, Projection};

use crate::domain::KnownExercise;

pub(crate) struct CopyCatalog;

impl ExercisePublishedHandler for CopyCatalog {
    type Output = Projection<KnownExercise>;

    async fn exercise_published(&self, _: &EventContext, _: ExercisePublished) -> Result<Self::Output, Fault> {
        Ok(Projection::Replace(KnownExercise { retired: false }))
    }
}

impl ExerciseRetiredHandler for CopyCatalog {
    type Output = Projection<KnownExercise>;

    async fn exercise_retired(&self, _: &EventContext, _: ExerciseRetired) -> Result<Self::Output, Fault> {
        Ok(Projection::Replace(KnownExercise { retired: true }))
    }
}
