//! Whose fault a failure is. A message uses an attempt only if the cause may lie in that message.

use std::error::Error;

use symbolon_core::{Fault, Timestamp, Uuid};
use tokio::time::Instant;

use super::retry::Setback;
use crate::backoff::Backoff;
use crate::clock::until;
use crate::first_load::NotLoaded;
use crate::node::Node;
use crate::ports::store::{ReceiptKey, Store, StoreError};

/// A message that breaks more connections than this while the database is well is itself at fault.
const MAX_BROKEN_CONNECTIONS: usize = 8;

#[derive(PartialEq)]
enum Cause {
    /// The message, unless the database turns out to be away.
    Message,
    BrokenConnection,
    Outage,
    CopyNotLoaded,
}

impl Cause {
    /// A handler may have wrapped the store's error in one of its own, so all sources are looked at.
    fn of(fault: &Fault) -> Self {
        let mut next: Option<&(dyn Error + 'static)> = Some(fault.cause());
        while let Some(error) = next.filter(|_| fault.is_passing()) {
            match error.downcast_ref() {
                Some(StoreError::Outage(_)) => return Self::Outage,
                Some(StoreError::Disconnected(_)) => return Self::BrokenConnection,
                _ if error.is::<NotLoaded>() => return Self::CopyNotLoaded,
                _ => next = error.downcast_ref::<Fault>().map(|inner| inner.cause() as _).or(error.source()),
            }
        }
        Self::Message
    }
}

/// Runs `step` again for as long as the database is to blame. Holding the delivery is what pauses consumption.
///
/// The broker takes back a delivery that is held too long, and counts that against it. So one is held for no longer
/// than a handler may run, and then ends in [`Setback::Outage`]. If the broker has taken it back already, this goes on
/// trying, and its queue is not consumed again until it is through.
pub(super) async fn retry_through_outage<T, E, Step>(
    node: &Node,
    store: &dyn Store,
    queue: &str,
    mut step: impl FnMut() -> Step,
) -> Result<T, Setback>
where
    E: Into<Fault>,
    Step: Future<Output = Result<T, E>>,
{
    let mut broken_connections = 0;
    let mut backoff = Backoff::brisk();
    let mut outage_began = None;
    let mut _not_ready = None;
    loop {
        let fault: Fault = match step().await {
            Ok(value) => return Ok(value),
            Err(error) => error.into(),
        };
        let reason = match Cause::of(&fault) {
            Cause::CopyNotLoaded => return Err(Setback::Busy),
            Cause::Outage => fault.to_string(),
            _ if !fault.is_passing() => return Err(Setback::Failed(fault)),
            cause => match store.ping().await {
                Err(error) => error.to_string(),
                Ok(()) if cause == Cause::BrokenConnection && broken_connections < MAX_BROKEN_CONNECTIONS => {
                    broken_connections += 1;
                    backoff.wait().await;
                    continue;
                }
                Ok(()) => return Err(Setback::Failed(fault)),
            },
        };
        _not_ready = Some(node.metrics.readiness.not_ready(queue, format!("the database fails: {reason}")));

        // Pinging keeps an effect from running again and again while the database is away.
        let began = *outage_began.get_or_insert_with(Instant::now);
        loop {
            backoff.wait().await;
            let is_still_held = node.metrics.readiness.is_set(queue);
            if (is_still_held && began.elapsed() >= node.limits.handler_timeout) || node.draining.is_cancelled() {
                return Err(Setback::Outage);
            }
            if store.ping().await.is_ok() {
                break;
            }
        }
    }
}

/// Past the retention period a message's receipt may be gone, so only an operator may let it run.
pub(super) async fn check_age(node: &Node, store: &dyn Store, id: Uuid, sent: Timestamp) -> Result<(), Fault> {
    if until(node.clock.now(), sent) <= node.limits.retention || store.has_receipt(ReceiptKey::pardon(id)).await? {
        return Ok(());
    }
    Err(Fault::permanent(
        "it is older than the retention period, so it may have been applied already; `dead replay --allow-old` runs it",
    ))
}
