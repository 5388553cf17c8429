//! A context's database, as delivery logic sees it.
#![expect(missing_docs)]

use std::any::{Any, TypeId};
use std::sync::Arc;
use std::time::Duration;

use symbolon_core::staged::Change;
use symbolon_core::{BoxFuture, Fault, Projection, Refusal, Uuid, Versioned};
use symbolon_wire::Bytes;

use super::Headers;
use super::checkpoints::{Copies, Snapshots};

/// How long a claim keeps other relays off a row. A new row is inserted already claimed.
pub const LEASE: Duration = Duration::from_secs(5);

/// The outbox key of an update for browsers. A routing key always has dots.
pub(crate) const REALTIME: &str = "realtime";

/// Where one type of aggregate, or one read model, is kept.
pub struct Home {
    pub name: &'static str,
    /// Tells two registrations of one name apart.
    pub keeper: TypeId,
    /// The context's own adaptor, in a form that only the persistence adaptor knows.
    pub table: Option<Arc<dyn Any + Send + Sync>>,
    pub reads_copies: ReadsCopies,
}

/// Where the context's own SQL may read a copy, and so must wait for that copy's first load.
#[derive(Clone, Copy, Default)]
pub struct ReadsCopies {
    pub in_load: bool,
    pub in_save: bool,
}

#[derive(Clone)]
pub enum State {
    Document {
        schema: u32,
        json: String,
    },
    /// The aggregate itself, for the context's own adaptor.
    Own(Arc<dyn Any + Send + Sync>),
}

#[derive(Clone, Copy)]
pub struct CommandKey {
    pub caller: &'static str,
    pub command_id: Uuid,
    pub request_id: Uuid,
}

pub struct Lookup {
    pub home: Arc<Home>,
    pub aggregate_id: String,
    /// `None` for a plain read.
    pub command: Option<CommandKey>,
}

/// The version, outcomes and receipt are of one instant. An own table's state is no older.
#[derive(Default)]
pub struct Loaded {
    /// The whole database's.
    pub epoch: u64,
    /// The whole database's too. It keeps the ids that handlers make from being guessed.
    pub secret: Uuid,
    pub version: u64,
    pub state: Option<State>,
    pub outcomes: Vec<Outcome>,
    pub receipt: Option<Receipt>,
}

/// A command's stored answer.
#[derive(Clone)]
pub struct Outcome {
    pub fingerprint: Vec<u8>,
    /// The payload as it arrived.
    pub request: Bytes,
    /// The aggregate's version after a success. `None` for a rejection.
    pub version: Option<u64>,
    /// The encoded response, or `RequestError`.
    pub answer: Bytes,
}

/// A reply's outbox row is also the proof that its request was answered.
pub struct Receipt {
    pub address: String,
    pub intent: Vec<u8>,
    pub reply: Bytes,
}

/// All of it is committed, or none.
pub struct Commit {
    pub home: Arc<Home>,
    pub aggregate_id: String,
    pub command: CommandKey,
    /// `None` where a stored outcome only gets one more reply.
    pub decision: Option<Decided>,
    pub rows: Vec<NewRow>,
}

pub struct Decided {
    /// The aggregate must still have this version.
    pub loaded: u64,
    /// `None` leaves the version alone.
    pub change: Option<Change<State>>,
    pub outcome: Outcome,
}

pub enum Committed {
    Yes,
    /// Somebody else changed the aggregate or answered the command first. Nothing was written.
    Lost,
    /// The context's own save said no, or a value cannot be stored. Nothing was written.
    Refused(Refusal),
}

/// Its id, time and bytes never change.
#[derive(Clone)]
pub struct Row {
    pub id: Uuid,
    /// For a reply, whose request `id` names. Otherwise empty.
    pub caller: String,
    pub routing_key: String,
    pub headers: Headers,
    pub body: Bytes,
    /// Raised by each claim. An update under an older one changes nothing.
    pub generation: u32,
}

#[derive(Clone)]
pub struct NewRow {
    pub row: Row,
    /// For a reply: how long it is worth sending, and what its request asked for.
    pub reply: Option<(Duration, Vec<u8>)>,
    /// For a timer: how long until it falls due.
    pub wait: Option<Duration>,
}

