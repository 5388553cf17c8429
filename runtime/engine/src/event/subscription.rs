//! One event in one subscription.
//!
//! As with a command, the handler holds no connection. Its output is committed together with a receipt, and a receipt
//! can be inserted only once. So the commit can safely be repeated, also when its confirmation was lost.

use std::sync::Arc;

use symbolon_core::{EventContext, Fault};

use super::admission::Event;
use super::share::Share;
use super::turns::Turns;
use crate::delivery::{Setback, WorkQueue, check_age, contain};
use crate::ids::derived_id;
use crate::manifest::Name;
use crate::outbox::{Origin, Relay, Staging};
use crate::ports::{Collection, EventCommit, EventCommitResult, Projected, ReceiptKey, Store};
use crate::registry::{Output, Subscription};
use crate::telemetry::Handled;

/// After this many lost races, an event is postponed.
const MAX_LOST_RACES: usize = 16;

/// What the subscriptions of one queue share.
pub(super) struct Runner<C: Collection> {
    pub(super) owner: Name,
    pub(super) queue: WorkQueue,
    pub(super) store: Arc<dyn Store<C>>,
    pub(super) staging: Staging,
    pub(super) relay: Arc<Relay>,
    /// Two deliveries of one event take turns at an effect, so that the second finds the receipt of the first.
    pub(super) effect_turns: Turns,
}

impl<C: Collection> Runner<C> {
    pub(super) async fn run(
        &self,
        subscription: &Subscription<C>,
        share: &Share,
        event: &Event,
    ) -> Result<Handled, Setback> {
        let slot = tokio::time::timeout(self.queue.node.limits.handler_timeout, share.take_slot(&*self.queue.outbox));
        let Ok(Some(_slot)) = slot.await else { return Err(Setback::Busy) };

        let receipt = ReceiptKey { id: event.cx.event_id, subscription: subscription.name.clone() };
        let was_handled = || self.queue.retry_through_outage(|| self.store.has_receipt(receipt.clone()));

        // Only an effect looks for its receipt first. Other handlers change nothing outside, so they rely on the commit.
        let _turn;
        if subscription.is_effect {
            _turn = self.effect_turns.take(receipt.clone()).await;
            if was_handled().await? {
                return Ok(Handled::Duplicate);
            }
        }
        match self.queue.retry_through_outage(|| self.run_handler(subscription, receipt.clone(), event)).await {
            Ok(commit) => self.commit(Arc::new(commit)).await,
            // A duplicate that fails is no dead letter, since the event has taken effect.
            Err(Setback::Failed(_)) if was_handled().await? => Ok(Handled::Duplicate),
            Err(setback) => Err(setback),
        }
    }

    async fn run_handler(
        &self,
        subscription: &Subscription<C>,
        receipt: ReceiptKey,
        event: &Event,
    ) -> Result<EventCommit<C>, Fault> {
        let node = &*self.queue.node;
        check_age(node, &*self.store, event.cx.event_id, event.cx.occurred_at).await?;
        let idempotency_key = derived_id(event.cx.event_id, &[node.context_name(), &subscription.name]);
        let cx = EventContext { idempotency_key, now: node.clock.now(), ..event.cx.clone() };

        let handling = async { subscription.handler.handle(&cx, event.payload.clone()).await };
        let output = contain(node.limits.handler_timeout, handling).await??;

        match output {
            // What a subscription stages takes its event's position, which two messages of one sort cannot share.
            Output::Staged(staged) if staged.events.len() > 1 || staged.updates.len() > 1 => {
                Err(Fault::permanent("a subscription may stage only one event, and only one update"))
            }
            Output::Staged(staged) => {
                let origin = Origin {
                    id: idempotency_key,
                    subscription: &subscription.name,
                    time: cx.occurred_at,
                    stream: &cx.stream,
                    aggregate_id: &cx.aggregate_id,
                    position: event.position,
                    correlation_id: &cx.correlation_id,
                    causation_id: cx.event_id,
                };
                Ok(EventCommit { receipt, rows: self.staging.rows(&origin, staged)?, projected: None })
            }
            Output::Projection(change) => {
                let no_read_model = || Fault::permanent("the subscription gave a projection, but has no read model");
                let projected = Projected {
                    collection: subscription.read_model.clone().ok_or_else(no_read_model)?,
                    stream: format!("{}.{}", self.owner, cx.stream),
                    id: cx.aggregate_id,
                    position: event.position,
                    change,
                };
                Ok(EventCommit { receipt, rows: Vec::new(), projected: Some(projected) })
            }
        }
    }

    async fn commit(&self, commit: Arc<EventCommit<C>>) -> Result<Handled, Setback> {
        for _ in 0..MAX_LOST_RACES {
            match self.queue.retry_through_outage(|| self.store.commit_event(Arc::clone(&commit))).await? {
                EventCommitResult::Committed(lease) => {
                    Relay::due_at_once(&commit.rows).into_iter().for_each(|row| self.relay.send_now(row, lease));
                    return Ok(Handled::Ok);
                }
                EventCommitResult::Duplicate => return Ok(Handled::Duplicate),
                EventCommitResult::LostRace => {}
            }
        }
        Err(Setback::Busy)
    }
}
