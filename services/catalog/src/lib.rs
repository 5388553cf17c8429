//! The composition root of `catalog`.

pub mod application;
pub mod domain;

use application::{GetExerciseUseCase, PublishExerciseUseCase, RetireExerciseUseCase, Standings};
use symbolon_runtime::{Builder, Documents, Service};

/// The service, for `main` or for a test.
pub fn service() -> Builder {
    let service = Service::builder(catalog_context::MANIFEST);
    let exercises = service.reader(Documents);
    service
        .register(catalog_messaging::get_exercise(GetExerciseUseCase { exercises }))
        .register(catalog_messaging::publish_exercise(PublishExerciseUseCase, Documents))
        .register(catalog_messaging::retire_exercise(RetireExerciseUseCase, Documents))
        .register(catalog_messaging::exercises(Standings, Documents))
}
