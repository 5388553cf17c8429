//! The three ways in which a handler fails: an answer, a passing fault, a permanent fault.

use std::error::Error;
use std::fmt;

use crate::{CallError, Enumeration, NoRejection};

/// Why a query or command handler gave no response. `?` converts each variant's content.
#[derive(Debug)]
pub enum HandlerError<R = NoRejection> {
    /// An answer for the caller: one of the request's declared business reasons.
    Rejected(R),
    /// An answer for the caller: a general reason.
    Refused(Refusal),
    /// The handler could not decide. The caller never sees the details.
    Fault(Fault),
}

impl<R: Enumeration> From<R> for HandlerError<R> {
    fn from(reason: R) -> Self {
        Self::Rejected(reason)
    }
}

impl<R> From<Refusal> for HandlerError<R> {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl<R> From<Fault> for HandlerError<R> {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl<R, Theirs: Enumeration> From<CallError<Theirs>> for HandlerError<R> {
    fn from(error: CallError<Theirs>) -> Self {
        Self::Fault(error.into())
    }
}

/// The class of a [`Refusal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Code {
    /// The request breaks its contract or the handler's rules.
    InvalidArgument = 1,
    /// What the request names does not exist.
    NotFound,
    /// The caller or the actor may not do this.
    PermissionDenied,
    /// The aggregate does not have the expected version.
    VersionConflict,
    /// The command id or request id was used before for something else.
    IdentityConflict,
    /// A business reason that this build's contract does not have yet.
    Rejected,
    /// The owner could not answer a query now. Asking again is safe.
    Unavailable,
    /// A fault in the owner, detailed in its log only.
    Internal,
}

impl Code {
    /// The name on the wire, such as `NOT_FOUND`.
    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidArgument => "INVALID_ARGUMENT",
            Self::NotFound => "NOT_FOUND",
            Self::PermissionDenied => "PERMISSION_DENIED",
            Self::VersionConflict => "VERSION_CONFLICT",
            Self::IdentityConflict => "IDENTITY_CONFLICT",
            Self::Rejected => "REJECTED",
            Self::Unavailable => "UNAVAILABLE",
            Self::Internal => "INTERNAL",
        }
    }
}

/// An answer that says no. The caller reads all of it, so keep payload values out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// Its class.
    pub code: Code,
    /// With [`Code::Rejected`], the name of a value of the request's rejection enum.
    pub reason: String,
    /// For people.
    pub message: String,
    /// The path of the offending field, such as `items[2].minutes`, or empty.
    pub field: String,
}

impl Refusal {
    /// A refusal of any class. Handlers use the three constructors below.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, reason: String::new(), message: message.into(), field: String::new() }
    }

    /// `field` holds a value that the handler does not accept.
    pub fn invalid_argument(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), ..Self::new(Code::InvalidArgument, message) }
    }

    /// What the request names does not exist.
    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(Code::NotFound, message)
    }

    /// The actor may not do this.
    pub fn permission_denied(message: impl Into<String>) -> Self {
        Self::new(Code::PermissionDenied, message)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code.name())?;
        let details = [&self.reason, &self.field, &self.message];
        details.iter().filter(|text| !text.is_empty()).try_for_each(|text| write!(f, ": {text}"))
    }
}

impl Error for Refusal {}

/// A failure that is no answer. It is logged, so keep secrets and payload values out.
#[derive(Debug)]
pub struct Fault {
    passing: bool,
    cause: Box<dyn Error + Send + Sync>,
}

impl Fault {
    /// Trying again may work: a query is answered `UNAVAILABLE`, and anything else is retried.
    pub fn passing(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { passing: true, cause: cause.into() }
    }

    /// Trying again cannot work: a request is answered `INTERNAL`, and a command or an event is
    /// dead-lettered.
    pub fn permanent(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { passing: false, cause: cause.into() }
    }

    /// Whether trying again may work.
    pub fn is_passing(&self) -> bool {
        self.passing
    }

    /// What went wrong.
    pub fn cause(&self) -> &(dyn Error + Send + Sync + 'static) {
        &*self.cause
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl Error for Fault {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.source()
    }
}

/// Another owner's silence may pass. Its refusal will not, and is not an answer for our caller.
impl<R: Enumeration> From<CallError<R>> for Fault {
    fn from(error: CallError<R>) -> Self {
        let passing = match &error {
            CallError::NotSent(_) | CallError::OutcomeUnknown(_) => true,
            CallError::Refused(refusal) => refusal.code == Code::Unavailable,
            CallError::Rejected(_) => false,
        };
        Self { passing, cause: Box::new(error) }
    }
}
