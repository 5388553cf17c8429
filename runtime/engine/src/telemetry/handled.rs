//! What became of a delivery.

use symbolon_core::Code;

/// In rising order of how much an operator would want to know. An event that has several subscriptions is counted as
/// the greatest of theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Handled {
    /// It had taken effect before.
    Duplicate,
    Ok,
    /// Its caller was told no.
    Refused(Code),
    /// It comes again later, and has used no attempt.
    Postponed,
    /// It comes again later, and has used an attempt.
    Retried,
    /// A query whose caller had stopped waiting.
    Expired,
    /// A query whose reply could not be delivered.
    Undeliverable,
    DeadLettered,
}

impl Handled {
    /// The value of the metrics' `outcome` label.
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Duplicate => "duplicate",
            Self::Ok => "OK",
            Self::Refused(code) => code.name(),
            Self::Postponed => "delayed",
            Self::Retried => "retried",
            Self::Expired => "expired",
            Self::Undeliverable => "undeliverable",
            Self::DeadLettered => "dead",
        }
    }
}
