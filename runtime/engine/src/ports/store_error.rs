//! The ways in which a database fails.

use std::fmt;

use symbolon_core::{BoxFuture, Fault, Refusal};

/// What every method of a store returns.
pub type StoreFuture<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

/// Why a statement failed. Its text holds no stored value.
#[derive(Clone, Debug)]
pub enum StoreError {
    /// The connection broke or gave no answer in time, so a commit may or may not have happened.
    Disconnected(String),
    /// The database is away, read-only, full, unmigrated or without grants. No message is to blame.
    Outage(String),
    /// The cause is unknown, so trying again may work.
    Transient(String),
    /// The database refuses this message's data.
    Permanent(String),
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Disconnected(cause) | Self::Outage(cause) | Self::Transient(cause) | Self::Permanent(cause)) = self;
        f.write_str(cause)
    }
}

impl std::error::Error for StoreError {}

/// The fault keeps the error as its cause, so an outage is recognised also where a handler passed it on.
impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        if matches!(error, StoreError::Permanent(_)) { Self::permanent(error) } else { Self::passing(error) }
    }
}

impl From<Fault> for StoreError {
    fn from(fault: Fault) -> Self {
        if fault.is_passing() { Self::Transient(fault.to_string()) } else { Self::Permanent(fault.to_string()) }
    }
}

/// What a command is told if its state holds the one character that PostgreSQL cannot store.
pub fn unstorable() -> Refusal {
    Refusal::invalid_argument("", "a string holds U+0000, which cannot be stored")
}
