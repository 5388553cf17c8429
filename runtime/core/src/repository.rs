//! The one aggregate that a command may change.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::contract::{StagedCommand, StagedMessage};
use crate::{BoxFuture, Command, Event, Fault, Realtime, Timestamp, Value};

/// The state that one command, or one projected event, changes as a whole.
pub trait Aggregate: Clone + Send + Sync + 'static {
    /// The type's durable name. It keys stored state and names the stream of its facts, so it must
    /// never change.
    const NAME: &'static str;

    /// The context that owns it. With this set, recording another owner's event does not compile.
    const OWNER: Option<&'static str> = None;
}

/// Whether `key`, such as `orders.event.placed`, is one of `owner`'s.
const fn is_key_of(key: &str, owner: &str) -> bool {
    let Some((start, rest)) = key.as_bytes().split_at_checked(owner.len()) else { return false };
    start.eq_ignore_ascii_case(owner.as_bytes()) && matches!(rest, [b'.', ..])
}

/// An aggregate that is stored as one JSON document.
pub trait Document: Aggregate + Serialize + DeserializeOwned {
    /// Raise it when the stored shape changes. A replica never overwrites a newer one.
    const SCHEMA: u32 = 1;

    /// Turns a document of schema `from` into one of schema `from + 1`. It runs on loading, once for
    /// each step, and the result is stored with the next save.
    fn upgrade(from: u32, document: Value) -> Result<Value, Fault> {
        drop(document);
        Err(Fault::permanent(format!("`{}` has no upgrade from schema {from}", Self::NAME)))
    }
}

/// An aggregate's state at a version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Versioned<A> {
    /// What was saved.
    pub state: A,
    /// It grows by one with each change.
    pub version: u64,
}

/// A query handler's way to an aggregate, wherever that is kept.
pub trait Reader<A>: Send + Sync {
    /// `None` if it never existed or was removed. It is a fault if a read model has the id in several streams.
    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Versioned<A>>, Fault>>;

    /// The same within one stream, such as `catalog.exercise` or just `exercise`. A fake of one stream need not
    /// implement it.
    fn get_in<'a>(&'a self, stream: &'a str, id: &'a str) -> BoxFuture<'a, Result<Option<Versioned<A>>, Fault>> {
        let _ = stream;
        self.get(id)
    }
}

/// A command's aggregate as it was loaded, and what the handler stages for it.
///
/// Nothing here touches a database. If the handler succeeds, all that it staged is committed
/// together, under the version that was loaded; if that race is lost, the handler runs again.
#[derive(Debug)]
pub struct Repository<A> {
    version: u64,
    state: Option<A>,
    written: bool,
    messages: Messages,
}

impl<A> Repository<A> {
    /// An aggregate at `version`. One that never existed has no state, and version 0.
    pub fn new(state: Option<A>, version: u64) -> Self {
        Self { version, state, written: false, messages: Messages::default() }
    }

    /// The state, with what this handler has saved. `None` if it is new or was removed.
    pub fn get(&self) -> Option<&A> {
        self.state.as_ref()
    }

    /// The version that was loaded.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The version that the aggregate will have if this handler saves, removes, records or notifies.
    pub fn next_version(&self) -> u64 {
        self.version.saturating_add(1)
    }

    /// Stages `state` as the aggregate's next state.
    pub fn save(&mut self, state: A) {
        self.state = Some(state);
        self.written = true;
    }

    /// Stages the aggregate's removal. Its version is kept, and goes on if it is saved again.
    pub fn remove(&mut self) {
        self.state = None;
        self.written = true;
    }

    /// Stages a fact, one of this owner's events. It is published once the change is committed.
    pub fn record<E: Event>(&mut self, fact: E)
    where
        A: Aggregate,
    {
        const {
            if let Some(owner) = A::OWNER {
                assert!(is_key_of(E::KEY, owner), "an aggregate can record only its own owner's events");
            }
        }
        self.messages.facts.push(StagedMessage::new(E::KEY, fact));
    }

    /// Stages a one-way command: a private one, or one that another owner has granted.
    pub fn send(&mut self, aggregate_id: impl Into<String>, command: impl Command) {
        self.messages.commands.push(StagedCommand::new(aggregate_id.into(), command, None));
    }

    /// Stages a one-way command that is sent when `due` comes. It cannot be taken back, so its
    /// handler checks whether it still matters.
    pub fn send_at(&mut self, due: Timestamp, aggregate_id: impl Into<String>, command: impl Command) {
        self.messages.commands.push(StagedCommand::new(aggregate_id.into(), command, Some(due)));
    }

    /// Stages an update for browsers.
    pub fn notify(&mut self, update: Realtime) {
        self.messages.updates.push(update);
    }

    /// All that was staged. The runtime calls it when the handler has returned.
    pub fn into_decision(self) -> Decision<A> {
        let change = match (self.written, self.state) {
            (false, _) => Change::Keep,
            (true, Some(state)) => Change::Save(state),
            (true, None) => Change::Remove,
        };
        Decision { change, messages: self.messages }
    }
}

/// All that a handler staged.
#[derive(Debug)]
pub struct Decision<A> {
    /// What becomes of the aggregate's state.
    pub change: Change<A>,
    /// What is published once that is committed.
    pub messages: Messages,
}

impl<A> Decision<A> {
    /// Facts and updates carry a revision, so they need a new one too.
    pub fn raises_version(&self) -> bool {
        !matches!(self.change, Change::Keep) || !self.messages.facts.is_empty() || !self.messages.updates.is_empty()
    }
}

/// What is to leave through the outbox.
#[derive(Debug, Default)]
pub struct Messages {
    /// The owner's events.
    pub facts: Vec<StagedMessage>,
    /// One-way commands.
    pub commands: Vec<StagedCommand>,
    /// Updates for browsers.
    pub updates: Vec<Realtime>,
}

/// What becomes of the aggregate's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change<A> {
    /// It stays as it is.
    Keep,
    /// This replaces it.
    Save(A),
    /// It is removed.
    Remove,
}

impl<A> Change<A> {
    /// The same change, with its state converted.
    pub fn try_map<B, E>(self, convert: impl FnOnce(A) -> Result<B, E>) -> Result<Change<B>, E> {
        Ok(match self {
            Self::Keep => Change::Keep,
            Self::Save(state) => Change::Save(convert(state)?),
            Self::Remove => Change::Remove,
        })
    }
}
