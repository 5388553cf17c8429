//! One run: open a checkpoint, wait for its marker, compare each page, and report.

use std::time::Duration;

use symbolon_core::{CallError, Code, Fault, NoRejection, Uuid};
use symbolon_wire::checkpoint::{Checkpoint, Session};
use tokio::time::{Instant, sleep};

use super::compare::Comparison;
use super::follower::Follower;
use super::observer::marker_receipt;
use super::progress::{Report, Run};

const MARKER_WAIT: Duration = Duration::from_secs(5);
const MARKER_INTERVAL: Duration = Duration::from_millis(50);

enum Ended {
    Complete,
    /// Another replica has the lease now.
    TakenOver,
}

/// Goes on with the stored run from where it stands.
pub(super) async fn continue_run(follower: &mut Follower) -> Result<(), Fault> {
    let Some(mut run) = follower.progress.run.clone() else { return Ok(()) };
    let transport = follower.replica.engine.transport();
    let session = Session { transport: &*transport, view: follower.copy.view.key, id: run.id };
    match compare_all(follower, session, &mut run).await {
        Ok(Ended::Complete) => {
            let _ = session.release().await;
            finish(follower, run).await
        }
        Ok(Ended::TakenOver) => Ok(()),
        Err(fault) if has_expired(&fault) => {
            begin_again(follower, run.report).await?;
            Err(Fault::passing("the checkpoint expired, so another is asked for"))
        }
        // Asking again cannot help, so an operator is told and the schedule goes on.
        Err(fault) if !fault.is_passing() => {
            follower.progress.served = run.report.wanted.request.or(follower.progress.served);
            follower.progress.run = None;
            if run.report.wanted.is_whole_repair() {
                follower.progress.failed_at = Some(follower.now());
            }
            let _ = session.release().await;
            Err(fault)
        }
        Err(fault) => Err(fault),
    }
}

fn has_expired(fault: &Fault) -> bool {
    let error = fault.cause().downcast_ref::<CallError<NoRejection>>();
    matches!(error, Some(CallError::Refused(refusal)) if refusal.code == Code::NotFound)
}

/// What a repair has found stays counted, since the next checkpoint will not find it again.
async fn begin_again(follower: &mut Follower, so_far: Report) -> Result<(), Fault> {
    let report = if so_far.wanted.compare_only {
        Report { wanted: so_far.wanted, ..Report::default() }
    } else {
        Report { entries: 0, items: 0, unrepaired: 0, ..so_far }
    };
    let (_, asked_at) = follower.replica.checkpoints.read_follow(follower.copy.view.key).await?;
    follower.progress.run =
        Some(Run { id: Uuid::now_v7(), asked_at, report, owner_has_answered: true, ..Run::default() });
    Ok(())
}

async fn compare_all(follower: &mut Follower, session: Session<'_>, run: &mut Run) -> Result<Ended, Fault> {
    let Some(checkpoint) = open(follower, session, run).await? else { return Ok(Ended::TakenOver) };
    let checkpoint = &checkpoint;
    let asked_at = run.asked_at;
    if run.next_page == 0 {
        run.report.saw_marker = wait_for_marker(follower, run.id, checkpoint).await?;
    }
    while run.next_page < checkpoint.pages {
        // A page that fails halfway is compared again, so its counts are kept only once it is complete.
        let mut report = run.report.clone();
        Comparison { follower, session, checkpoint, asked_at, report: &mut report }.page(run.next_page).await?;
        run.report = report;
        run.next_page += 1;
        if !save(follower, run).await? {
            return Ok(Ended::TakenOver);
        }
    }
    if run.report.entries != checkpoint.entries {
        return Err(Fault::permanent("the owner's pages do not add up to its manifest"));
    }
    for stream in follower.copy.view.streams() {
        let mut next_after = Some(String::new());
        while let Some(after) = next_after {
            let mut comparison = Comparison { follower, session, checkpoint, asked_at, report: &mut run.report };
            next_after = comparison.remove_untracked(stream, after).await?;
            if !save(follower, run).await? {
                return Ok(Ended::TakenOver);
            }
        }
    }
    Ok(Ended::Complete)
}

/// Asks until the owner has made the checkpoint. `None` if another replica has taken over.
async fn open(follower: &mut Follower, session: Session<'_>, run: &mut Run) -> Result<Option<Checkpoint>, Fault> {
    while run.checkpoint.is_none() {
        let wanted = &run.report.wanted;
        run.checkpoint = if run.owner_has_answered {
            session.ask_again(&wanted.ids).await?
        } else {
            session.open(&wanted.ids).await?
        };
        run.owner_has_answered = true;
        if let Some(checkpoint) = run.checkpoint.as_ref().filter(|_| wanted.is_whole_repair()) {
            follower.record.epoch = checkpoint.epoch;
        }
        if !save(follower, run).await? {
            return Ok(None);
        }
    }
    Ok(run.checkpoint.clone())
}

/// Gives `false` if another replica has taken over.
async fn save(follower: &mut Follower, run: &Run) -> Result<bool, Fault> {
    // That a snapshot is being made is no progress: it may fail as the last one did.
    if run.checkpoint.is_some() {
        follower.progress.error = None;
    }
    follower.progress.run = Some(run.clone());
    follower.renew_lease().await
}

/// Waiting keeps events that are merely on their way out of the report. Convergence does not depend on it, since after
/// a repair no event at or below the manifest's revision can change an item.
async fn wait_for_marker(follower: &Follower, checkpoint_id: Uuid, checkpoint: &Checkpoint) -> Result<bool, Fault> {
    let is_worth_waiting = checkpoint.has_marker && follower.progress.repaired_at.is_some();
    let gives_up_at = Instant::now() + if is_worth_waiting { MARKER_WAIT } else { Duration::ZERO };
    while !follower.replica.store.has_receipt(marker_receipt(checkpoint_id)).await? {
        if Instant::now() >= gives_up_at {
            return Ok(false);
        }
        sleep(MARKER_INTERVAL).await;
    }
    Ok(true)
}

async fn finish(follower: &mut Follower, Run { asked_at, report, checkpoint, .. }: Run) -> Result<(), Fault> {
    let view = follower.copy.view.key;
    let progress = &mut follower.progress;
    if report.wanted.is_whole_repair() {
        progress.epoch = checkpoint.map_or(0, |checkpoint| checkpoint.epoch);
        progress.failed_at = None;
        progress.repaired_at = Some(asked_at);
        progress.items = report.items;
        if report.agrees() {
            progress.converged_at = Some(asked_at);
        }
    }
    for (how, count) in report.differences() {
        follower.metrics.differences.get_or_create(&[("view", view), ("how", how)]).inc_by(count);
    }
    let Report { entries, missing, stale, different, surplus, unrepaired, .. } = report;
    tracing::info!(view, entries, missing, stale, different, surplus, unrepaired, "a copy was compared");
    progress.run = None;
    progress.served = report.wanted.request.or(progress.served);
    progress.last = Some(report);
    follower.save(Duration::ZERO).await.map(drop)
}
