//! When a copy is compared with its owner.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use symbolon_core::{Fault, Uuid};
use symbolon_engine::backoff::Backoff;
use symbolon_engine::clock::{after, until};
use symbolon_engine::telemetry::truncated;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::follower::Follower;
use super::observer::Epochs;
use super::progress::{Report, Run, Wanted};
use super::run::continue_run;

/// How long to wait after a whole repair has failed for good. Each try costs the owner a snapshot.
const WAIT_AFTER_FAILURE: Duration = Duration::from_secs(10 * 60);
/// How often to look whether somebody has emptied the copy.
const EMPTINESS_INTERVAL: Duration = Duration::from_secs(10);

struct Schedule {
    follower: Follower,
    epochs: watch::Receiver<Epochs>,
    /// The greatest of the owner's epochs that a run has been begun for.
    epoch_seen: u64,
    next_emptiness_check: Instant,
}

pub(super) fn start(follower: Follower, epochs: watch::Receiver<Epochs>) {
    follower.report_state();
    let engine = follower.replica.engine.clone();
    let mut schedule = Schedule { follower, epochs, epoch_seen: 0, next_emptiness_check: Instant::now() };
    engine.clone().spawn_work(async move {
        tokio::select! {
            biased;
            () = engine.until_draining() => {}
            () = schedule.keep_up() => {}
        }
        // Giving the lease back lets another replica go on at once.
        let _ = timeout(Duration::from_secs(1), schedule.follower.save(Duration::ZERO)).await;
    });
}

impl Schedule {
    async fn keep_up(&mut self) {
        let store = Arc::clone(&self.follower.replica.checkpoints);
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
        loop {
            let record_changed = store.until_changed();
            let step = AssertUnwindSafe(self.step()).catch_unwind().await;
            match step.unwrap_or_else(|_| Err(Fault::permanent("a conversion panicked"))) {
                Ok(wait) => {
                    backoff.reset();
                    tokio::select! {
                        biased;
                        () = sleep(wait) => {}
                        () = record_changed => {}
                        // A context without subscriptions has no observer, so this branch is then disabled.
                        Ok(()) = self.epochs.changed() => {}
                    }
                }
                Err(fault) => {
                    let error = truncated(&fault);
                    let wait = backoff.next_wait();
                    tracing::warn!(view = self.follower.copy.view.key, error, "a copy cannot be compared now");
                    self.follower.progress.error = Some(error);
                    let _ = self.follower.save(wait).await;
                    sleep(wait).await;
                }
            }
        }
    }

    /// Does what is due, and says how long it is until more may be.
    async fn step(&mut self) -> Result<Duration, Fault> {
        let now = self.follower.reload().await?;
        let progress = &self.follower.progress;
        if now < progress.held_until {
            return Ok(until(progress.held_until, now));
        }
        if progress.run.is_none() {
            let interval = self.follower.replica.limits.follow_interval;
            let retry_at = progress.failed_at.map(|last| after(last, WAIT_AFTER_FAILURE.min(interval)));
            let next_at = retry_at.or(progress.repaired_at.map(|last| after(last, interval))).unwrap_or(now);
            let Some(wanted) = self.what_is_due(next_at <= now).await? else { return Ok(until(next_at, now)) };
            let report = Report { wanted, ..Report::default() };
            self.follower.progress.run = Some(Run { id: Uuid::now_v7(), asked_at: now, report, ..Run::default() });
        }
        self.follower.holds_lease = true;
        if self.follower.renew_lease().await? {
            continue_run(&mut self.follower).await?;
        }
        Ok(Duration::ZERO)
    }

    async fn what_is_due(&mut self, is_scheduled: bool) -> Result<Option<Wanted>, Fault> {
        let progress = &self.follower.progress;
        let request = serde_json::from_str::<Wanted>(&self.follower.record.wanted).ok();
        let request = request.filter(|wanted| wanted.request != progress.served);
        let has_tried_first_load = progress.repaired_at.or(progress.failed_at).is_some();
        if request.is_some() && has_tried_first_load {
            return Ok(request);
        }

        let epoch = self.epochs.borrow().get(self.follower.copy.view.owner.name).copied().unwrap_or(0);
        let owner_was_restored = epoch > progress.epoch.max(self.epoch_seen);
        self.epoch_seen = epoch;

        let was_emptied = self.was_emptied().await?;
        if was_emptied {
            // An emptied copy says as little as a new one does, so its readers wait again.
            self.follower.progress.repaired_at = None;
            self.follower.report_state();
        }
        Ok((is_scheduled || owner_was_restored || was_emptied).then(Wanted::default))
    }

    async fn was_emptied(&mut self) -> Result<bool, Fault> {
        let follower = &self.follower;
        let progress = &follower.progress;
        if progress.items == 0 || progress.failed_at.is_some() || Instant::now() < self.next_emptiness_check {
            return Ok(false);
        }
        self.next_emptiness_check = Instant::now() + EMPTINESS_INTERVAL;
        for stream in follower.copy.view.streams() {
            let collection = follower.copy.collection.clone();
            if !follower.replica.checkpoints.is_empty(collection, follower.qualified(stream)).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
