//! What goes wrong in a system under test, drawn from a seed.

use std::sync::Mutex;
use std::time::Duration;

use symbolon_engine::locked;

/// The longest that a reordered message is held back.
const LONGEST_HOLD_MILLISECONDS: u64 = 2000;

/// How often deliveries go wrong. Each chance is from 0 to 1, and the same seed gives the same run.
///
/// ```
/// # use symbolon_testkit::Disturbance;
/// let only_repeats = Disturbance { reorder: 0.0, fail: 0.0, ..Disturbance::seeded(7) };
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Disturbance {
    /// What the choices are drawn from.
    pub seed: u64,
    /// That a message arrives twice.
    pub duplicate: f64,
    /// That a message is held back for up to two seconds, so that others overtake it.
    pub reorder: f64,
    /// That a publication, a commit or an acknowledgement fails, or succeeds and is not heard of.
    pub fail: f64,
    /// That an event is confirmed and never arrives. Only a checkpoint mends that.
    pub lose: f64,
}

impl Disturbance {
    /// A fifth of the messages are duplicated, a third reordered, and a tenth of the steps fail.
    /// Nothing is lost.
    pub fn seeded(seed: u64) -> Self {
        Self { seed, duplicate: 0.2, reorder: 0.33, fail: 0.1, lose: 0.0 }
    }
}

pub(crate) struct Dice(Mutex<(Disturbance, fastrand::Rng)>);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Step {
    Succeeds,
    Fails,
    /// It happens, and its answer is lost.
    GoesUnheard,
}

impl Default for Dice {
    fn default() -> Self {
        Self(Mutex::new((Disturbance::default(), fastrand::Rng::with_seed(0))))
    }
}

impl Dice {
    pub(crate) fn load(&self, disturbance: Disturbance) {
        *locked(&self.0) = (disturbance, fastrand::Rng::with_seed(disturbance.seed));
        // The runtime's own jitter, which runs on this thread.
        fastrand::seed(disturbance.seed);
    }

    pub(crate) fn step(&self) -> Step {
        let (chances, random) = &mut *locked(&self.0);
        match random.f64() {
            roll if roll < chances.fail / 2.0 => Step::Fails,
            roll if roll < chances.fail => Step::GoesUnheard,
            _ => Step::Succeeds,
        }
    }

    /// For each time that one message arrives, how long it is held back.
    pub(crate) fn arrivals(&self, can_be_lost: bool) -> Vec<Duration> {
        let (chances, random) = &mut *locked(&self.0);
        let times = if can_be_lost && random.f64() < chances.lose {
            0
        } else {
            1 + usize::from(random.f64() < chances.duplicate)
        };
        let hold = |_| if random.f64() < chances.reorder { random.u64(1..=LONGEST_HOLD_MILLISECONDS) } else { 0 };
        (0..times).map(hold).map(Duration::from_millis).collect()
    }
}
