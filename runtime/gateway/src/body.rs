//! Reading a body within limits of size and pace.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use tokio::time::{Instant, timeout_at};

use crate::Problem;

/// A body has this long, and a second more for each `BYTES_PER_SECOND` that it has brought.
const GRACE: Duration = Duration::from_secs(3);
const BYTES_PER_SECOND: f64 = 8192.0;
/// However much it has brought, it may not pause for longer than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(crate) async fn read(body: Body, limit: usize) -> Result<Vec<u8>, Problem> {
    let too_large = || {
        Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "TOO_LARGE",
            format!("the body is larger than the limit of {limit} bytes"),
        )
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    let began = Instant::now();
    loop {
        let deadline = (began + GRACE + Duration::from_secs_f64(bytes.len() as f64 / BYTES_PER_SECOND))
            .min(Instant::now() + LONGEST_PAUSE);
        match timeout_at(deadline, chunks.next()).await {
            Ok(None) => return Ok(bytes),
            Ok(Some(Ok(chunk))) if bytes.len() + chunk.len() <= limit => bytes.extend_from_slice(&chunk),
            Ok(Some(Ok(_))) => return Err(too_large()),
            Ok(Some(Err(_))) => return Err(Problem::invalid("", "the body is cut short")),
            Err(_) => return Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "TOO_SLOW", "the body came too slowly")),
        }
    }
}
