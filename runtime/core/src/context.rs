//! What a handler knows about the message that it is handling.

use crate::{Call, Ids, Refusal, Timestamp, Uuid};

/// The person or tool on whose behalf the gateway sent a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor {
    /// The authenticated subject.
    pub id: String,
    /// What the gateway verified about the subject.
    pub roles: Vec<String>,
}

impl Actor {
    /// An actor with no roles.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), roles: Vec::new() }
    }

    /// Adds a role.
    #[must_use]
    pub fn with_role(mut self, role: impl Into<String>) -> Self {
        self.roles.push(role.into());
        self
    }

    /// Whether the gateway vouched for `role`.
    pub fn has_role(&self, role: &str) -> bool {
        self.roles.iter().any(|held| held == role)
    }
}

/// Who asked, for whom, and when. The runtime has verified the caller and the actor.
#[derive(Clone, Debug, Default)]
pub struct QueryContext {
    /// The context that sent the request.
    pub caller: &'static str,
    /// On whose behalf it was sent. `None` carries no user's authority.
    pub actor: Option<Actor>,
    /// New for each attempt.
    pub request_id: Uuid,
    /// Ties together everything that one user action causes.
    pub correlation_id: String,
    /// When the caller stops waiting. A one-way command has none.
    pub deadline: Option<Timestamp>,
    /// When handling began. Tests control it, so prefer it to the system's clock.
    pub now: Timestamp,
}

impl QueryContext {
    /// The actor, or `PERMISSION_DENIED` for the caller.
    pub fn require_actor(&self) -> Result<&Actor, Refusal> {
        self.actor.as_ref().ok_or_else(|| Refusal::permission_denied("this request needs an actor"))
    }

    /// A fresh random id.
    pub fn new_id(&self) -> Uuid {
        Uuid::new_v4()
    }

    /// Options for a call made while handling this request: the same correlation id, and the time
    /// that is left. The actor is not passed on, since only the gateway may vouch for one.
    pub fn call(&self) -> Call {
        let call = Call::new().correlated_with(&self.correlation_id);
        match self.deadline.and_then(|deadline| (deadline - self.now).to_std().ok()) {
            Some(left) => call.within(left),
            None => call,
        }
    }
}

/// A [`QueryContext`], to which it dereferences, and what identifies the command.
#[derive(Clone, Debug, Default)]
pub struct CommandContext {
    /// What every request carries.
    pub request: QueryContext,
    /// Names the caller's intent, and stays the same on every retry.
    pub command_id: Uuid,
    /// The one aggregate that the command may change.
    pub aggregate_id: String,
    /// What [`new_id`](Self::new_id) draws from.
    pub ids: Ids,
}

impl CommandContext {
    /// An id that nobody can guess. When the same command is decided again at the same version, as after a restore
    /// from a backup, it gets the same ids in the same order.
    pub fn new_id(&self) -> Uuid {
        self.ids.draw()
    }

    /// Options for a read made while deciding. A command runs even after its caller has stopped
    /// waiting, so its deadline is not passed on.
    pub fn call(&self) -> Call {
        Call::new().correlated_with(&self.correlation_id)
    }
}

impl std::ops::Deref for CommandContext {
    type Target = QueryContext;

    fn deref(&self) -> &QueryContext {
        &self.request
    }
}

/// Where an event comes from, and its place in its aggregate's history.
#[derive(Clone, Debug, Default)]
pub struct EventContext {
    /// The same through every retry and replay.
    pub event_id: Uuid,
    /// The same whenever this subscription handles this event, and different for any other. An
    /// effect gives it to its recipient.
    pub idempotency_key: Uuid,
    /// When the owner committed the fact.
    pub occurred_at: Timestamp,
    /// The sequence that `revision` counts in; by default the aggregate's type name.
    pub stream: String,
    /// The aggregate that the fact is about.
    pub aggregate_id: String,
    /// The aggregate's version when the fact was committed.
    pub revision: u64,
    /// The fact's place among those of the same revision, from 0.
    pub index: u32,
    /// Ties together everything that one user action causes.
    pub correlation_id: String,
    /// When handling began. Tests control it, so prefer it to the system's clock.
    pub now: Timestamp,
}

impl EventContext {
    /// Options for a call made while handling this event.
    pub fn call(&self) -> Call {
        Call::new().correlated_with(&self.correlation_id)
    }
}
