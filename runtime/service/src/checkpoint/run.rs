//! One run: open a checkpoint, wait for its marker, compare each page, and report.

use std::sync::Arc;
use std::time::Duration;

use symbolon_core::{CallError, Code, Fault};
use symbolon_wire::checkpoint::{Checkpoint, Session};
use tokio::time::{Instant, sleep};

use super::compare::Comparison;
use super::follower::Follower;
use super::progress::{Report, Run};
use crate::ports::store::ReceiptKey;

const MARKER_PATIENCE: Duration = Duration::from_secs(5);
const MARKER_INTERVAL: Duration = Duration::from_millis(50);

impl Follower {
    pub(super) async fn run(&mut self) -> Result<(), Fault> {
        let Some(mut run) = self.progress.run.clone() else { return Ok(()) };
        let transport = Arc::clone(&self.transport);
        let session = Session { transport: &*transport, view: self.copy.view, id: run.id };
        match self.go_on(session, &mut run).await {
            Ok(true) => {
                let _ = session.release().await;
                self.finish(run).await
            }
            Ok(false) => Ok(()),
            // What it has repaired stays so, and the next checkpoint only compares that.
            Err(fault) if matches!(fault.cause().downcast_ref(), Some(CallError::<symbolon_core::NoRejection>::Refused(refusal)) if refusal.code == Code::NotFound) =>
            {
                let report = Report { entries: 0, items: 0, unrepaired: 0, ..run.report };
                let report = if report.wanted.compare_only {
                    Report { wanted: report.wanted, ..Report::default() }
                } else {
                    report
                };
                self.progress.run = Some(Run {
                    id: symbolon_core::Uuid::now_v7(),
                    asked_at: self.store.copies().read_follow(self.copy.view.key).await?.1,
                    report,
                    owner_has_answered: true,
                    ..Run::default()
                });
                Err(Fault::passing("the checkpoint expired, so another is asked for"))
            }
            // Asking again cannot help, so an operator is told and the schedule goes on.
            Err(fault) if !fault.is_passing() => {
                self.progress.served = run.report.wanted.request.or(self.progress.served);
                self.progress.run = None;
                if run.report.wanted.is_whole_repair() {
                    self.progress.failed_at = Some(self.now());
                }
                let _ = session.release().await;
                Err(fault)
            }
            Err(fault) => Err(fault),
        }
    }

    /// Says `false` if another replica has taken over.
    async fn go_on(&mut self, session: Session<'_>, run: &mut Run) -> Result<bool, Fault> {
        let checkpoint = loop {
            if let Some(checkpoint) = run.checkpoint.clone() {
                break checkpoint;
            }
            let ids = &run.report.wanted.ids;
            let found = if run.owner_has_answered { session.ask_again(ids).await } else { session.open(ids).await };
            (run.checkpoint, run.owner_has_answered) = (found?, true);
            if let Some(checkpoint) = run.checkpoint.as_ref().filter(|_| run.report.wanted.is_whole_repair()) {
                self.follow.epoch = checkpoint.epoch;
            }
            if !self.note(run).await? {
                return Ok(false);
            }
        };
        if run.next_page == 0 {
            run.report.saw_marker = self.marker(run, &checkpoint).await?;
        }
        while run.next_page < checkpoint.pages {
            let mut report = run.report.clone();
            Comparison {
                follower: self,
                session,
                checkpoint: &checkpoint,
                asked_at: run.asked_at,
                report: &mut report,
            }
            .page(run.next_page)
            .await?;
            (run.report, run.next_page) = (report, run.next_page + 1);
            if !self.note(run).await? {
                return Ok(false);
            }
        }
        if run.report.entries != checkpoint.entries {
            return Err(Fault::permanent("the owner's pages do not add up to its manifest"));
        }
        for stream in self.copy.view.streams {
            let mut after = Some(String::new());
            while let Some(from) = after {
                let mut comparison = Comparison {
                    follower: self,
                    session,
                    checkpoint: &checkpoint,
                    asked_at: run.asked_at,
                    report: &mut run.report,
                };
                after = comparison.unguarded(stream, from).await?;
                if !self.note(run).await? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    async fn note(&mut self, run: &Run) -> Result<bool, Fault> {
        // That a snapshot is being made is no progress: it may fail as the last one did.
        if run.checkpoint.is_some() {
            self.progress.error = None;
        }
        self.progress.run = Some(run.clone());
        self.keep_holding().await
    }

    /// Waiting keeps what is merely on its way out of the report. Convergence does not depend on it,
    /// since a repair closes each guard to every event at or below the manifest's revision.
    async fn marker(&self, run: &Run, checkpoint: &Checkpoint) -> Result<bool, Fault> {
        let is_worth_waiting = checkpoint.has_marker && self.progress.repaired_at.is_some();
        let gives_up = Instant::now() + if is_worth_waiting { MARKER_PATIENCE } else { Duration::ZERO };
        while !self.store.has_receipt(ReceiptKey::marker(run.id)).await? {
            if Instant::now() >= gives_up {
                return Ok(false);
            }
            sleep(MARKER_INTERVAL).await;
        }
        Ok(true)
    }

    async fn finish(&mut self, Run { asked_at, report, checkpoint, .. }: Run) -> Result<(), Fault> {
        let (progress, view) = (&mut self.progress, self.copy.view);
        if report.wanted.is_whole_repair() {
            (progress.epoch, progress.failed_at) = (checkpoint.map_or(0, |checkpoint| checkpoint.epoch), None);
            (progress.repaired_at, progress.items) = (Some(asked_at), report.items);
            progress.converged_at = Some(asked_at).filter(|_| report.agrees()).or(progress.converged_at);
        }
        report.differences().into_iter().for_each(|(how, count)| self.node.metrics.differed(view, how, count));
        let Report { entries, missing, stale, different, surplus, unrepaired, .. } = report;
        tracing::info!(view = view.key, entries, missing, stale, different, surplus, unrepaired, "a copy was compared");
        (progress.run, progress.served, progress.last) =
            (None, report.wanted.request.or(progress.served), Some(report));
        self.save(Duration::ZERO).await.map(drop)
    }
}
