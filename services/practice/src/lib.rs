//! The composition root of `practice`.

mod adaptors;
mod application;
mod domain;

use std::sync::Arc;

use adaptors::persistence::{KnownExercises, PlanPagesInSql, PlanTable, RosterTable};
use application::catalog::CopyCatalog;
use application::follow_ups::{
    AddToRosterUseCase, AnnouncePlan, EnrolStudent, RefreshBrowsers, RemindOfPlanUseCase, ScheduleReminder,
};
use application::plans::{GetPlanUseCase, ListPlansUseCase, SavePlanUseCase};
use symbolon_runtime::{Builder, Documents, Service};

/// The service, for `main` or for a test.
pub fn service() -> Builder {
    let service = Service::builder(practice_context::MANIFEST);
    let plans = service.reader(PlanTable);
    let pages = Arc::new(PlanPagesInSql(service.database().without_copies()));
    let exercises = service.projected(KnownExercises);
    service
        .migrations(symbolon_runtime::embed_migrations!())
        .register(practice_messaging::get_plan(GetPlanUseCase { plans: Arc::clone(&plans) }))
        .register(practice_messaging::list_plans(ListPlansUseCase { pages }))
        .register(practice_messaging::save_plan(SavePlanUseCase { exercises }, PlanTable))
        .register(practice_messaging::add_to_roster(AddToRosterUseCase, RosterTable))
        .register(practice_messaging::remind_of_plan(RemindOfPlanUseCase { plans }, Documents))
        .register(practice_messaging::plan_recorded("enrol_student", EnrolStudent))
        .register(practice_messaging::plan_recorded("schedule_reminder", ScheduleReminder))
        .register(practice_messaging::plan_recorded("announce_plan", AnnouncePlan))
        .register(practice_messaging::plan_recorded("refresh_browsers", RefreshBrowsers))
        .register(catalog_messaging::exercise_published("copy_published", CopyCatalog).kept_in(KnownExercises))
        .register(catalog_messaging::exercise_retired("copy_retired", CopyCatalog).kept_in(KnownExercises))
        .follow(&catalog_messaging::kinds::EXERCISES, KnownExercises)
}
