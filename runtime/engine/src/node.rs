//! What all parts of one running replica share.

use std::sync::Arc;

use symbolon_wire::names;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::clock::Clock;
use crate::limits::Limits;
use crate::manifest::Manifest;
use crate::ports::Broker;
use crate::telemetry::{Metrics, Readiness};

pub(crate) struct Node {
    pub(crate) manifest: Manifest,
    pub(crate) limits: Limits,
    pub(crate) broker: Arc<dyn Broker>,
    pub(crate) clock: Clock,
    pub(crate) metrics: Metrics,
    pub(crate) readiness: Readiness,
    /// The first step of stopping: take no more work, and finish what has begun.
    pub(crate) draining: CancellationToken,
    /// The second, if the drain takes too long: drop the work that is still running.
    pub(crate) halted: CancellationToken,
    /// The last: calls and background tasks end too.
    pub(crate) closed: CancellationToken,
    /// The tasks that a drain waits for.
    pub(crate) work: TaskTracker,
    /// What the broker logins of this deployment's contexts begin with.
    login_prefix: String,
}

impl Node {
    pub(crate) fn new(
        manifest: Manifest,
        limits: Limits,
        deployment: &str,
        broker: Arc<dyn Broker>,
        clock: Clock,
    ) -> Self {
        Self {
            manifest,
            limits,
            broker,
            clock,
            metrics: Metrics::new(),
            readiness: Readiness::default(),
            draining: CancellationToken::new(),
            halted: CancellationToken::new(),
            closed: CancellationToken::new(),
            work: TaskTracker::new(),
            login_prefix: names::principal(deployment, ""),
        }
    }

    /// The name of the context that this is a replica of.
    pub(crate) fn context_name(&self) -> &str {
        &self.manifest.context
    }

    /// The context whose broker login this is, if it is one of this deployment's.
    pub(crate) fn context_of<'a>(&self, login: &'a str) -> Option<&'a str> {
        login.strip_prefix(&self.login_prefix)
    }

    /// Runs `task` as work that a drain waits for.
    pub(crate) fn spawn_work(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.work.spawn(self.halted.clone().run_until_cancelled_owned(task));
    }

    /// Runs `task` until it ends or the replica has closed.
    pub(crate) fn spawn_background(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(task));
    }
}