impl NewRow {
    /// The row, if it is to be sent from memory once it is committed.
    pub(crate) fn leased(&self) -> Option<Row> {
        let is_worth_sending = self.reply.as_ref().is_none_or(|(life, _)| !life.is_zero());
        (self.wait.is_none() && is_worth_sending).then(|| self.row.clone())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ReceiptKey {
    pub id: Uuid,
    pub subscription: &'static str,
}

impl ReceiptKey {
    /// An operator's leave to run a message that is older than the retention period.
    pub fn pardon(id: Uuid) -> Self {
        Self { id, subscription: "" }
    }

    /// That a checkpoint's marker has arrived.
    pub(crate) fn marker(id: Uuid) -> Self {
        Self { id, subscription: "(marker)" }
    }
}

/// What one subscription made of one event. All of it is committed with the receipt, or none.
pub struct Consumption {
    pub receipt: ReceiptKey,
    pub rows: Vec<NewRow>,
    pub projected: Option<Projected>,
}

pub struct Projected {
    pub home: Arc<Home>,
    /// `<owner>.<stream>`.
    pub stream: String,
    pub id: String,
    pub guard: Guard,
    pub change: Projection<State>,
}

/// A state's place in its aggregate's history. Only a greater one replaces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Guard {
    pub epoch: u64,
    pub revision: u64,
    pub index: u32,
}

pub enum Consumed {
    Yes,
    /// It has a receipt already. Nothing was written.
    Before,
    /// A lock was not to be had. Nothing was written.
    Lost,
}

pub struct Claimed {
    pub row: Row,
    /// An earlier attempt may have arrived.
    pub in_doubt: bool,
}

pub struct Settlement {
    pub id: Uuid,
    pub caller: String,
    pub generation: u32,
    /// `None` if it was published.
    pub failure: Option<Setback>,
}

pub struct Setback {
    pub error: String,
    pub wait: Duration,
    pub in_doubt: bool,
}

/// Timers count from when they fall due.
#[derive(Default)]
pub struct Backlog {
    pub rows: u64,
    pub oldest: Duration,
}

/// What a replica handles.
pub struct Handlers {
    /// Each subscription's name, and its event's key.
    pub subscriptions: Vec<(&'static str, &'static str)>,
    pub retention: Duration,
    /// A replica that starts also records which subscriptions it no longer has.
    pub is_starting: bool,
}

/// Its text holds no stored value.
#[derive(Clone, Debug)]
pub enum StoreError {
    /// The connection broke, so a commit may or may not have happened.
    Disconnected(String),
    /// The database is away, read-only, full, unmigrated or without grants. No message is to blame.
    Outage(String),
    /// The cause is unknown.
    Passing(String),
    /// The database refuses this message's data.
    Permanent(String),
}

impl std::fmt::Display for StoreError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Disconnected(cause) | Self::Outage(cause) | Self::Passing(cause) | Self::Permanent(cause)) = self;
        f.write_str(cause)
    }
}

impl std::error::Error for StoreError {}

/// The fault keeps the error as its cause, so an outage is recognised also where a handler passed it on.
impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        if matches!(error, StoreError::Permanent(_)) { Self::permanent(error) } else { Self::passing(error) }
    }
}

impl From<Fault> for StoreError {
    fn from(fault: Fault) -> Self {
        if fault.is_passing() { Self::Passing(fault.to_string()) } else { Self::Permanent(fault.to_string()) }
    }
}

/// What a command is told if its state holds the one character that PostgreSQL cannot store.
pub fn unstorable() -> Refusal {
    Refusal::invalid_argument("", "a string holds U+0000, which cannot be stored")
}

pub type Stored<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

/// All times are on the database's clock.
pub trait Store: Send + Sync {
    fn load(&self, lookup: Lookup) -> Stored<'_, Loaded>;

    fn commit(&self, commit: Commit) -> Stored<'_, Committed>;

    fn has_receipt(&self, key: ReceiptKey) -> Stored<'_, bool>;

    fn consume(&self, consumption: Arc<Consumption>) -> Stored<'_, Consumed>;

    /// A read model's states under one id: for each stream that has one, its name, and the state with its revision.
    fn read_copy(&self, home: Arc<Home>, id: String) -> Stored<'_, Vec<(String, Versioned<State>)>>;

    /// Commits a row that waits for its time. Adding it again changes nothing.
    fn add_timer(&self, timer: NewRow) -> Stored<'_, ()>;

    fn record_handlers(&self, handlers: Handlers) -> Stored<'_, ()>;

    fn snapshots(&self) -> &dyn Snapshots;

    fn copies(&self) -> &dyn Copies;

    /// Returns when a row may be due. A store that cannot tell returns after a while.
    fn until_due(&self) -> BoxFuture<'_, ()>;

    /// Leases rows that are due, and ends replies that have expired. `None` if nothing was due.
    fn claim(&self) -> Stored<'_, Option<Vec<Claimed>>>;

    fn settle(&self, settlement: Settlement) -> Stored<'_, ()>;

    fn backlog(&self) -> Stored<'_, Backlog>;

    /// Deletes one small batch of what is older than `retention` or has expired, and says how much.
    fn purge(&self, retention: Duration) -> Stored<'_, u64>;

    fn ping(&self) -> Stored<'_, ()>;

    fn close(&self) -> BoxFuture<'_, ()>;
}
