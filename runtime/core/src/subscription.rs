//! What a subscription turns an event into. A handler's `Output` is one of these five.

use crate::contract::StagedCommand;
use crate::{Command, Event, Timestamp, Value};

/// One of the five sorts of subscription.
pub trait Sort: Send + 'static + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

impl<T: Send + 'static + sealed::Sealed> Sort for T {}
impl sealed::Sealed for Reaction {}
impl<E: Event> sealed::Sealed for Publication<E> {}
impl sealed::Sealed for Realtime {}
impl<T> sealed::Sealed for Projection<T> {}
impl sealed::Sealed for Effect {}

/// Any number of one-way commands.
#[derive(Debug, Default)]
#[must_use]
pub struct Reaction {
    #[doc(hidden)]
    pub commands: Vec<StagedCommand>,
}

impl Reaction {
    /// No commands yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a command: a private one, or one that another owner has granted.
    pub fn send(mut self, aggregate_id: impl Into<String>, command: impl Command) -> Self {
        self.commands.push(StagedCommand::new(aggregate_id.into(), command, None));
        self
    }

    /// Adds a command that is sent when `due` comes.
    pub fn send_at(mut self, due: Timestamp, aggregate_id: impl Into<String>, command: impl Command) -> Self {
        self.commands.push(StagedCommand::new(aggregate_id.into(), command, Some(due)));
        self
    }
}

/// A public event that keeps the fact's time and revision, or none.
#[derive(Debug)]
pub struct Publication<E>(pub Option<E>);

/// An update for the browsers that listen on a channel.
#[derive(Debug)]
pub struct Realtime {
    /// ASCII, at most 255 characters.
    pub channel: String,
    /// What the browsers receive.
    pub data: Value,
}

/// A change to the context's own read model.
#[derive(Debug)]
pub enum Projection<T> {
    /// The aggregate's whole state, unless a newer one is stored.
    Replace(T),
    /// The aggregate's removal, unless a newer state is stored.
    Remove,
    /// An increment, applied once and in any order.
    Add(T),
}

/// A call to the outside has been made, and these commands follow it. The handler runs at least
/// once for each event, so the recipient must deduplicate.
#[derive(Debug, Default)]
pub struct Effect(pub Reaction);
