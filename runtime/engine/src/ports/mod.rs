//! What the engine asks of the outside world. Adaptors implement these, for real servers or in memory.

mod broker;
mod browsers;
mod outbox;
mod store;
mod store_error;

pub use broker::{Broker, BrokerError, Consumer, Delivery, Headers, Message, Published, Verdict};
pub use browsers::{Browsers, Updates};
pub use outbox::{Attempt, Backlog, Claimed, FailedAttempt, LEASE, NewRow, Outbox, ReplyTerms, Row};
pub use store::{
    Collection, CommandKey, Commit, CommitResult, Consumption, ConsumptionResult, HandlerList, Loaded, Lookup,
    NewOutcome, Outcome, Position, Projected, ReceiptKey, Store, StoredReply, StreamState,
};
pub use store_error::{StoreError, StoreFuture, unstorable};
