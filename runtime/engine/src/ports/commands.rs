//! What a store reads and writes for commands.

use symbolon_core::staged::Change;
use symbolon_core::{Refusal, Uuid};
use symbolon_wire::Bytes;

use super::outbox::{RowLease, StagedRow};
use crate::manifest::Name;

/// Names one request of one command.
#[derive(Clone)]
pub struct CommandKey {
    /// Ids are unique only for one caller.
    pub caller: Name,
    /// The same in every request that the caller makes for this command.
    pub command_id: Uuid,
    /// New in each request. The broker may deliver one request several times.
    pub request_id: Uuid,
}

/// What to load.
pub struct Lookup<C> {
    /// Where the aggregate is kept.
    pub collection: C,
    /// Which aggregate.
    pub aggregate_id: String,
    /// The commands whose histories are wanted too. A plain read has none.
    pub commands: Vec<CommandKey>,
}

/// The version and the histories are read at one instant. The state is no older than they are.
pub struct Loaded<S> {
    /// 0 if the aggregate has never existed.
    pub version: u64,
    /// `None` if it has never been saved, or was removed.
    pub state: Option<S>,
    /// One for each of the lookup's commands, in order.
    pub histories: Vec<History>,
    /// Whether some replica holds the aggregate's lock, or waits for it.
    pub is_locked: bool,
    /// The database's epoch. An operator raises it after a restore from a backup, and events carry it.
    pub epoch: u64,
    /// The database's secret, which keeps the ids that handlers make from being guessed.
    pub secret: Uuid,
}

impl<S> Default for Loaded<S> {
    fn default() -> Self {
        Self { version: 0, state: None, histories: Vec::new(), is_locked: false, epoch: 0, secret: Uuid::nil() }
    }
}

/// What is stored under a command's id, and under its request's.
#[derive(Clone, Default)]
pub struct History {
    /// Any rejections, and at most one success.
    pub outcomes: Vec<Outcome>,
    /// Set if a request with this id has been given a reply.
    pub reply: Option<StoredReply>,
}

/// A command's stored answer.
#[derive(Clone)]
pub struct Outcome {
    /// Its place among the outcomes of its command id. Each takes the place after the last that was loaded.
    pub place: u32,
    /// A hash of what the command asked for.
    pub fingerprint: Vec<u8>,
    /// The payload as it arrived, if its fingerprint may have to be made again under a later contract.
    pub payload: Option<Bytes>,
    /// The aggregate's version after a success. `None` for a rejection.
    pub version: Option<u64>,
    /// The encoded response, or `RequestError`.
    pub answer: Bytes,
}

impl Outcome {
    /// The size of what can be large in it.
    pub fn stored_bytes(&self) -> usize {
        self.answer.len() + self.payload.as_ref().map_or(0, Bytes::len)
    }
}

/// Which outcome a request was given, and where. That is enough to make its reply again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredReply {
    /// The UUID at the end of the reply address.
    pub reply_queue: Uuid,
    /// The outcome's command id.
    pub command_id: Uuid,
    /// The outcome's fingerprint.
    pub fingerprint: Vec<u8>,
}

/// What a chain of commands writes to their one aggregate. All of it is committed, or none.
pub struct Commit<C, S> {
    /// Where the aggregate is kept.
    pub collection: C,
    /// Which aggregate.
    pub aggregate_id: String,
    /// The aggregate must still have this version.
    pub loaded_version: u64,
    /// Its version afterwards. If that is the same, the aggregate is left alone.
    pub version: u64,
    /// What becomes of its state.
    pub change: Change<S>,
    /// With none, the commit only checks the version.
    pub requests: Vec<AnsweredRequest>,
    /// What the handlers staged.
    pub rows: Vec<StagedRow>,
}

/// A request, and the outcome that it gets.
pub struct AnsweredRequest {
    /// Which request.
    pub key: CommandKey,
    /// Its kind's key.
    pub kind: Name,
    /// On whose behalf it came.
    pub actor_id: Option<String>,
    /// Shared by all messages that follow from one action.
    pub correlation_id: String,
    /// The UUID at the end of its reply address. `None` for a one-way command.
    pub reply_queue: Option<Uuid>,
    /// Its answer.
    pub outcome: Outcome,
    /// The outcome is stored already, for an earlier request.
    pub is_repeat: bool,
}

/// What became of a [`Commit`].
#[derive(Debug, PartialEq)]
pub enum CommitResult {
    /// All of it is durable, and the rows that are due have this lease.
    Committed(RowLease),
    /// Somebody else changed the aggregate, answered a command or held a lock first. Nothing was written.
    LostRace,
    /// The service's code for its own table refused the change, or a value cannot be stored. Nothing was written.
    Refused(Refusal),
}
