//! Errors, as `application/problem+json`.

use axum::http::header::{CONNECTION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use symbolon_core::{CallError, Code, Enumeration, Refusal};

/// An error's answer. In a hand-written route, `?` makes one of a typed client's error.
#[derive(Debug, Serialize)]
pub struct Problem {
    title: &'static str,
    status: u16,
    code: &'static str,
    detail: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    field: String,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            title,
            status: status.as_u16(),
            code,
            detail: detail.into(),
            reason: String::new(),
            field: String::new(),
        }
    }

    pub(crate) fn invalid(field: &str, detail: impl Into<String>) -> Self {
        Refusal::invalid_argument(field, detail).into()
    }

    pub(crate) fn unauthenticated(detail: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "UNAUTHENTICATED", detail)
    }

    pub(crate) fn unavailable(detail: &str) -> Self {
        Refusal::new(Code::Unavailable, detail).into()
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let (status, detail) = match refusal.code {
            Code::InvalidArgument => (StatusCode::BAD_REQUEST, None),
            Code::NotFound => (StatusCode::NOT_FOUND, None),
            Code::PermissionDenied => (StatusCode::FORBIDDEN, None),
            Code::VersionConflict => (StatusCode::PRECONDITION_FAILED, None),
            Code::IdentityConflict => {
                (StatusCode::UNPROCESSABLE_ENTITY, Some("this Idempotency-Key was used for another request"))
            }
            Code::Rejected => (StatusCode::CONFLICT, Some("the request was rejected; `reason` says why")),
            Code::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, None),
            _ => (StatusCode::BAD_GATEWAY, None),
        };
        let detail = detail.map_or(refusal.message, str::to_owned);
        Self { reason: refusal.reason, field: refusal.field, ..Self::new(status, refusal.code.name(), detail) }
    }
}

/// A cause may name servers, so it goes to the log.
impl<R: Enumeration> From<CallError<R>> for Problem {
    fn from(error: CallError<R>) -> Self {
        match error {
            CallError::Refused(refusal) => refusal.into(),
            CallError::Rejected(reason) => {
                Self { reason: reason.name().unwrap_or_default().to_owned(), ..Refusal::new(Code::Rejected, "").into() }
            }
            CallError::NotSent(cause) => {
                tracing::warn!(cause, "a request was not sent");
                Self::unavailable("the request could not be sent, and nothing was done")
            }
            CallError::OutcomeUnknown(cause) => {
                tracing::warn!(cause, "a request's outcome is unknown");
                let detail = "the owner gave no result, so the outcome is unknown; send the request again with the same Idempotency-Key";
                Self::new(StatusCode::GATEWAY_TIMEOUT, "OUTCOME_UNKNOWN", detail)
            }
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response =
            (status, [(CONTENT_TYPE, "application/problem+json")], serde_json::to_vec(&self).unwrap_or_default())
                .into_response();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            StatusCode::REQUEST_TIMEOUT | StatusCode::PAYLOAD_TOO_LARGE => Some((CONNECTION, "close")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
