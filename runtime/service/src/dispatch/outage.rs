//! Telling a message's own failure from one that only met an outage of the database.

use symbolon_core::{Fault, Timestamp, Uuid};

use crate::backoff::Backoff;
use crate::clock::until;
use crate::node::Node;
use crate::ports::store::{ReceiptKey, Store, StoreError};

/// A message that breaks more connections than this while the database is well is itself at fault.
const BROKEN_CONNECTIONS: usize = 8;

pub(super) struct Trouble {
    fault: Fault,
    cause: Cause,
}

#[derive(PartialEq)]
enum Cause {
    /// Its own, unless the database turns out to be away.
    Message,
    /// It broke, so a commit may have happened.
    Connection,
    /// The database takes no writes, which no ping shows.
    Database,
}

impl From<Fault> for Trouble {
    fn from(fault: Fault) -> Self {
        Self { fault, cause: Cause::Message }
    }
}

impl From<StoreError> for Trouble {
    fn from(error: StoreError) -> Self {
        let cause = match error {
            StoreError::Unavailable(_) => Cause::Connection,
            StoreError::Unwritable(_) => Cause::Database,
            StoreError::Passing(_) | StoreError::Permanent(_) => Cause::Message,
        };
        Self { fault: error.into(), cause }
    }
}

/// Runs `step` until it ends for a reason of its own. An outage uses up no attempt, also where it
/// was a handler's read that met it. Holding the delivery is what pauses consumption.
pub(super) async fn outlasting<T, E, Step>(store: &dyn Store, mut step: impl FnMut() -> Step) -> Result<T, Fault>
where
    E: Into<Trouble>,
    Step: Future<Output = Result<T, E>>,
{
    let (mut broken, mut has_said, mut backoff) = (0, false, Backoff::brisk());
    loop {
        let Trouble { fault, cause } = match step().await {
            Ok(value) => return Ok(value),
            Err(error) => error.into(),
        };
        if cause == Cause::Database {
            if !std::mem::replace(&mut has_said, true) {
                tracing::warn!(error = %fault, "the database takes no writes, so this message waits");
            }
        } else if !fault.is_passing() || store.ping().await.is_ok() {
            broken += 1;
            if cause == Cause::Message || broken > BROKEN_CONNECTIONS {
                return Err(fault);
            }
        }
        backoff.wait().await;
        // An effect is not run again and again for as long as the outage lasts.
        while store.ping().await.is_err() {
            backoff.wait().await;
        }
    }
}

/// Past the retention period a message's receipt may be gone, so only an operator may let it run.
pub(super) async fn check_age(node: &Node, store: &dyn Store, id: Uuid, sent: Timestamp) -> Result<(), Trouble> {
    if until(node.clock.now(), sent) <= node.limits.retention || store.has_receipt(ReceiptKey::pardon(id)).await? {
        return Ok(());
    }
    let too_old =
        "it is older than the retention period, so it may have been applied already; `dead replay --allow-old` runs it";
    Err(Fault::permanent(too_old).into())
}
