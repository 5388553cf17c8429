//! What every envelope carries beside its payload, and its conversions to plain values.

use prost_types::Timestamp;
use symbolon_core::{Code, Refusal};

pub use crate::protocol::{CommandMetadata, EventMetadata, QueryMetadata, ReplyMetadata, RequestError};
use crate::{Invalid, Problem};

impl From<Refusal> for RequestError {
    fn from(refusal: Refusal) -> Self {
        let Refusal { code, reason, message, field, .. } = refusal;
        Self { code: code as i32, reason, message, field }
    }
}

impl From<RequestError> for Refusal {
    fn from(error: RequestError) -> Self {
        use Code::*;
        let known =
            [InvalidArgument, NotFound, PermissionDenied, VersionConflict, IdentityConflict, Rejected, Unavailable];
        // A newer peer's code promises nothing about the outcome, and neither does `INTERNAL`.
        let code = known.into_iter().find(|code| *code as i32 == error.code).unwrap_or(Internal);
        let mut refusal = Self::new(code, error.message);
        refusal.reason = error.reason;
        refusal.field = error.field;
        refusal
    }
}

/// A time in its wire form.
#[inline]
pub fn wire_time(time: symbolon_core::Timestamp) -> Timestamp {
    Timestamp { seconds: time.timestamp(), nanos: time.timestamp_subsec_nanos().cast_signed() }
}

/// A timestamp that must be present and valid.
pub fn required_time(time: Option<Timestamp>) -> Result<symbolon_core::Timestamp, Invalid> {
    crate::well_known::timestamp(time.ok_or(Problem::Missing)?)
}
