//! How long practice takes.

#[derive(Clone, Copy)]
pub(crate) enum Level {
    Beginner,
    Intermediate,
    Advanced,
}

pub(crate) fn minutes(level: Level, repetitions: u64) -> u64 {
    repetitions.saturating_mul(match level {
        Level::Beginner => 5,
        Level::Intermediate => 10,
        Level::Advanced => 15,
    })
}
