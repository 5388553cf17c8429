//! What all parts of one running replica share.

use std::collections::HashMap;
use std::sync::Arc;

use symbolon_wire::{Manifest, names};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Limits;
use crate::clock::Clock;
use crate::first_load::FirstLoads;
use crate::ports::store::Store;
use crate::ports::{Broker, Browsers};
use crate::telemetry::Metrics;

/// The outside world, real or in memory.
#[doc(hidden)]
pub struct Adaptors {
    pub deployment: String,
    pub broker: Arc<dyn Broker>,
    /// `None` for a context without a database.
    pub store: Option<Arc<dyn Store>>,
    /// `None` until Centrifugo is set up or turned off. Updates then wait in the outbox.
    pub browsers: Option<Arc<dyn Browsers>>,
    pub clock: Clock,
}

pub(crate) struct Node {
    pub(crate) manifest: Manifest,
    pub(crate) limits: Limits,
    pub(crate) broker: Arc<dyn Broker>,
    pub(crate) browsers: Option<Arc<dyn Browsers>>,
    pub(crate) clock: Clock,
    pub(crate) metrics: Metrics,
    /// Take no more work.
    pub(crate) draining: CancellationToken,
    /// Drop whatever work is still running.
    pub(crate) halted: CancellationToken,
    /// The client and the health port end too.
    pub(crate) closed: CancellationToken,
    /// What a drain waits for.
    pub(crate) work: TaskTracker,
    /// The greatest that each owner's events have had.
    pub(crate) epochs: watch::Sender<HashMap<&'static str, u64>>,
    pub(crate) first_loads: FirstLoads,
    user_prefix: String,
}

impl Node {
    pub(crate) fn new(manifest: Manifest, limits: Limits, adaptors: Adaptors, first_loads: FirstLoads) -> Self {
        Self {
            manifest,
            limits,
            broker: adaptors.broker,
            browsers: adaptors.browsers,
            clock: adaptors.clock,
            metrics: Metrics::new(),
            draining: CancellationToken::new(),
            halted: CancellationToken::new(),
            closed: CancellationToken::new(),
            work: TaskTracker::new(),
            epochs: watch::Sender::default(),
            first_loads,
            user_prefix: names::principal(&adaptors.deployment, ""),
        }
    }

    /// The context whose broker user this is, in this deployment.
    pub(crate) fn context_of<'a>(&self, user: &'a str) -> Option<&'a str> {
        user.strip_prefix(&self.user_prefix)
    }

    pub(crate) fn note_epoch(&self, owner: &'static str, epoch: u64) {
        if epoch > self.epochs.borrow().get(owner).copied().unwrap_or(0) {
            self.epochs.send_modify(|epochs| *epochs.entry(owner).or_default() = epoch);
        }
    }

    /// Runs `task` as work that a drain waits for.
    pub(crate) fn spawn_work(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.work.spawn(self.halted.clone().run_until_cancelled_owned(task));
    }

    /// Runs `task` until it ends or the service has closed.
    pub(crate) fn spawn_background(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(task));
    }
}
