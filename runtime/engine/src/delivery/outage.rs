//! Whose fault a failure is. A message has one attempt more than `retry_seconds` has waits, and is then dead-lettered.
//! It uses one up only if the cause may lie in that message.

use std::error::Error;
use std::sync::Arc;

use symbolon_core::{Fault, Timestamp, Uuid};
use tokio::time::Instant;

use crate::backoff::Backoff;
use crate::clock::since;
use crate::node::Node;
use crate::ports::{Collection, Outbox, ReceiptKey, Store, StoreError};
use crate::registry::NotYet;

/// A message that breaks more connections than this while the database is well is itself at fault.
const MAX_BROKEN_CONNECTIONS: usize = 8;

/// Why a command or an event was not finished. `retry.rs` says what then becomes of it.
pub(crate) enum Setback {
    /// The cause may lie in the message, so it uses an attempt.
    Failed(Fault),
    /// Its aggregate, its subscription or a lock is busy.
    Busy,
    /// Its handler needs something that is not there yet, such as a read model's first checkpoint.
    NotYet,
    /// This replica does not know its kind or its subscription. A newer one may.
    UnknownKind,
    /// The database has been failing for as long as a delivery may be held.
    Outage,
}

/// A queue of commands or of events, and the outbox that its messages wait in when they are tried again.
pub(crate) struct WorkQueue {
    pub(crate) node: Arc<Node>,
    pub(crate) name: String,
    pub(crate) outbox: Arc<dyn Outbox>,
}

impl WorkQueue {
    /// Runs `step`, and runs it again for as long as the database is to blame for its failure.
    ///
    /// That includes a connection which broke during a commit, so `step` must be safe to repeat after it has taken
    /// effect. Meanwhile the delivery stays unacknowledged, and enough of those pause the queue.
    pub(crate) async fn retry_through_outage<T, E, Step>(&self, mut step: impl FnMut() -> Step) -> Result<T, Setback>
    where
        E: Into<Fault>,
        Step: Future<Output = Result<T, E>>,
    {
        let mut broken_connections = 0;
        let mut backoff = Backoff::short();
        let mut outage_began = None;
        let mut _blocked = None;
        loop {
            let fault: Fault = match step().await {
                Ok(value) => return Ok(value),
                Err(error) => error.into(),
            };
            let outage = match Cause::of(&fault) {
                Cause::Message => return Err(Setback::Failed(fault)),
                Cause::NotYet => return Err(Setback::NotYet),
                Cause::Outage => Some(fault.to_string()),
                // A ping tells whether the database is away, or only this message has trouble.
                cause @ (Cause::BrokenConnection | Cause::OtherTransient) => match self.outbox.ping().await {
                    Err(error) => Some(error.to_string()),
                    Ok(()) if cause == Cause::BrokenConnection && broken_connections < MAX_BROKEN_CONNECTIONS => None,
                    Ok(()) => return Err(Setback::Failed(fault)),
                },
            };
            match outage {
                Some(reason) => {
                    _blocked = Some(self.node.readiness.block(&self.name, format!("the database fails: {reason}")));
                    self.until_database_answers(*outage_began.get_or_insert_with(Instant::now), &mut backoff).await?;
                }
                None => {
                    broken_connections += 1;
                    backoff.wait().await;
                }
            }
        }
    }

    /// It pings, and does not run the step again, since a step may act on the outside world.
    async fn until_database_answers(&self, outage_began: Instant, backoff: &mut Backoff) -> Result<(), Setback> {
        loop {
            backoff.wait().await;
            // Give up before the broker's consumer timeout, which counts towards the message's delivery limit. If the
            // consumer is lost already, the broker has taken the message back, so keep waiting: while readiness is
            // blocked, the worker does not take it again.
            let consumer_is_alive = self.node.readiness.is_up(&self.name);
            let is_overdue = consumer_is_alive && outage_began.elapsed() >= self.node.limits.handler_timeout;
            if is_overdue || self.node.draining.is_cancelled() {
                return Err(Setback::Outage);
            }
            if self.outbox.ping().await.is_ok() {
                return Ok(());
            }
        }
    }
}

#[derive(PartialEq)]
enum Cause {
    /// A permanent fault.
    Message,
    /// A transient fault that says nothing of the database, such as a handler that ran out of time.
    OtherTransient,
    BrokenConnection,
    Outage,
    NotYet,
}

impl Cause {
    /// A handler may have wrapped the store's error in one of its own, so all sources are looked at.
    fn of(fault: &Fault) -> Self {
        if !fault.is_passing() {
            return Self::Message;
        }
        let mut next: Option<&(dyn Error + 'static)> = Some(fault.cause());
        while let Some(error) = next {
            match error.downcast_ref() {
                Some(StoreError::Outage(_)) => return Self::Outage,
                Some(StoreError::Disconnected(_)) => return Self::BrokenConnection,
                _ if error.is::<NotYet>() => return Self::NotYet,
                _ => {}
            }
            next = match error.downcast_ref::<Fault>() {
                Some(inner) => Some(inner.cause()),
                None => error.source(),
            };
        }
        Self::OtherTransient
    }
}

/// Past the retention period, the proof that a message has run may be gone. So only an operator may let it run.
pub(crate) async fn check_age<C: Collection>(
    node: &Node,
    store: &dyn Store<C>,
    id: Uuid,
    sent_at: Timestamp,
) -> Result<(), Fault> {
    let age = since(sent_at, node.clock.now());
    if age <= node.limits.retention || store.has_receipt(ReceiptKey::age_override(id)).await? {
        return Ok(());
    }
    Err(Fault::permanent(
        "it is older than the retention period, so it may have been applied already; `dead replay --allow-old` runs it",
    ))
}
