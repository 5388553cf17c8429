//! The use cases. A teacher sees and changes only their own plans.

use std::sync::Arc;

use practice_model::v1::{
    self, AddToRoster, GetPlan, ListPlans, PlanList, PlanReceipt, PlanRecorded, SavePlan, SavePlanRejection,
};
use practice_model::{AddToRosterHandler, GetPlanHandler, ListPlansHandler, SavePlanHandler};
use symbolon_core::{
    BoxFuture, CommandContext, Empty, Fault, HandlerError, QueryContext, Reader, Refusal, Repository, Versioned,
};

use crate::domain::{Item, Plan, Roster, is_student_id};

const LARGEST_PAGE: u32 = 1000;
/// A page with long notes ends early, so that it fits a message.
const PAGE_NOTE_BYTES: usize = 1 << 20;

/// One teacher's plans, in order of id.
pub(crate) trait PlanPages: Send + Sync {
    fn page<'a>(&'a self, wanted: Page<'a>) -> BoxFuture<'a, Result<Vec<ListedPlan>, Fault>>;
}

/// A plan with its id.
pub(crate) type ListedPlan = (String, Versioned<Plan>);

pub(crate) struct Page<'a> {
    pub(crate) teacher_id: &'a str,
    pub(crate) student_id: Option<&'a str>,
    pub(crate) after_id: &'a str,
    pub(crate) size: u32,
    /// The adaptor may stop one plan after the notes have passed this.
    pub(crate) note_bytes: usize,
}

pub(crate) struct GetPlanUseCase {
    pub(crate) plans: Arc<dyn Reader<Plan>>,
}

impl GetPlanHandler for GetPlanUseCase {
    async fn get_plan(&self, cx: &QueryContext, query: GetPlan) -> Result<v1::Plan, HandlerError> {
        let teacher = cx.require_actor()?;
        let own = self.plans.get(&query.id).await?.filter(|plan| plan.state.teacher_id == teacher.id);
        Ok(view((query.id, own.ok_or_else(|| Refusal::not_found("you have no such plan"))?)))
    }
}

pub(crate) struct ListPlansUseCase {
    pub(crate) pages: Arc<dyn PlanPages>,
}

impl ListPlansHandler for ListPlansUseCase {
    async fn list_plans(&self, cx: &QueryContext, query: ListPlans) -> Result<PlanList, HandlerError> {
        let (teacher_id, student_id, after_id) =
            (&cx.require_actor()?.id, query.student_id.as_deref(), query.page_token.as_deref().unwrap_or_default());
        if student_id.is_some_and(|id| !is_student_id(id)) {
            return Ok(PlanList::default());
        }
        if after_id.contains('\0') {
            return Err(Refusal::invalid_argument("page_token", "it is not a token of an earlier page").into());
        }
        let size = if query.page_size == 0 { LARGEST_PAGE } else { query.page_size.min(LARGEST_PAGE) };
        // One more than fits says whether another page follows.
        let mut found = self
            .pages
            .page(Page { teacher_id, student_id, after_id, size: size + 1, note_bytes: PAGE_NOTE_BYTES })
            .await?;
        let mut bytes = 0;
        let fitting = found.iter().take(size as usize).take_while(|(_, plan)| {
            bytes += plan.state.note.as_ref().map_or(0, String::len);
            bytes <= PAGE_NOTE_BYTES
        });
        let fitting = fitting.count().max(1);
        let has_more = found.len() > fitting;
        found.truncate(fitting);
        let next_page_token = found.last().filter(|_| has_more).map(|(id, _)| id.clone());
        Ok(PlanList { plans: found.into_iter().map(view).collect(), next_page_token })
    }
}

pub(crate) struct SavePlanUseCase;

impl SavePlanHandler for SavePlanUseCase {
    type Aggregate = Plan;

    async fn save_plan(
        &self,
        cx: &CommandContext,
        plan: &mut Repository<Plan>,
        command: SavePlan,
    ) -> Result<PlanReceipt, HandlerError<SavePlanRejection>> {
        let (teacher_id, SavePlan { student_id, items, note }) = (cx.require_actor()?.id.clone(), command);
        if plan.get().is_some_and(|plan| plan.teacher_id != teacher_id) {
            return Err(Refusal::permission_denied("this is another teacher's plan").into());
        }
        if !is_student_id(&student_id) {
            return Err(Refusal::invalid_argument("student_id", "it must be 1 to 255 bytes, without U+0000").into());
        }
        // Practice keeps no copy of the catalog, so it knows no exercise.
        if !items.is_empty() {
            return Err(SavePlanRejection::UnknownExercise.into());
        }
        plan.record(PlanRecorded {
            teacher_id: teacher_id.clone(),
            student_id: student_id.clone(),
            note: note.clone(),
        });
        plan.save(Plan { teacher_id, student_id, items: Vec::new(), note, saved_at: cx.now });
        Ok(PlanReceipt { plan_id: cx.aggregate_id.clone(), revision: plan.next_version() })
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

fn view((id, Versioned { state, version }): ListedPlan) -> v1::Plan {
    let Plan { teacher_id, student_id, items, note, saved_at } = state;
    let item =
        |Item { exercise_id, exercise_revision, minutes }| v1::PlanItem { exercise_id, exercise_revision, minutes };
    v1::Plan {
        id,
        revision: version,
        teacher_id,
        student_id,
        items: items.into_iter().map(item).collect(),
        note,
        saved_at,
    }
}
