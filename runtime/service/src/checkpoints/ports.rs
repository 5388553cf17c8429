//! A context's database, as the two sides of a checkpoint see it.

use std::time::Duration;

use symbolon_core::staged::Change;
use symbolon_core::{BoxFuture, Fault, Timestamp, Uuid};
use symbolon_engine::Name;
use symbolon_engine::ports::{Position, Row, StoreFuture};
use symbolon_wire::Bytes;

use crate::storage::{Collection, State};

/// A database that can be on either side of a checkpoint.
pub trait CheckpointStore: Snapshots + Copies {}

impl<T: Snapshots + Copies> CheckpointStore for T {}

/// Names a checkpoint. The reader is a part of the name, so nobody finds another's.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CheckpointKey {
    /// The context that asked for it.
    pub reader: Name,
    /// The view's name.
    pub view: &'static str,
    /// The reader chose it.
    pub id: Uuid,
}

/// Some ids, in order of their bytes.
#[derive(Clone, Default)]
pub struct Range {
    /// They come after this one.
    pub after: String,
    /// They end with this one, if it is set.
    pub last: Option<String>,
    /// They begin with this.
    pub prefix: String,
    /// They are among these, unless it is empty.
    pub only: Vec<String>,
    /// How many to read at most.
    pub limit: usize,
}

impl Range {
    /// Whether `id` meets every condition but the limit.
    pub fn contains(&self, id: &str) -> bool {
        id > self.after.as_str()
            && self.last.as_deref().is_none_or(|last| id <= last)
            && id.starts_with(&self.prefix)
            && (self.only.is_empty() || self.only.iter().any(|only| only == id))
    }
}

/// One aggregate in a snapshot.
pub struct ScannedAggregate {
    /// Its id.
    pub id: String,
    /// Its version.
    pub version: u64,
    /// `None` if it was removed, or never saved.
    pub state: Option<State>,
}

/// One page of a checkpoint, as two encoded responses.
pub struct Page {
    /// Its ids, revisions and hashes.
    pub manifest: Bytes,
    /// Its items, in the same order.
    pub items: Bytes,
}

/// Steers a snapshot's reads, and turns them into pages.
pub trait Pager: Send {
    /// What to read next. `None` at the end.
    fn next(&self) -> Option<(Collection, Range)>;

    /// `is_last` says that the range holds no more than these.
    fn add(&mut self, aggregates: Vec<ScannedAggregate>, is_last: bool) -> Result<Vec<Page>, Fault>;

    /// The encoded response that describes the whole checkpoint.
    fn summary(&self, epoch: u64) -> Bytes;
}

/// A checkpoint that is yet to be made.
pub struct NewCheckpoint {
    /// Its name.
    pub key: CheckpointKey,
    /// How long it is kept unless its reader releases it.
    pub lifetime: Duration,
    /// How many checkpoints of the view this reader may have. The oldest are deleted.
    pub max_kept: u32,
    /// It is added to the outbox with the checkpoint.
    pub marker: Option<Row>,
    /// What makes its pages.
    pub pager: Box<dyn Pager>,
}

/// One encoded response of a checkpoint.
#[derive(Clone, Copy)]
pub enum Part {
    /// What [`Pager::summary`] gave.
    Summary,
    /// [`Page::manifest`], by the page's number.
    Manifest(u32),
    /// [`Page::items`], by the page's number.
    Items(u32),
}

/// The owner's side.
pub trait Snapshots: Send + Sync {
    /// Reads and stores it in one snapshot. Gives `false` if another is being made for its reader.
    fn make(&self, checkpoint: NewCheckpoint) -> StoreFuture<'_, bool>;

    /// `None` if there is no such part, or it has expired.
    fn read(&self, key: CheckpointKey, part: Part) -> StoreFuture<'_, Option<Bytes>>;

    /// Deletes it.
    fn release(&self, key: CheckpointKey) -> StoreFuture<'_, ()>;
}

/// What a read model holds for one id of one stream.
pub struct StoredItem {
    /// The aggregate's id.
    pub id: String,
    /// Of the event or the repair that last changed it.
    pub position: Position,
    /// When an event last changed it. `None` after a repair.
    pub event_at: Option<Timestamp>,
    /// What is really there.
    pub state: Option<State>,
    /// Whether the last change left a state. It disagrees with `state` if somebody has edited the table.
    pub is_present: bool,
}

/// A correction of one item.
pub struct Repair {
    /// The aggregate's id.
    pub id: String,
    /// The repair applies only if the item still has this position, or still has none.
    pub seen: Option<Position>,
    /// Its new position.
    pub position: Position,
    /// What becomes of its state.
    pub change: Change<State>,
}

/// Some of the ids that are in an own table, though no event or repair has put them there.
#[derive(Default)]
pub struct Untracked {
    /// Those that were found.
    pub ids: Vec<String>,
    /// Where to go on looking. `None` at the end of the table.
    pub next_after: Option<String>,
}

/// What the replicas of a reader share about one view.
#[derive(Clone, Default)]
pub struct FollowRecord {
    /// Raised by each write. 0 before the first.
    pub generation: u64,
    /// Of the last checkpoint that the whole copy was repaired from. Events of an earlier epoch change nothing.
    pub epoch: u64,
    /// A `Progress` in JSON, or empty.
    pub progress: String,
    /// An operator's request, as a `Wanted` in JSON, or empty.
    pub wanted: String,
}

/// A replica's right to repair a copy. It ends when another replica writes the view's [`FollowRecord`].
#[derive(Clone, Copy)]
pub struct Lease {
    /// The view's key.
    pub view: &'static str,
    /// The record's generation after this replica last wrote it.
    pub generation: u64,
}

/// The reader's side. A `view` is a view's key, and a `stream` is `<owner>.<stream>`.
pub trait Copies: Send + Sync {
    /// Gives the record, and the database's time.
    fn read_follow(&self, view: &'static str) -> StoreFuture<'_, (FollowRecord, Timestamp)>;

    /// Writes nothing, and gives `false`, unless the generation is still `record`'s. It leaves `wanted` alone.
    fn write_follow(&self, view: &'static str, model: &'static str, record: FollowRecord) -> StoreFuture<'_, bool>;

    /// Returns when another process may have changed a record. A store that cannot tell returns after a while.
    fn until_changed(&self) -> BoxFuture<'_, ()>;

    /// The items in `range` that have a position.
    fn scan(&self, collection: Collection, stream: String, range: Range) -> StoreFuture<'_, Vec<StoredItem>>;

    /// Looks at an own table's next ids after `after`, in the table's own order.
    fn untracked(&self, collection: Collection, stream: String, after: String) -> StoreFuture<'_, Untracked>;

    /// Whether the read model has no state in this stream.
    fn is_empty(&self, collection: Collection, stream: String) -> StoreFuture<'_, bool>;

    /// Does nothing, and gives `false`, if the lease has ended.
    fn repair(
        &self,
        lease: Lease,
        collection: Collection,
        stream: String,
        repairs: Vec<Repair>,
    ) -> StoreFuture<'_, bool>;
}
