//! What the two configuration files say about one context.

use crate::{Kind, Owner};

/// What a context must register, what it may send, and who may call it.
#[derive(Clone, Copy, Debug)]
pub struct Manifest {
    /// The deployment's default name.
    pub system: &'static str,
    /// The context's name.
    pub context: &'static str,
    /// Whether it has a database.
    pub persisted: bool,
    /// Its own contracts. Every query and command among them needs a handler.
    pub owner: Option<&'static Owner>,
    /// Who may send its requests. It holds its own private commands.
    pub callers: &'static [Caller],
    /// The requests that it may send.
    pub sends: &'static [&'static Kind],
    /// The owners that accept an actor from it.
    pub vouches_to: &'static [&'static str],
    /// The events that it receives. Each needs at least one subscription.
    pub subscriptions: &'static [&'static Kind],
    /// The waits between the attempts at a command or an event.
    pub retry_seconds: &'static [u32],
}

/// One context's authority over an owner.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    /// The caller's name.
    pub context: &'static str,
    /// Whether it may vouch for an actor.
    pub allow_actor: bool,
    /// The requests that it may send.
    pub kinds: &'static [&'static Kind],
}

impl Manifest {
    /// The same context as a caller alone, for a tool or a test that handles nothing.
    #[must_use]
    pub const fn caller_only(self) -> Self {
        Self { persisted: false, owner: None, callers: &[], subscriptions: &[], ..self }
    }
}
