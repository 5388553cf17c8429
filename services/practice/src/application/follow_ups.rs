//! What follows from a saved plan: the roster, the public event, the teacher's browser and a reminder.

use std::sync::Arc;

use practice_model::v1::{AddToRoster, PlanRecorded, PlanReviewDue, PlanSaved, RemindOfPlan};
use practice_model::{AddToRosterHandler, PlanRecordedHandler, RemindOfPlanHandler};
use serde_json::json;
use symbolon_core::{
    CommandContext, Duration, Empty, EventContext, Fault, HandlerError, Publication, Reaction, Reader, Realtime,
    Repository,
};

use crate::domain::{Plan, Reminder, Roster};

const REVIEW_AFTER: Duration = Duration::days(7);

pub(crate) struct EnrolStudent;

impl PlanRecordedHandler for EnrolStudent {
    type Output = Reaction;

    async fn plan_recorded(&self, cx: &EventContext, plan: PlanRecorded) -> Result<Reaction, Fault> {
        Ok(Reaction::new().send(plan.student_id, AddToRoster { plan_id: cx.aggregate_id.clone() }))
    }
}

pub(crate) struct ScheduleReminder;

impl PlanRecordedHandler for ScheduleReminder {
    type Output = Reaction;

    async fn plan_recorded(&self, cx: &EventContext, _: PlanRecorded) -> Result<Reaction, Fault> {
        Ok(Reaction::new().send_at(
            cx.occurred_at + REVIEW_AFTER,
            &cx.aggregate_id,
            RemindOfPlan { plan_revision: cx.revision },
        ))
    }
}

/// The note stays inside practice.
pub(crate) struct AnnouncePlan;

impl PlanRecordedHandler for AnnouncePlan {
    type Output = Publication<PlanSaved>;

    async fn plan_recorded(&self, _: &EventContext, plan: PlanRecorded) -> Result<Self::Output, Fault> {
        Ok(Publication(Some(PlanSaved { teacher_id: plan.teacher_id, student_id: plan.student_id })))
    }
}

pub(crate) struct RefreshBrowsers;

impl PlanRecordedHandler for RefreshBrowsers {
    type Output = Realtime;

    async fn plan_recorded(&self, cx: &EventContext, plan: PlanRecorded) -> Result<Realtime, Fault> {
        Ok(Realtime::on("plans", &plan.teacher_id, json!({"planId": cx.aggregate_id, "revision": cx.revision})))
    }
}

pub(crate) struct AddToRosterUseCase;

impl AddToRosterHandler for AddToRosterUseCase {
    type Aggregate = Roster;

    async fn add_to_roster(
        &self,
        _: &CommandContext,
        roster: &mut Repository<Roster>,
        command: AddToRoster,
    ) -> Result<Empty, HandlerError> {
        let mut next = roster.get().cloned().unwrap_or_default();
        if next.plan_ids.insert(command.plan_id) {
            roster.save(next);
        }
        Ok(Empty {})
    }
}

pub(crate) struct RemindOfPlanUseCase {
    pub(crate) plans: Arc<dyn Reader<Plan>>,
}

impl RemindOfPlanHandler for RemindOfPlanUseCase {
    type Aggregate = Reminder;

    async fn remind_of_plan(
        &self,
        cx: &CommandContext,
        reminder: &mut Repository<Reminder>,
        RemindOfPlan { plan_revision }: RemindOfPlan,
    ) -> Result<Empty, HandlerError> {
        if let Some(unchanged) = self.plans.get(&cx.aggregate_id).await?.filter(|plan| plan.version == plan_revision) {
            reminder.save(Reminder { plan_revision });
            reminder.record(PlanReviewDue {
                teacher_id: unchanged.state.teacher_id,
                student_id: unchanged.state.student_id,
            });
        }
        Ok(Empty {})
    }
}
