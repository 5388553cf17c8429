//! When a copy is compared with its owner, and by which replica.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use symbolon_core::{Fault, Timestamp, Uuid};
use symbolon_wire::Transport;
use tokio::time::{Instant, sleep};

use super::Copy;
use super::progress::{Progress, Report, Run, Wanted};
use crate::backoff::Backoff;
use crate::clock::{after, until};
use crate::dispatch::cut_short;
use crate::node::Node;
use crate::ports::checkpoints::{Follow, Mend};
use crate::ports::store::Store;
use crate::relay::Relay;

/// A run that has stored no progress for this long is taken over, and can then mend nothing more.
const LEASE: Duration = Duration::from_secs(15);
/// Each try costs the owner a snapshot.
const AFTER_FAILURE: Duration = Duration::from_secs(10 * 60);
const EMPTINESS_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Follower {
    pub(super) node: Arc<Node>,
    pub(super) store: Arc<dyn Store>,
    pub(super) transport: Arc<dyn Transport>,
    pub(super) copy: Copy,
    pub(super) progress: Progress,
    pub(super) follow: Follow,
    /// The database's time, and when it was read.
    clock: (Timestamp, Instant),
    /// The greatest of the owner's epochs that a run has been begun for.
    epoch_heeded: u64,
    next_look: Instant,
    holds_run: bool,
}

impl Copy {
    pub(crate) fn follow(self, node: &Arc<Node>, relay: &Relay, transport: Arc<dyn Transport>) {
        let follower = Follower {
            node: Arc::clone(node),
            store: Arc::clone(&relay.store),
            transport,
            copy: self,
            progress: Progress::default(),
            follow: Follow::default(),
            clock: (Timestamp::default(), Instant::now()),
            epoch_heeded: 0,
            holds_run: false,
            next_look: Instant::now(),
        };
        follower.publish_state();
        node.spawn_work(follower.keep_up());
    }
}

impl Follower {
    async fn keep_up(mut self) {
        let (node, store, mut backoff) = (
            Arc::clone(&self.node),
            Arc::clone(&self.store),
            Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
        );
        let mut epochs = node.epochs.subscribe();
        let following = async {
            loop {
                let changed = store.copies().until_changed();
                let step = AssertUnwindSafe(self.step()).catch_unwind().await;
                match step.unwrap_or_else(|_| Err(Fault::permanent("a conversion panicked"))) {
                    Ok(wait) => {
                        backoff.reset();
                        tokio::select! { biased; () = sleep(wait) => {}, () = changed => {}, _ = epochs.changed() => {} }
                    }
                    Err(fault) => {
                        let (error, wait) = (cut_short(&fault), backoff.next());
                        tracing::warn!(view = self.copy.view.key, error, "a copy cannot be compared now");
                        self.progress.error = Some(error);
                        let _ = self.save(wait).await;
                        sleep(wait).await;
                    }
                }
            }
        };
        node.draining.run_until_cancelled(following).await;
        if self.holds_run {
            let _ = tokio::time::timeout(Duration::from_secs(1), self.save(Duration::ZERO)).await;
        }
    }

    pub(super) fn now(&self) -> Timestamp {
        after(self.clock.0, self.clock.1.elapsed())
    }

    /// Does what is due, and says how long it is until more may be.
    async fn step(&mut self) -> Result<Duration, Fault> {
        let now;
        self.holds_run = false;
        (self.follow, now) = self.store.copies().read_follow(self.copy.view.key).await?;
        (self.progress, self.clock) =
            (serde_json::from_str(&self.follow.progress).unwrap_or_default(), (now, Instant::now()));
        self.publish_state();
        if now < self.progress.held_until {
            return Ok(until(self.progress.held_until, now));
        }
        if self.progress.run.is_none() {
            let interval = self.node.limits.follow_interval;
            let retry = self.progress.failed_at.map(|last| after(last, AFTER_FAILURE.min(interval)));
            let next = retry.or(self.progress.repaired_at.map(|last| after(last, interval))).unwrap_or(now);
            let Some(wanted) = self.due(next <= now).await? else { return Ok(until(next, now)) };
            self.progress.run = Some(Run {
                id: Uuid::now_v7(),
                asked_at: now,
                report: Report { wanted, ..Report::default() },
                ..Run::default()
            });
        }
        self.holds_run = true;
        if self.keep_holding().await? {
            self.run().await?;
        }
        Ok(Duration::ZERO)
    }

    fn publish_state(&self) {
        let view = self.copy.view;
        self.node.metrics.converged(view, self.progress.converged_at.map_or(0, |time| time.timestamp()));
        let is_loaded = self.progress.repaired_at.is_some();
        self.node.first_loads.set_loaded(view.key, &self.copy.home, is_loaded);
    }

    async fn due(&mut self, is_scheduled: bool) -> Result<Option<Wanted>, Fault> {
        let asked = serde_json::from_str::<Wanted>(&self.follow.wanted)
            .ok()
            .filter(|wanted| wanted.request != self.progress.served);
        if asked.is_some() && self.progress.repaired_at.or(self.progress.failed_at).is_some() {
            return Ok(asked);
        }
        let epoch = self.node.epochs.borrow().get(self.copy.view.owner.name).copied().unwrap_or(0);
        let is_restored = epoch > self.progress.epoch.max(std::mem::replace(&mut self.epoch_heeded, epoch));
        let was_emptied = self.was_emptied().await?;
        if was_emptied {
            // An emptied copy says as little as a new one does, so its readers wait again.
            self.progress.repaired_at = None;
            self.publish_state();
        }
        Ok((is_scheduled || is_restored || was_emptied).then(Wanted::default))
    }

    async fn was_emptied(&mut self) -> Result<bool, Fault> {
        if self.progress.items == 0 || self.progress.failed_at.is_some() || Instant::now() < self.next_look {
            return Ok(false);
        }
        self.next_look = Instant::now() + EMPTINESS_INTERVAL;
        for stream in self.copy.view.streams {
            if !self.store.copies().is_empty(Arc::clone(&self.copy.home), self.qualified(stream)).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) async fn mend(&self, stream: &str, mends: Vec<Mend>) -> Result<(), Fault> {
        let lease = (self.copy.view.key, self.follow.generation);
        match self.store.copies().mend(lease, Arc::clone(&self.copy.home), stream.to_owned(), mends).await? {
            true => Ok(()),
            false => Err(Fault::passing("another replica has taken the run over")),
        }
    }

    pub(super) fn qualified(&self, stream: &str) -> String {
        format!("{}.{stream}", self.copy.view.owner.name)
    }

    /// Stores the progress. Says `false` if another replica has taken the run over.
    pub(super) async fn keep_holding(&mut self) -> Result<bool, Fault> {
        self.save(LEASE).await
    }

    pub(super) async fn save(&mut self, hold_for: Duration) -> Result<bool, Fault> {
        if self.holds_run {
            self.progress.held_until =
                if hold_for.is_zero() { Timestamp::default() } else { after(self.now(), hold_for) };
            self.follow.progress = serde_json::to_string(&self.progress).map_err(Fault::permanent)?;
            self.holds_run =
                self.store.copies().write_follow(self.copy.view.key, self.copy.home.name, self.follow.clone()).await?;
            self.follow.generation += 1;
        }
        Ok(self.holds_run)
    }
}
