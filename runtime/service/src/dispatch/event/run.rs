//! One subscription's run. As with a command, the handler holds no connection, and only the
//! receipt's uniqueness decides whether its output counts.

use std::sync::Arc;

use symbolon_core::{EventContext, Fault, Projection};

use super::{Event, Events};
use crate::dispatch::guard::guarded;
use crate::dispatch::outage::{check_age, retry_through_outage};
use crate::dispatch::retry::Setback;
use crate::dispatch::staging::{Origin, derived_id};
use crate::ports::store::{Consumed, Consumption, NewRow, Projected, ReceiptKey};
use crate::subscribers::{Output, Subscriber};

const LOST_LOCKS: usize = 16;

impl Events {
    /// Gives the outcome to count.
    pub(super) async fn run(&self, subscriber: &Subscriber, event: &Event) -> Result<&'static str, Setback> {
        let cx = &event.cx;
        let (store, receipt) = (&*self.relay.store, ReceiptKey { id: cx.event_id, subscription: subscriber.name });
        let was_handled = || retry_through_outage(&self.node, store, &self.queue, || store.has_receipt(receipt));

        // Any other sort may run twice unseen, which spares every event a round trip.
        let mut _turn = None;
        if subscriber.is_effect {
            _turn = self.turns.take(subscriber.name, &cx.event_id.to_string()).await;
            if was_handled().await? {
                return Ok("duplicate");
            }
        }
        let consumption = match retry_through_outage(&self.node, store, &self.queue, || {
            self.handle(subscriber, receipt, event)
        })
        .await
        {
            Ok(consumption) => Arc::new(consumption),
            Err(Setback::Failed(_)) if was_handled().await? => return Ok("duplicate"),
            Err(setback) => return Err(setback),
        };
        for _ in 0..LOST_LOCKS {
            match retry_through_outage(&self.node, store, &self.queue, || store.consume(Arc::clone(&consumption)))
                .await?
            {
                Consumed::Yes => {
                    consumption.rows.iter().filter_map(NewRow::leased).for_each(|row| self.relay.send_now(row));
                    return Ok("OK");
                }
                Consumed::Before => return Ok("duplicate"),
                Consumed::Lost => {}
            }
        }
        Err(Setback::Busy)
    }

    async fn handle(&self, subscriber: &Subscriber, receipt: ReceiptKey, event: &Event) -> Result<Consumption, Fault> {
        let (node, &Event { ref cx, guard, ref payload }) = (&*self.node, event);
        check_age(node, &*self.relay.store, cx.event_id, cx.occurred_at).await?;
        let key = derived_id(cx.event_id, &[node.manifest.context, subscriber.name]);
        let cx = EventContext { idempotency_key: key, now: node.clock.now(), ..cx.clone() };
        let output = guarded(node.limits.handler_timeout, subscriber.handler.react(&cx, payload.clone())).await??;

        let (mut rows, mut projected) = (Vec::new(), None);
        match output {
            Output::Send(messages) => {
                let origin = Origin {
                    subscription: subscriber.name,
                    id: key,
                    time: cx.occurred_at,
                    stream: &cx.stream,
                    aggregate_id: &cx.aggregate_id,
                    guard,
                    correlation_id: &cx.correlation_id,
                    causation_id: cx.event_id,
                };
                rows = self.staging.rows(&origin, messages)?;
            }
            // A repair could neither count an increment that is on its way nor keep it out.
            Output::Project(Projection::Add(_)) if subscriber.is_followed => {
                return Err(Fault::permanent("a read model that follows a view takes whole states, not increments"));
            }
            Output::Project(change) => {
                let (stream, id) = (format!("{}.{}", self.owner.name, cx.stream), cx.aggregate_id);
                projected = subscriber.home.clone().map(|home| Projected { home, stream, id, guard, change });
            }
        }
        Ok(Consumption { receipt, rows, projected })
    }
}
