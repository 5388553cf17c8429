//! A teacher sees and changes only their own plans.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::try_join_all;
use practice_model::v1::{self, GetPlan, ListPlans, PlanList, PlanReceipt, PlanRecorded, SavePlan, SavePlanRejection};
use practice_model::{GetPlanHandler, ListPlansHandler, SavePlanHandler};
use symbolon_core::{
    BoxFuture, CommandContext, Fault, HandlerError, QueryContext, Reader, Refusal, Repository, Versioned,
};

use crate::domain::{Item, KnownExercise, Mismatch, Plan, check_pins, is_student_id};

const MOST_ITEMS: usize = 1000;
const LARGEST_PAGE: u32 = 1000;
/// A page of large plans ends early, so that it fits a message.
const PAGE_BYTES: usize = 1 << 20;
/// The most that an item takes beside its id.
pub(crate) const ITEM_BYTES: usize = 24;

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
    /// The adaptor may stop one plan after their notes and items have passed this.
    pub(crate) bytes: usize,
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
        let teacher_id = &cx.require_actor()?.id;
        let student_id = query.student_id.as_deref();
        let after_id = query.page_token.as_deref().unwrap_or_default();
        if student_id.is_some_and(|id| !is_student_id(id)) {
            return Ok(PlanList::default());
        }
        if after_id.contains('\0') {
            return Err(Refusal::invalid_argument("page_token", "it is not a token of an earlier page").into());
        }
        let size = if query.page_size == 0 { LARGEST_PAGE } else { query.page_size.min(LARGEST_PAGE) };
        // One more than fits says whether another page follows.
        let mut found =
            self.pages.page(Page { teacher_id, student_id, after_id, size: size + 1, bytes: PAGE_BYTES }).await?;
        let mut bytes = 0;
        let fitting = found.iter().take(size as usize).take_while(|(_, plan)| {
            let items = plan.state.items.iter().map(|item| item.exercise_id.len() + ITEM_BYTES);
            bytes += plan.state.note.as_ref().map_or(0, String::len) + items.sum::<usize>();
            bytes <= PAGE_BYTES
        });
        let fitting = fitting.count().max(1);
        let has_more = found.len() > fitting;
        found.truncate(fitting);
        let next_page_token = found.last().filter(|_| has_more).map(|(id, _)| id.clone());
        Ok(PlanList { plans: found.into_iter().map(view).collect(), next_page_token })
    }
}

pub(crate) struct SavePlanUseCase {
    pub(crate) exercises: Arc<dyn Reader<KnownExercise>>,
}

impl From<Mismatch> for SavePlanRejection {
    fn from(mismatch: Mismatch) -> Self {
        match mismatch {
            Mismatch::Unknown => Self::UnknownExercise,
            Mismatch::Stale => Self::StaleCatalog,
        }
    }
}

impl SavePlanHandler for SavePlanUseCase {
    type Aggregate = Plan;

    async fn save_plan(
        &self,
        cx: &CommandContext,
        plan: &mut Repository<Plan>,
        command: SavePlan,
    ) -> Result<PlanReceipt, HandlerError<SavePlanRejection>> {
        let teacher_id = cx.require_actor()?.id.clone();
        let SavePlan { student_id, items, note } = command;
        if plan.get().is_some_and(|plan| plan.teacher_id != teacher_id) {
            return Err(Refusal::permission_denied("this is another teacher's plan").into());
        }
        if !is_student_id(&student_id) {
            return Err(Refusal::invalid_argument("student_id", "it must be 1 to 255 bytes, without U+0000").into());
        }
        if items.len() > MOST_ITEMS {
            return Err(Refusal::invalid_argument("items", "a plan has at most 1,000 items").into());
        }
        let item =
            |v1::PlanItem { exercise_id, exercise_revision, minutes }| Item { exercise_id, exercise_revision, minutes };
        let items: Vec<Item> = items.into_iter().map(item).collect();

        // The catalog may change before the commit, so the plans' table checks again inside it.
        let ids: HashSet<&str> = items.iter().map(|item| item.exercise_id.as_str()).collect();
        let found = try_join_all(ids.iter().map(|id| self.exercises.get(id))).await?;
        let known: HashMap<_, _> = ids.into_iter().zip(found).collect();
        check_pins(&items, |id| known.get(id)?.as_ref().map(|found| &found.state)).map_err(SavePlanRejection::from)?;

        plan.record(PlanRecorded {
            teacher_id: teacher_id.clone(),
            student_id: student_id.clone(),
            note: note.clone(),
        });
        plan.save(Plan { teacher_id, student_id, items, note, saved_at: cx.now });
        Ok(PlanReceipt { plan_id: cx.aggregate_id.clone(), revision: plan.next_version() })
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
