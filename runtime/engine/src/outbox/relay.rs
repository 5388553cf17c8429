//! The relay publishes the outbox's rows.
//!
//! A row is inserted with a lease, and the replica that committed it sends it from memory at once. If that does not
//! happen or does not work, the lease or a back-off runs out, and any replica finds the row by polling.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use symbolon_wire::names;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::{REALTIME, postponed};
use crate::backoff::{Backoff, jittered};
use crate::mutex::locked;
use crate::node::Node;
use crate::ports::{
    Claimed, FailedAttempt, LEASE, Message, Outbox, PublishAttempt, Published, Row, RowLease, StagedRow, Updates,
};

/// Rows that are being sent from memory may take this much, and each counts as at least one unit.
const MEMORY_BYTES: usize = 64 << 20;
const MEMORY_UNIT_BYTES: usize = 8 << 10;
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
/// Between two attempts at one row.
const LONGEST_ROW_WAIT_SECONDS: u32 = 300;
/// Between two attempts to reach the broker or the database.
const LONGEST_OUTAGE_WAIT: Duration = Duration::from_secs(3);

pub(crate) struct Relay {
    node: Arc<Node>,
    outbox: Arc<dyn Outbox>,
    updates: Updates,
    free_memory: Arc<Semaphore>,
    /// Rows that are committed and about to be sent, each with the memory that it takes.
    just_committed: Mutex<Vec<(Row, RowLease, OwnedSemaphorePermit)>>,
}

#[derive(PartialEq)]
enum BrokerWas {
    Reached,
    Away,
}

impl Relay {
    pub(crate) fn new(node: &Arc<Node>, outbox: Arc<dyn Outbox>, updates: Updates) -> Arc<Self> {
        Arc::new(Self {
            node: Arc::clone(node),
            outbox,
            updates,
            free_memory: Arc::new(Semaphore::new(MEMORY_BYTES / MEMORY_UNIT_BYTES)),
            just_committed: Mutex::default(),
        })
    }

    /// The rows that are to be sent as soon as they are committed, which are all but the timers.
    pub(crate) fn due_at_once(staged: &[StagedRow]) -> Vec<Row> {
        staged.iter().filter(|staged| staged.wait.is_none()).map(|staged| staged.row.clone()).collect()
    }

    /// Sends a row whose commit is certain. If there is no memory to spare, it is left to polling.
    pub(crate) fn send_now(self: &Arc<Self>, row: Row, lease: RowLease) {
        let units = u32::try_from(row.body.len() / MEMORY_UNIT_BYTES + 1).unwrap_or(u32::MAX);
        let Ok(memory) = Arc::clone(&self.free_memory).try_acquire_many_owned(units) else { return };
        let mut just_committed = locked(&self.just_committed);
        just_committed.push((row, lease, memory));
        // The first row starts a task, which also takes all that are added before it runs.
        if just_committed.len() == 1 {
            let relay = Arc::clone(self);
            self.node.spawn_work(async move {
                let rows = std::mem::take(&mut *locked(&relay.just_committed));
                join_all(rows.into_iter().map(async |(row, lease, _memory)| relay.send(row, lease).await)).await;
            });
        }
    }

    /// Claims and sends the rows that are due, until the replica drains.
    pub(crate) async fn poll(self: Arc<Self>) {
        let node = &self.node;
        let mut backoff = Backoff::new(SHORTEST_WAIT, LONGEST_OUTAGE_WAIT);
        let mut _blocked = None;
        while let Some(claim) = node.draining.run_until_cancelled(self.outbox.claim()).await {
            _blocked = claim.as_ref().err().map(|error| node.readiness.block("the database", error.to_string()));
            let servers_answer = match claim {
                Ok(Some(claimed)) => self.send_claimed(claimed).await == BrokerWas::Reached,
                Ok(None) => {
                    node.draining.run_until_cancelled(self.outbox.until_due()).await;
                    true
                }
                Err(_) => false,
            };
            if servers_answer {
                backoff.reset();
            } else {
                node.draining.run_until_cancelled(backoff.wait()).await;
            }
        }
    }

    async fn send_claimed(&self, claimed: Vec<Claimed>) -> BrokerWas {
        let repeats = claimed.iter().filter(|each| each.in_doubt).count();
        self.node.metrics.outbox_repeats.inc_by(repeats as u64);
        let results = join_all(claimed.into_iter().map(|each| self.send(each.row, each.lease))).await;
        if results.is_empty() || results.contains(&BrokerWas::Reached) { BrokerWas::Reached } else { BrokerWas::Away }
    }

    /// Makes one attempt at a row, and records it.
    async fn send(&self, row: Row, lease: RowLease) -> BrokerWas {
        let id = row.id;
        let is_update = row.routing_key == REALTIME;
        let is_retry = postponed::is_retry(&row);

        let published = match timeout(LEASE, self.publish(row)).await {
            Ok(published) => published,
            Err(_) => Published::Unconfirmed("it was not confirmed in time".to_owned()),
        };

        let broker_is_away = !is_update && matches!(published, Published::NotSent(_));
        // A back-off that grew while the broker was away would keep the row waiting long after its return.
        let wait = if broker_is_away || is_retry { SHORTEST_WAIT } else { back_off(lease.generation()) };
        let (result, failure) = match published {
            Published::Routed if is_update && matches!(self.updates, Updates::Drop) => ("no_centrifugo", None),
            Published::Routed => ("published", None),
            Published::Returned => (
                "returned",
                Some(FailedAttempt { error: "no queue is bound for it".to_owned(), wait, in_doubt: false }),
            ),
            Published::NotSent(error) => ("not_sent", Some(FailedAttempt { error, wait, in_doubt: false })),
            Published::Unconfirmed(error) => ("unknown", Some(FailedAttempt { error, wait, in_doubt: true })),
        };
        self.node.metrics.count_outbox_attempt(result);
        // If this record is lost, the lease runs out and the row is sent once more.
        let _ = self.outbox.record_attempt(PublishAttempt { id, lease, failure }).await;
        if broker_is_away { BrokerWas::Away } else { BrokerWas::Reached }
    }

    async fn publish(&self, row: Row) -> Published {
        if row.routing_key != REALTIME {
            return self.node.broker.publish(self.message(row)).await;
        }
        match &self.updates {
            Updates::SendTo(browsers) => browsers.publish(row.body).await,
            Updates::Drop => Published::Routed,
            Updates::Wait => {
                let variable = names::variable(self.node.context_name(), "CENTRIFUGO_URL");
                Published::NotSent(format!("{variable} is not set; give it a URL, or `off`"))
            }
        }
    }

    fn message(&self, row: Row) -> Message {
        let context = self.node.context_name();
        if postponed::is_postponed(&row) {
            return postponed::to_message(context, row);
        }
        Message {
            exchange: names::out_exchange(context),
            message_type: row.routing_key.clone(),
            routing_key: row.routing_key,
            message_id: row.id.to_string(),
            headers: row.headers,
            body: row.body,
            is_background: true,
            ..Message::default()
        }
    }
}

/// The wait doubles with each generation, from a second up to five minutes.
fn back_off(generation: u32) -> Duration {
    let longest = 2_u32.saturating_pow(generation.saturating_sub(1)).min(LONGEST_ROW_WAIT_SECONDS);
    jittered(Duration::from_secs(longest.into()), SHORTEST_WAIT)
}
