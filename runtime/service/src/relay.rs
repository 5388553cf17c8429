//! The outbox's relay.
//!
//! A row is sent from memory as soon as its commit is certain. If that fails, or there is no room,
//! its lease or its back-off runs out, and polling picks it up on any replica.

use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use symbolon_wire::envelope::open;
use symbolon_wire::metadata::ReplyMetadata;
use symbolon_wire::names;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::backoff::{Backoff, jittered};
use crate::dispatch::reply_message;
use crate::node::Node;
use crate::ports::store::{Claimed, LEASE, REALTIME, Row, Setback, Settlement, Store};
use crate::ports::{Message, Published};
use crate::{locked, postponed};

/// Rows on their way from memory may take 64 MiB, and each counts as at least 8 KiB.
const ROOM: usize = 8192;
const ROOM_UNIT_BYTES: usize = 8192;
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT_SECONDS: u32 = 300;
/// Between attempts to reach the broker or the database.
const LONGEST_OUTAGE_WAIT: Duration = Duration::from_secs(3);

pub(crate) struct Relay {
    node: Arc<Node>,
    pub(crate) store: Arc<dyn Store>,
    room: Arc<Semaphore>,
    /// Committed, and about to be sent.
    fresh: Mutex<Vec<(Row, OwnedSemaphorePermit)>>,
}

impl Relay {
    pub(crate) fn start(node: &Arc<Node>, store: Arc<dyn Store>) -> Arc<Self> {
        let relay = Arc::new(Self {
            node: Arc::clone(node),
            store,
            room: Arc::new(Semaphore::new(ROOM)),
            fresh: Mutex::default(),
        });
        node.spawn_work(Arc::clone(&relay).poll());
        relay
    }

    /// Rows that are committed together share a task.
    pub(crate) fn send_now(self: &Arc<Self>, row: Row) {
        let units = u32::try_from(row.body.len() / ROOM_UNIT_BYTES + 1).unwrap_or(u32::MAX);
        let Ok(room) = Arc::clone(&self.room).try_acquire_many_owned(units) else { return };
        let mut fresh = locked(&self.fresh);
        fresh.push((row, room));
        if fresh.len() == 1 {
            let relay = Arc::clone(self);
            self.node.spawn_work(async move {
                let rows = std::mem::take(&mut *locked(&relay.fresh));
                join_all(rows.into_iter().map(async |(row, _room)| relay.send(row).await)).await;
            });
        }
    }

    /// Says `false` if the broker was not there to be tried.
    async fn send(&self, row: Row) -> bool {
        let (id, caller, generation) = (row.id, row.caller.clone(), row.generation);
        let is_realtime = row.routing_key == REALTIME;
        let is_retry = postponed::is_postponed(&row);
        let publishing = match &self.node.browsers {
            _ if !is_realtime => self.node.broker.publish(self.message(row)),
            Some(browsers) => browsers.publish(row.body),
            None => {
                let variable = names::variable(self.node.manifest.context, "CENTRIFUGO_URL");
                Box::pin(ready(Published::NotSent(format!("{variable} is not set; give it a URL, or `off`"))))
            }
        };
        let published = timeout(LEASE, publishing).await;
        let published = published.unwrap_or_else(|_| Published::Unknown("it was not confirmed in time".to_owned()));
        let broker_is_away = !is_realtime && matches!(published, Published::NotSent(_));
        // A back-off that grew while the broker was away would keep the row waiting after its return.
        let wait = if broker_is_away || is_retry { SHORTEST_WAIT } else { wait_after(generation) };
        let setback = |error: &str, in_doubt| Some(Setback { error: error.to_owned(), wait, in_doubt });
        let (result, failure) = match &published {
            Published::Routed
                if is_realtime && self.node.browsers.as_ref().is_some_and(|browsers| browsers.is_off()) =>
            {
                ("no_centrifugo", None)
            }
            Published::Routed => ("published", None),
            Published::Returned => ("returned", setback("no queue is bound for it", false)),
            Published::NotSent(cause) => ("not_sent", setback(cause, false)),
            Published::Unknown(cause) => ("unknown", setback(cause, true)),
        };
        self.node.metrics.relayed(result);
        // If this is lost, the lease runs out and the row is sent once more.
        let _ = self.store.settle(Settlement { id, caller, generation, failure }).await;
        !broker_is_away
    }

    fn message(&self, row: Row) -> Message {
        if postponed::is_postponed(&row) {
            return postponed::to_message(self.node.manifest.context, row);
        }
        let Row { id, caller, routing_key, headers, body, .. } = row;
        if caller.is_empty() {
            let exchange = names::out_exchange(self.node.manifest.context);
            return Message {
                exchange,
                label: routing_key.clone(),
                routing_key,
                message_id: id.to_string(),
                headers,
                body,
                is_unhurried: true,
                ..Message::default()
            };
        }
        // The id as its caller spelled it.
        let request_id = open::<ReplyMetadata>(body.clone(), |_| false)
            .map_or_else(|_| id.to_string(), |reply| reply.metadata.request_id);
        reply_message(&self.node, &routing_key, &request_id, headers, body)
    }

    async fn poll(self: Arc<Self>) {
        let (node, mut outage) = (&self.node, Backoff::new(SHORTEST_WAIT, LONGEST_OUTAGE_WAIT));
        let mut _not_ready = None;
        while let Some(claim) = node.draining.run_until_cancelled(self.store.claim()).await {
            let error = claim.as_ref().err();
            _not_ready = error.map(|error| node.metrics.readiness.not_ready("the database", error.to_string()));
            let was_due = matches!(claim, Ok(Some(_)));
            let worked = match claim {
                Ok(claimed) => self.send_claimed(claimed.unwrap_or_default()).await,
                Err(_) => false,
            };
            if !worked {
                node.draining.run_until_cancelled(outage.wait()).await;
                continue;
            }
            outage.reset();
            if !was_due {
                node.draining.run_until_cancelled(self.store.until_due()).await;
            }
        }
    }

    async fn send_claimed(&self, claimed: Vec<Claimed>) -> bool {
        self.node.metrics.outbox_repeats.inc_by(claimed.iter().filter(|each| each.in_doubt).count() as u64);
        let tried = join_all(claimed.into_iter().map(|each| self.send(each.row))).await;
        tried.is_empty() || tried.contains(&true)
    }
}

/// max(1, uniform(w/2, w)) seconds, where w = min(2^(generation − 1), 300).
fn wait_after(generation: u32) -> Duration {
    let longest = 2_u32.saturating_pow(generation.saturating_sub(1)).min(LONGEST_WAIT_SECONDS);
    jittered(Duration::from_secs(longest.into()), SHORTEST_WAIT)
}
