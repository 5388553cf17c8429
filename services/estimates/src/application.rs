//! The use cases.

use estimates_model::EstimatePracticeHandler;
use estimates_model::v1::{Estimate, EstimatePractice};
use shared_model::common::v1::Difficulty;
use symbolon_core::{HandlerError, QueryContext, Refusal};

use crate::domain::{self, Level};

pub(crate) struct EstimatePracticeUseCase;

impl EstimatePracticeHandler for EstimatePracticeUseCase {
    async fn estimate_practice(&self, _: &QueryContext, query: EstimatePractice) -> Result<Estimate, HandlerError> {
        let level = match query.difficulty {
            Difficulty::Beginner => Level::Beginner,
            Difficulty::Intermediate => Level::Intermediate,
            Difficulty::Advanced => Level::Advanced,
            Difficulty::Unspecified | Difficulty::Unrecognized(_) => {
                return Err(Refusal::invalid_argument("difficulty", "choose beginner, intermediate or advanced").into());
            }
        };
        // A result beyond the safe integer range fails to encode, and the caller gets `INTERNAL`.
        Ok(Estimate { minutes: domain::minutes(level, query.repetitions) })
    }
}
