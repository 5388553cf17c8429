//! The caller's side of a request: its options, its result and the ways in which it fails.

use std::fmt;
use std::time::Duration;

use crate::{Actor, Enumeration, NoRejection, Refusal, Uuid};

/// How to send a request.
///
/// ```
/// use symbolon_core::{Actor, Call};
///
/// let query = Call::new().acting_as(Actor::new("teacher-7"));
/// let command = query.clone().to("plan-1").expecting(3);
/// assert_eq!(command.expected_version, Some(3));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Call {
    /// On whose behalf it is sent.
    pub actor: Option<Actor>,
    /// Empty for a call that starts a new action.
    pub correlation_id: String,
    /// How long to keep trying.
    pub timeout: Duration,
    /// Whether to try again, within the timeout, after an attempt that gave no answer.
    pub retries: bool,
}

impl Default for Call {
    fn default() -> Self {
        Self { actor: None, correlation_id: String::new(), timeout: Duration::from_secs(10), retries: true }
    }
}

impl Call {
    /// No actor, and ten seconds for an answer.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sends on behalf of `actor`, which needs `allow_actor` in `broker.json`.
    pub fn acting_as(self, actor: Actor) -> Self {
        Self { actor: Some(actor), ..self }
    }

    /// Continues the action that `correlation_id` names.
    pub fn correlated_with(self, correlation_id: impl Into<String>) -> Self {
        Self { correlation_id: correlation_id.into(), ..self }
    }

    /// Gives up after `timeout`, retries included.
    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Makes one attempt, so that a lost connection ends the call at once.
    pub fn once(self) -> Self {
        Self { retries: false, ..self }
    }

    /// Aims a command at an aggregate, under a new command id.
    pub fn to(self, aggregate_id: impl Into<String>) -> CommandCall {
        CommandCall {
            call: self,
            aggregate_id: aggregate_id.into(),
            // Ids in order of time keep the owner's indexes compact.
            command_id: Uuid::now_v7(),
            expected_version: None,
        }
    }
}

/// How to send a command. Sending a clone again is a retry, and changes nothing twice.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct CommandCall {
    /// What every request has.
    pub call: Call,
    /// The aggregate that the command may change: 1 to 255 bytes.
    pub aggregate_id: String,
    /// Names the intent.
    pub command_id: Uuid,
    /// The version that the aggregate must have.
    pub expected_version: Option<u64>,
}

impl CommandCall {
    /// Uses an id that the caller keeps, so that it can retry after a restart.
    pub fn with_id(self, command_id: Uuid) -> Self {
        Self { command_id, ..self }
    }

    /// Applies only at `version`; 0 means that the aggregate must not exist yet.
    pub fn expecting(self, version: u64) -> Self {
        Self { expected_version: Some(version), ..self }
    }
}

/// A command's success.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed<T> {
    /// What the handler answered.
    pub response: T,
    /// The aggregate's version after the command.
    pub version: u64,
}

/// Why a call gave no response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallError<R = NoRejection> {
    /// The owner refused for one of the request's declared business reasons.
    Rejected(R),
    /// The request was refused for a general reason, such as `NOT_FOUND`.
    Refused(Refusal),
    /// No attempt reached the owner's queue, so this call changed nothing.
    NotSent(String),
    /// The owner may have acted, or may yet. Send a command again under the same id to find out.
    OutcomeUnknown(String),
}

impl<R: Enumeration> fmt::Display for CallError<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(reason) => write!(f, "rejected: {}", reason.name().unwrap_or("?")),
            Self::Refused(refusal) => refusal.fmt(f),
            Self::NotSent(cause) => write!(f, "not sent: {cause}"),
            Self::OutcomeUnknown(cause) => write!(f, "outcome unknown: {cause}"),
        }
    }
}

impl<R: Enumeration> std::error::Error for CallError<R> {}
