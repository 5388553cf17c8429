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
    /// How much of each of its views each caller may read.
    pub scopes: &'static [Scope],
    /// The requests that it may send, and the views that it may read.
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

/// One context's part of one view.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    /// The reader's name.
    pub context: &'static str,
    /// Which view.
    pub view: &'static Kind,
    /// What its ids begin with.
    pub id_prefix: &'static str,
    /// Whether it has a queue for the owner's events, and so for markers.
    pub has_marker: bool,
}

impl Manifest {
    /// The same context as a caller alone, for a tool or a test that handles nothing.
    #[must_use]
    pub const fn caller_only(self) -> Self {
        Self { persisted: false, owner: None, callers: &[], scopes: &[], subscriptions: &[], ..self }
    }
}
