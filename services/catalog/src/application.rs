//! The use cases. None needs an actor: `broker.json` decides who may call.

use std::sync::Arc;

use catalog_model::v1::{
    self, ExercisePublished, ExerciseRetired, ExerciseStanding, GetExercise, PublishExercise, RetireExercise,
};
use catalog_model::{ExercisesView, GetExerciseHandler, PublishExerciseHandler, RetireExerciseHandler};
use shared_model::common::v1::Difficulty;
use symbolon_core::{CommandContext, HandlerError, QueryContext, Reader, Refusal, Repository, Versioned};

use crate::domain::{Exercise, Level};

pub(crate) struct GetExerciseUseCase {
    pub(crate) exercises: Arc<dyn Reader<Exercise>>,
}

impl GetExerciseHandler for GetExerciseUseCase {
    async fn get_exercise(&self, _: &QueryContext, query: GetExercise) -> Result<v1::Exercise, HandlerError> {
        let found = self.exercises.get(&query.id).await?.ok_or_else(no_such_exercise)?;
        Ok(view(&query.id, found.version, found.state))
    }
}

/// Creates an exercise or its next revision, which also brings back a retired one.
pub struct PublishExerciseUseCase;

impl PublishExerciseHandler for PublishExerciseUseCase {
    type Aggregate = Exercise;

    async fn publish_exercise(
        &self,
        cx: &CommandContext,
        exercise: &mut Repository<Exercise>,
        command: PublishExercise,
    ) -> Result<v1::Exercise, HandlerError> {
        let PublishExercise { title, difficulty } = command;
        let level = match difficulty {
            Difficulty::Unspecified => None,
            Difficulty::Beginner => Some(Level::Beginner),
            Difficulty::Intermediate => Some(Level::Intermediate),
            Difficulty::Advanced => Some(Level::Advanced),
            Difficulty::Unrecognized(_) => {
                return Err(Refusal::invalid_argument("difficulty", "it is not a known difficulty").into());
            }
        };
        let published = Exercise { title: title.clone(), level, retired: false };
        exercise.save(published.clone());
        exercise.record(ExercisePublished { title, difficulty });
        Ok(view(&cx.aggregate_id, exercise.next_version(), published))
    }
}

/// Retires an exercise. Retiring it again changes nothing.
pub struct RetireExerciseUseCase;

impl RetireExerciseHandler for RetireExerciseUseCase {
    type Aggregate = Exercise;

    async fn retire_exercise(
        &self,
        cx: &CommandContext,
        exercise: &mut Repository<Exercise>,
        _: RetireExercise,
    ) -> Result<v1::Exercise, HandlerError> {
        let current = exercise.get().cloned().ok_or_else(no_such_exercise)?;
        if current.retired {
            return Ok(view(&cx.aggregate_id, exercise.version(), current));
        }
        let retired = Exercise { retired: true, ..current };
        exercise.save(retired.clone());
        exercise.record(ExerciseRetired {});
        Ok(view(&cx.aggregate_id, exercise.next_version(), retired))
    }
}

pub(crate) struct Standings;

impl ExercisesView for Standings {
    type Aggregate = Exercise;

    fn exercises(&self, _: &str, exercise: Versioned<Exercise>) -> Option<ExerciseStanding> {
        Some(ExerciseStanding { revision: exercise.version, retired: exercise.state.retired })
    }
}

fn no_such_exercise() -> Refusal {
    Refusal::not_found("there is no such exercise")
}

fn view(id: &str, revision: u64, Exercise { title, level, retired }: Exercise) -> v1::Exercise {
    let difficulty = match level {
        None => Difficulty::Unspecified,
        Some(Level::Beginner) => Difficulty::Beginner,
        Some(Level::Intermediate) => Difficulty::Intermediate,
        Some(Level::Advanced) => Difficulty::Advanced,
    };
    v1::Exercise { id: id.to_owned(), revision, title, difficulty, retired }
}
