//! The time of day.

use std::time::Duration;

use symbolon_core::Timestamp;
use tokio::time::Instant;

/// Where the time of day comes from.
#[derive(Clone, Copy, Debug)]
pub enum Clock {
    /// The machine's clock.
    System,
    /// Follows tokio's clock, which a test can pause and advance, from a chosen time.
    Following(Instant, Timestamp),
}

impl Clock {
    /// The time of day.
    pub fn now(self) -> Timestamp {
        match self {
            Self::System => chrono::Utc::now(),
            Self::Following(instant, time) => after(time, instant.elapsed()),
        }
    }
}

/// `time` plus `wait`, or the last time that there is if that would overflow.
pub fn after(time: Timestamp, wait: Duration) -> Timestamp {
    let later = chrono::TimeDelta::from_std(wait).ok().and_then(|wait| time.checked_add_signed(wait));
    later.unwrap_or(Timestamp::MAX_UTC)
}

/// How long it is from `now` until `time`, or zero if that has passed.
pub fn until(time: Timestamp, now: Timestamp) -> Duration {
    (time - now).to_std().unwrap_or_default()
}

/// How long ago `time` is, or zero if it is yet to come.
pub(crate) fn since(time: Timestamp, now: Timestamp) -> Duration {
    until(now, time)
}
