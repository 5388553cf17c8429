//! What a handler is given, and what it gives back. Payloads are encoded Protobuf messages, without an envelope.
//!
//! A handler touches neither the database nor the broker. The engine commits what it returns.

use std::borrow::Cow;
use std::fmt;

use symbolon_core::staged::Change;
use symbolon_core::{BoxFuture, CommandContext, EventContext, Fault, Projection, QueryContext, Realtime, Timestamp};
use symbolon_wire::{Bytes, Failure};

use crate::ports::{Message, Position};

/// Answers one kind of query.
pub trait QueryHandler: Send + Sync {
    /// Gives the encoded response.
    fn answer<'a>(&'a self, cx: &'a QueryContext, query: Bytes) -> BoxFuture<'a, Result<Vec<u8>, Failure>>;
}

/// Decides one kind of command. `S` is the state of its aggregate.
pub trait CommandHandler<S>: Send + Sync {
    /// The command's one encoding under today's contract, whatever order its sender wrote the fields in. `None` if it
    /// breaks the contract.
    fn canonical(&self, command: Bytes) -> Option<Vec<u8>>;

    /// Called before the aggregate is loaded. A fault whose cause is [`NotYet`] makes the command wait.
    fn check_ready(&self) -> Result<(), Fault> {
        Ok(())
    }

    /// It may run several times for one command, and only one of its decisions is committed.
    fn decide<'a>(
        &'a self,
        cx: &'a CommandContext,
        state: Option<&'a S>,
        version: u64,
        command: Bytes,
    ) -> BoxFuture<'a, Result<Decision<S>, Failure>>;
}

/// Handles one kind of event for one subscription. `S` is the state of a projection's read model.
pub trait EventHandler<S>: Send + Sync {
    /// It may run several times for one event, and only one of its outputs is committed.
    fn handle<'a>(&'a self, cx: &'a EventContext, event: Bytes) -> BoxFuture<'a, Result<Output<S>, Fault>>;
}

/// What a command's handler decided.
pub struct Decision<S> {
    /// The encoded response.
    pub response: Vec<u8>,
    /// What becomes of the aggregate's state.
    pub change: Change<S>,
    /// What is published once the change is committed.
    pub staged: Staged,
}

impl<S> Decision<S> {
    /// Events and updates carry the aggregate's version, so they need a new one even if the state stays.
    pub(crate) fn raises_version(&self) -> bool {
        !matches!(self.change, Change::Keep) || !self.staged.events.is_empty() || !self.staged.updates.is_empty()
    }
}

/// What a subscription's handler made of an event.
pub enum Output<S> {
    /// Messages to publish, or none.
    Staged(Staged),
    /// A change to the subscription's read model.
    Projection(Projection<S>),
}

/// Messages that go into the outbox with a commit.
#[derive(Default)]
pub struct Staged {
    /// The context's own events.
    pub events: Vec<EncodedEvent>,
    /// Commands that nobody waits for.
    pub commands: Vec<EncodedCommand>,
    /// Updates for browsers.
    pub updates: Vec<Realtime>,
}

/// The fault of a handler that stages a message which its context may not send.
pub fn not_allowed(context: &str, key: &str) -> Fault {
    Fault::permanent(format!("`{key}` is neither an event of `{context}` nor granted to it in broker.json"))
}

/// An event to publish.
pub struct EncodedEvent {
    /// Its kind's key.
    pub key: Cow<'static, str>,
    /// The encoded event.
    pub payload: Vec<u8>,
}

/// A one-way command to send.
pub struct EncodedCommand {
    /// Its kind's key.
    pub key: Cow<'static, str>,
    /// The encoded command.
    pub payload: Vec<u8>,
    /// The aggregate that it is for.
    pub aggregate_id: String,
    /// For a timer, when it is sent.
    pub due: Option<Timestamp>,
}

/// The cause of a transient fault that is not the message's: something that its handler needs is not there yet. The
/// message is postponed, and uses no attempt.
#[derive(Debug)]
pub struct NotYet(pub String);

impl fmt::Display for NotYet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for NotYet {}

/// Watches the event queues, for a feature that is built on the engine.
pub trait Observer: Send + Sync {
    /// Called for each valid event, before any subscription handles it.
    fn on_event(&self, owner: &str, position: Position);

    /// Offered each message that `owner` really sent. Returning a future claims the message: no subscription sees it,
    /// and it is acknowledged when that future ends.
    fn intercept<'a>(&'a self, owner: &str, message: &'a Message) -> Option<BoxFuture<'a, ()>>;
}
