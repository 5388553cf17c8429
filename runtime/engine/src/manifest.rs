//! What one context offers, who may call it, and what it may send and receive.

use std::sync::Arc;

use symbolon_wire::{Role, Visibility};

/// The name of a context, a kind or a subscription. It is cheap to clone.
pub type Name = Arc<str>;

/// One query, command, event or view of an owner.
#[derive(Clone, Debug)]
pub struct Kind {
    /// The context that offers it.
    pub owner: Name,
    /// `<owner>.<role>.<name>`, which is its routing key and its AMQP `type`.
    pub key: Name,
    /// What it is for.
    pub role: Role,
    /// Who may be granted it.
    pub visibility: Visibility,
    /// Its field number in its envelope.
    pub number: u32,
    /// The field number of its response in the reply envelope, or 0 if it has none.
    pub reply_number: u32,
}

/// What one other context may ask of this one.
#[derive(Clone, Debug)]
pub struct Caller {
    /// The caller's name.
    pub context: Name,
    /// Whether it may say on whose behalf it calls.
    pub allow_actor: bool,
    /// The keys of the requests that it may send.
    pub keys: Vec<Name>,
}

/// One context, as the contracts and `broker.json` describe it.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    /// The context's name.
    pub context: Name,
    /// The kinds that it owns.
    pub offers: Vec<Kind>,
    /// Who may send its requests. It is a caller of its own private commands.
    pub callers: Vec<Caller>,
    /// All kinds of the owners that it sends to or receives from, whether or not they are granted.
    pub knows: Vec<Kind>,
    /// The keys of the requests that it may send.
    pub sends: Vec<Name>,
    /// The keys of the events that it receives.
    pub receives: Vec<Name>,
    /// The owners that accept an actor from it.
    pub vouches_to: Vec<Name>,
    /// The waits between the attempts at a command or an event.
    pub retry_seconds: Vec<u32>,
}

impl Manifest {
    pub(crate) fn offered(&self, key: &str) -> Option<&Kind> {
        self.offers.iter().find(|kind| *kind.key == *key)
    }

    pub(crate) fn known(&self, key: &str) -> Option<&Kind> {
        self.knows.iter().find(|kind| *kind.key == *key)
    }

    /// The requests that it may send.
    pub(crate) fn sendable(&self) -> impl Iterator<Item = &Kind> {
        self.knows.iter().filter(|kind| self.sends.contains(&kind.key))
    }
}
