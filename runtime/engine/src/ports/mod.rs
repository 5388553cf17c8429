//! What the engine asks of the outside world. Adaptors implement these, for real servers or in memory.

mod broker;
mod browsers;
mod outbox;
mod store;
mod store_error;

pub use broker::{Broker, BrokerError, Consumer, Delivery, Headers, Message, Published, Verdict};
pub use browsers::{Browsers, Updates};
pub use outbox::{Backlog, Claimed, FailedAttempt, LEASE, NewRow, Outbox, PublishAttempt, ReplyTerms, Row};
pub use store::{
    Collection, CommandKey, Commit, CommitResult, EventCommit, EventCommitResult, Loaded, Lookup, NewOutcome, Outcome,
    Position, Projected, ReceiptKey, Store, StoredReply, StreamState, SubscriptionList,
};
pub use store_error::{StoreError, StoreFuture, unstorable};
