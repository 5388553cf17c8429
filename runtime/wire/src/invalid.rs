//! Why a codec refused a message.

use std::fmt;

use symbolon_core::Refusal;

/// A broken rule and the path of the field that broke it. It holds no payload value, except that one
/// from reading JSON, which goes back to its sender alone, may quote it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid(Box<(String, Problem)>);

/// The rule that a message broke.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// A required field or oneof is not set.
    Missing,
    /// A 64-bit integer is beyond ±(2^53 − 1), where JavaScript would round it.
    UnsafeInteger,
    /// A timestamp is outside the years 1 to 9999, or its nanoseconds are out of range.
    InvalidTimestamp,
    /// A duration is beyond 10,000 years, or its nanoseconds are out of range or of the wrong sign.
    InvalidDuration,
    /// A `google.protobuf.Value` holds NaN or an infinity.
    NotFinite,
    /// Messages are nested more than 100 deep.
    TooDeep,
    /// The bytes are not what the contract describes.
    Malformed(String),
}

impl Invalid {
    /// A message that is wrong as a whole.
    #[cold]
    pub fn malformed(cause: impl ToString) -> Self {
        Problem::Malformed(cause.to_string()).into()
    }

    /// Such as `items[2].minutes`. A map's entry is `[*]`, since its key is payload.
    pub fn path(&self) -> &str {
        &self.0.0
    }

    /// The rule that was broken.
    pub fn problem(&self) -> &Problem {
        &self.0.1
    }

    /// The same problem, seen from one step further out.
    #[cold]
    #[must_use]
    pub fn within(mut self, step: &str) -> Self {
        let path = &mut self.0.0;
        let dot = if path.is_empty() || path.starts_with('[') { "" } else { "." };
        *path = format!("{step}{dot}{path}");
        self
    }
}

impl From<Problem> for Invalid {
    #[cold]
    fn from(problem: Problem) -> Self {
        Self(Box::new((String::new(), problem)))
    }
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        Self::invalid_argument(invalid.path(), invalid.problem().to_string())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "a value is required",
            Self::UnsafeInteger => "the integer is beyond ±(2^53 − 1)",
            Self::InvalidTimestamp => "the timestamp is not valid",
            Self::InvalidDuration => "the duration is not valid",
            Self::NotFinite => "the number is not finite",
            Self::TooDeep => "messages are nested more than 100 deep",
            Self::Malformed(cause) => cause,
        })
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path() {
            "" => self.problem().fmt(f),
            path => write!(f, "{path}: {}", self.problem()),
        }
    }
}

impl std::error::Error for Invalid {}
