//! The composition root of `practice`.

mod adaptors;
mod application;
mod domain;

use std::sync::Arc;

use adaptors::{PlanPagesInSql, PlanTable, RosterTable};
use application::{AddToRosterUseCase, GetPlanUseCase, ListPlansUseCase, SavePlanUseCase};
use symbolon_runtime::{Builder, Service};

/// The service, for `main` or for a test.
pub fn service() -> Builder {
    let service = Service::builder(practice_context::MANIFEST);
    let (plans, pages) = (service.reader(PlanTable), Arc::new(PlanPagesInSql(service.database())));
    service
        .migration("0001_plans.sql", include_str!("../migrations/0001_plans.sql"))
        .register(practice_messaging::get_plan(GetPlanUseCase { plans }))
        .register(practice_messaging::list_plans(ListPlansUseCase { pages }))
        .register(practice_messaging::save_plan(SavePlanUseCase, PlanTable))
        .register(practice_messaging::add_to_roster(AddToRosterUseCase, RosterTable))
}
