//! One notice for each saved plan, and for each plan that is due for review.

use std::sync::Arc;

use practice_model::v1::{PlanReviewDue, PlanSaved};
use practice_model::{PlanReviewDueHandler, PlanSavedHandler};
use serde::Serialize;
use symbolon_core::{BoxFuture, Effect, EventContext, Fault, Uuid};

/// What somebody is told.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Notice {
    /// `plan_saved` or `plan_review_due`.
    pub kind: &'static str,
    /// Which plan.
    pub plan_id: String,
    /// Who wrote it.
    pub teacher_id: String,
    /// Whom it is for.
    pub student_id: String,
}

/// Where notices go.
pub trait Recipient: Send + Sync {
    /// A notice may come again, and then has the same `key`.
    fn deliver(&self, key: Uuid, notice: Notice) -> BoxFuture<'_, Result<(), Fault>>;
}

pub(crate) struct SendNotice {
    pub(crate) recipient: Arc<dyn Recipient>,
}

impl SendNotice {
    async fn send(
        &self,
        cx: &EventContext,
        kind: &'static str,
        teacher_id: String,
        student_id: String,
    ) -> Result<Effect, Fault> {
        let notice = Notice { kind, plan_id: cx.aggregate_id.clone(), teacher_id, student_id };
        self.recipient.deliver(cx.idempotency_key, notice).await?;
        Ok(Effect::default())
    }
}

impl PlanSavedHandler for SendNotice {
    type Output = Effect;

    async fn plan_saved(&self, cx: &EventContext, plan: PlanSaved) -> Result<Effect, Fault> {
        self.send(cx, "plan_saved", plan.teacher_id, plan.student_id).await
    }
}

impl PlanReviewDueHandler for SendNotice {
    type Output = Effect;

    async fn plan_review_due(&self, cx: &EventContext, plan: PlanReviewDue) -> Result<Effect, Fault> {
        self.send(cx, "plan_review_due", plan.teacher_id, plan.student_id).await
    }
}
