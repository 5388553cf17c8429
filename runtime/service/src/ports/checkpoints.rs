//! A context's database, as the two sides of a checkpoint see it.
#![expect(missing_docs)]

use std::sync::Arc;
use std::time::Duration;

use symbolon_core::{BoxFuture, Fault, Timestamp, Uuid};
use symbolon_wire::Bytes;

use super::store::{Guard, Home, Row, State, Stored};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CheckpointKey {
    pub consumer: &'static str,
    pub view: &'static str,
    pub id: Uuid,
}

/// Ids in order of their bytes: those after `after` and up to `last` that begin with `prefix` and,
/// unless `only` is empty, are among those.
#[derive(Clone, Default)]
pub struct Range {
    pub after: String,
    pub last: Option<String>,
    pub prefix: String,
    pub only: Vec<String>,
    pub limit: usize,
}

impl Range {
    pub fn contains(&self, id: &str) -> bool {
        id > self.after.as_str()
            && self.last.as_deref().is_none_or(|last| id <= last)
            && id.starts_with(&self.prefix)
            && (self.only.is_empty() || self.only.iter().any(|only| only == id))
    }
}

/// An aggregate's id, its version, and its state unless it has none.
pub type Scanned = (String, u64, Option<State>);

pub struct Page {
    pub manifest: Bytes,
    pub items: Bytes,
}

/// Steers a snapshot's reads, and turns them into pages.
pub trait Pager: Send {
    /// What to read next. `None` at the end.
    fn next(&self) -> Option<(Arc<Home>, Range)>;

    /// `is_last` says that the range holds no more than these.
    fn add(&mut self, aggregates: Vec<Scanned>, is_last: bool) -> Result<Vec<Page>, Fault>;

    fn summary(&self, epoch: u64) -> Bytes;
}

pub struct NewCheckpoint {
    pub key: CheckpointKey,
    pub life: Duration,
    /// How many of this consumer's checkpoints of the view may live. The oldest go.
    pub most_live: u32,
    pub marker: Option<Row>,
    pub pager: Box<dyn Pager>,
}

#[derive(Clone, Copy)]
pub enum Part {
    Summary,
    Manifest(u32),
    Items(u32),
}

/// The owner's side.
pub trait Snapshots: Send + Sync {
    /// Reads and stores it in one snapshot. Says `false` if another is being made for its consumer.
    fn make(&self, checkpoint: NewCheckpoint) -> Stored<'_, bool>;

    /// `None` if there is no such part, or it has expired.
    fn read(&self, key: CheckpointKey, part: Part) -> Stored<'_, Option<Bytes>>;

    fn release(&self, key: CheckpointKey) -> Stored<'_, ()>;
}

/// One id of a read model.
pub struct Held {
    pub id: String,
    pub guard: Guard,
    /// When an event last changed it.
    pub event_at: Option<Timestamp>,
    /// What is there, whatever its guard says.
    pub state: Option<State>,
    /// What its guard says.
    pub is_present: bool,
}

/// It applies only if the guard is still `seen`.
pub struct Mend {
    pub id: String,
    pub seen: Option<Guard>,
    pub guard: Guard,
    /// `None` leaves the state alone, and `Some(None)` removes it.
    pub state: Option<Option<State>>,
}

#[derive(Clone, Default)]
pub struct Follow {
    /// Raised by each write. 0 before the first.
    pub generation: u64,
    pub epoch: u64,
    /// JSON, or empty.
    pub progress: String,
    /// An operator's request in JSON, or empty.
    pub wanted: String,
}

/// The consumer's side.
pub trait Copies: Send + Sync {
    /// With the database's time.
    fn read_follow(&self, view: &'static str) -> Stored<'_, (Follow, Timestamp)>;

    /// Says whether the generation was still `follow`'s. It leaves `wanted` alone.
    fn write_follow(&self, view: &'static str, model: &'static str, follow: Follow) -> Stored<'_, bool>;

    /// Returns when another process may have changed a follow. A store that cannot tell returns after a while.
    fn until_changed(&self) -> BoxFuture<'_, ()>;

    /// The ids in `range` that have a guard.
    fn scan(&self, home: Arc<Home>, stream: String, range: Range) -> Stored<'_, Vec<Held>>;

    /// Of an own table's next ids after `after`, in its own order: those that have no guard, and the last.
    fn unguarded(&self, home: Arc<Home>, stream: String, after: String) -> Stored<'_, (Vec<String>, Option<String>)>;

    fn is_empty(&self, home: Arc<Home>, stream: String) -> Stored<'_, bool>;

    /// Does nothing, and says `false`, unless the view's follow is still at this generation.
    fn mend(&self, lease: (&'static str, u64), home: Arc<Home>, stream: String, mends: Vec<Mend>) -> Stored<'_, bool>;
}
