//! The messages of `symbolon/v1/envelope.proto`, which documents their fields.
#![expect(missing_docs)]

use prost::Message;
use prost_types::Timestamp;
use symbolon_core::{Code, Refusal};

use crate::{Invalid, Problem};

#[derive(Clone, PartialEq, Message)]
pub struct QueryMetadata {
    #[prost(string, tag = "1")]
    pub request_id: String,
    #[prost(message, optional, tag = "2")]
    pub deadline: Option<Timestamp>,
    #[prost(string, optional, tag = "3")]
    pub actor_id: Option<String>,
    #[prost(string, tag = "4")]
    pub correlation_id: String,
    #[prost(string, repeated, tag = "5")]
    pub actor_roles: Vec<String>,
}

/// Its first five fields are [`QueryMetadata`]'s.
#[derive(Clone, PartialEq, Message)]
pub struct CommandMetadata {
    #[prost(string, tag = "1")]
    pub request_id: String,
    #[prost(message, optional, tag = "2")]
    pub deadline: Option<Timestamp>,
    #[prost(string, optional, tag = "3")]
    pub actor_id: Option<String>,
    #[prost(string, tag = "4")]
    pub correlation_id: String,
    #[prost(string, repeated, tag = "5")]
    pub actor_roles: Vec<String>,
    #[prost(string, tag = "6")]
    pub command_id: String,
    #[prost(string, tag = "7")]
    pub aggregate_id: String,
    #[prost(uint64, optional, tag = "8")]
    pub expected_version: Option<u64>,
    #[prost(int32, tag = "9")]
    pub visibility: i32,
    #[prost(message, optional, tag = "10")]
    pub issued_at: Option<Timestamp>,
    #[prost(string, tag = "11")]
    pub causation_id: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct ReplyMetadata {
    #[prost(string, tag = "1")]
    pub request_id: String,
    #[prost(uint64, optional, tag = "2")]
    pub version: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct EventMetadata {
    #[prost(string, tag = "1")]
    pub event_id: String,
    #[prost(message, optional, tag = "2")]
    pub occurred_at: Option<Timestamp>,
    #[prost(string, tag = "3")]
    pub stream: String,
    #[prost(string, tag = "4")]
    pub aggregate_id: String,
    #[prost(uint64, tag = "5")]
    pub revision: u64,
    #[prost(uint32, tag = "6")]
    pub index: u32,
    #[prost(string, tag = "7")]
    pub correlation_id: String,
    #[prost(string, tag = "8")]
    pub causation_id: String,
    #[prost(int32, tag = "9")]
    pub visibility: i32,
    #[prost(uint64, tag = "10")]
    pub epoch: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct RequestError {
    #[prost(int32, tag = "1")]
    pub code: i32,
    #[prost(string, tag = "2")]
    pub reason: String,
    #[prost(string, tag = "3")]
    pub message: String,
    #[prost(string, tag = "4")]
    pub field: String,
}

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

#[inline]
pub fn wire_time(time: symbolon_core::Timestamp) -> Timestamp {
    Timestamp { seconds: time.timestamp(), nanos: time.timestamp_subsec_nanos().cast_signed() }
}

/// A timestamp that must be present and valid.
pub fn required_time(time: Option<Timestamp>) -> Result<symbolon_core::Timestamp, Invalid> {
    crate::well_known::timestamp(time.ok_or(Problem::Missing)?)
}
