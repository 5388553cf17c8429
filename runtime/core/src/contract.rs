//! Traits that generated models implement.

use std::any::Any;
use std::fmt::Debug;

use crate::Timestamp;

/// A contract's enum.
pub trait Enumeration: Copy + Debug + Send + Sync + 'static {
    /// The value's name in the contract. A newer peer's value has none.
    fn name(self) -> Option<&'static str>;

    /// The value with this name or alias in the contract.
    fn from_name(name: &str) -> Option<Self>;
}

/// The rejection of a request that declares none. It has no values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoRejection {}

impl Enumeration for NoRejection {
    fn name(self) -> Option<&'static str> {
        match self {}
    }

    fn from_name(_: &str) -> Option<Self> {
        None
    }
}

/// A message that its contract declares to be a command.
pub trait Command: Send + 'static {
    /// `<owner>.command.<kind>`.
    const KEY: &'static str;
}

/// A message that its contract declares to be an event.
pub trait Event: Send + 'static {
    /// `<owner>.event.<kind>`.
    const KEY: &'static str;
}

/// A plain message on its way to the outbox. The runtime finds its codec by `key`.
#[derive(Debug)]
pub struct StagedMessage {
    /// Its kind's key.
    pub key: &'static str,
    /// A value of that kind's model.
    pub message: Box<dyn Any + Send>,
}

impl StagedMessage {
    /// `message` must be a value of the model of the kind that `key` names.
    pub fn new(key: &'static str, message: impl Any + Send) -> Self {
        Self { key, message: Box::new(message) }
    }
}

/// A one-way command on its way to the outbox.
#[derive(Debug)]
pub struct StagedCommand {
    /// What is sent.
    pub command: StagedMessage,
    /// The aggregate that it is for.
    pub aggregate_id: String,
    /// For a timer, when it is sent.
    pub due: Option<Timestamp>,
}

impl StagedCommand {
    pub(crate) fn new<C: Command>(aggregate_id: String, command: C, due: Option<Timestamp>) -> Self {
        Self { command: StagedMessage::new(C::KEY, command), aggregate_id, due }
    }
}
