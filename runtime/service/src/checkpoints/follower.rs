//! One replica's knowledge of one copy, and its lease on that copy's run.

use std::sync::Arc;
use std::time::Duration;

use symbolon_core::{Fault, Timestamp};
use symbolon_engine::clock::after;
use tokio::time::Instant;

use super::items::FollowedView;
use super::ports::{FollowRecord, Lease, Repair};
use super::progress::Progress;
use super::replica::{Metrics, Replica};

/// A run that has stored no progress for this long is taken over, and can then repair nothing more.
const LEASE: Duration = Duration::from_secs(15);

pub(super) struct Follower {
    pub(super) replica: Arc<Replica>,
    pub(super) metrics: Metrics,
    pub(super) copy: FollowedView,
    pub(super) record: FollowRecord,
    /// It is stored in `record` by each save.
    pub(super) progress: Progress,
    pub(super) holds_lease: bool,
    database_time: Timestamp,
    database_time_read_at: Instant,
}

impl Follower {
    pub(super) fn new(replica: Arc<Replica>, metrics: Metrics, copy: FollowedView) -> Self {
        Self {
            replica,
            metrics,
            copy,
            record: FollowRecord::default(),
            progress: Progress::default(),
            holds_lease: false,
            database_time: Timestamp::default(),
            database_time_read_at: Instant::now(),
        }
    }

    /// Reads what the replicas share, and gives the database's time.
    pub(super) async fn reload(&mut self) -> Result<Timestamp, Fault> {
        self.holds_lease = false;
        (self.record, self.database_time) = self.replica.checkpoints.read_follow(self.copy.view.key).await?;
        self.database_time_read_at = Instant::now();
        self.progress = serde_json::from_str(&self.record.progress).unwrap_or_default();
        self.report_state();
        Ok(self.database_time)
    }

    /// The time on the database's clock, which all replicas share.
    pub(super) fn now(&self) -> Timestamp {
        after(self.database_time, self.database_time_read_at.elapsed())
    }

    /// Tells the metrics and the copy's readers how far it has come.
    pub(super) fn report_state(&self) {
        let view = self.copy.view.key;
        let converged_at = self.progress.converged_at.map_or(0, |time| time.timestamp());
        self.metrics.converged_at.get_or_create(&[("view", view)]).set(converged_at);
        self.replica.first_loads.set_loaded(view, &self.copy.collection, self.progress.repaired_at.is_some());
    }

    /// `<owner>.<stream>`.
    pub(super) fn qualified(&self, stream: &str) -> String {
        format!("{}.{stream}", self.copy.view.owner.name)
    }

    pub(super) async fn repair(&self, stream: &str, repairs: Vec<Repair>) -> Result<(), Fault> {
        let lease = Lease { view: self.copy.view.key, generation: self.record.generation };
        let collection = self.copy.collection.clone();
        match self.replica.checkpoints.repair(lease, collection, stream.to_owned(), repairs).await? {
            true => Ok(()),
            false => Err(Fault::passing("another replica has taken the run over")),
        }
    }

    /// Stores the progress. Gives `false` if another replica has taken the run over.
    pub(super) async fn renew_lease(&mut self) -> Result<bool, Fault> {
        self.save(LEASE).await
    }

    /// Stores the progress if this replica holds the lease, and keeps other replicas away for `hold_for`.
    pub(super) async fn save(&mut self, hold_for: Duration) -> Result<bool, Fault> {
        if self.holds_lease {
            self.progress.held_until =
                if hold_for.is_zero() { Timestamp::default() } else { after(self.now(), hold_for) };
            self.record.progress = serde_json::to_string(&self.progress).map_err(Fault::permanent)?;
            let FollowedView { view, collection, .. } = &self.copy;
            self.holds_lease =
                self.replica.checkpoints.write_follow(view.key, collection.name, self.record.clone()).await?;
            self.record.generation += 1;
        }
        Ok(self.holds_lease)
    }
}
