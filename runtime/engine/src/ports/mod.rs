//! What the engine asks of the outside world. Adaptors implement these, for real servers or in memory.

mod broker;
mod browsers;
mod commands;
mod outbox;
mod store;
mod store_error;

pub use broker::{Broker, BrokerError, Consumer, Delivery, Headers, Message, Published, Verdict};
pub use browsers::{Browsers, Updates};
pub use commands::{AnsweredRequest, CommandKey, Commit, CommitResult, History, Loaded, Lookup, Outcome, StoredReply};
pub use outbox::{
    Backlog, Claimed, FailedAttempt, LEASE, Outbox, PostponedRow, PublishAttempt, Row, RowLease, Source, StagedRow,
};
pub use store::{
    Collection, EventCommit, EventCommitResult, Position, Projected, ReceiptKey, Store, StreamState, SubscriptionList,
};
pub use store_error::{StoreError, StoreFuture, unstorable};
