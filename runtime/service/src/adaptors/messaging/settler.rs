//! Telling the broker what became of a work queue's deliveries.
//!
//! Each frame costs a quorum queue a log entry and a disk write. So a run of deliveries is
//! acknowledged with one, and verdicts are kept back for a moment while the broker has room to deliver.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use lapin::Channel;
use lapin::options::{BasicAckOptions, BasicRejectOptions};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout, timeout_at};

use super::connection::CLOSE_TIMEOUT;
use symbolon_engine::ports::Verdict;

const PACE: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Window {
    prefetch: usize,
    /// Deliveries that the broker has not heard of again.
    held: usize,
    verdicts: Vec<(u64, Verdict)>,
    is_closing: bool,
}

impl Window {
    fn has_news(&self) -> bool {
        self.is_closing || !self.verdicts.is_empty()
    }

    fn is_urgent(&self) -> bool {
        self.is_closing || (self.has_news() && self.held * 2 >= self.prefetch)
    }
}

/// Wakes the settling task only if that now has something else to do.
fn change(window: &watch::Sender<Window>, change: impl FnOnce(&mut Window)) {
    window.send_if_modified(|window| {
        let before = (window.has_news(), window.is_urgent());
        change(window);
        before != (window.has_news(), window.is_urgent())
    });
}

pub(super) struct Settler {
    window: watch::Sender<Window>,
    task: JoinHandle<()>,
}

impl Settler {
    pub(super) fn start(channel: Channel, prefetch: usize) -> Self {
        let window = watch::Sender::new(Window { prefetch, ..Window::default() });
        Self { task: tokio::spawn(settle(channel, window.clone())), window }
    }

    pub(super) fn raise_prefetch(&self, more: u16) {
        change(&self.window, |window| window.prefetch += usize::from(more));
    }

    /// With the settler gone, so is the channel, and the broker delivers the message again.
    pub(super) fn hold(&self, tag: u64) -> Box<dyn FnOnce(Verdict) + Send> {
        change(&self.window, |window| window.held += 1);
        let window = self.window.clone();
        Box::new(move |verdict| change(&window, |window| window.verdicts.push((tag, verdict))))
    }

    /// Sends the verdicts given so far.
    pub(super) async fn finish(mut self) {
        change(&self.window, |window| window.is_closing = true);
        let _ = timeout(CLOSE_TIMEOUT, &mut self.task).await;
    }
}

impl Drop for Settler {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn settle(channel: Channel, window: watch::Sender<Window>) {
    let mut watched = window.subscribe();
    let mut earliest = Instant::now();
    let mut is_closing = false;
    // A channel's tags count up from 1, so a gap is a delivery still being handled.
    let mut all_settled_to = 0;
    let mut settled_beyond = BTreeSet::new();
    while !is_closing {
        let _ = watched.wait_for(Window::has_news).await;
        let _ = timeout_at(earliest, watched.wait_for(Window::is_urgent)).await;
        tokio::task::yield_now().await;
        let mut verdicts = Vec::new();
        let mut acknowledged = Vec::new();
        change(&window, |window| {
            verdicts = std::mem::take(&mut window.verdicts);
            is_closing = window.is_closing;
            window.held -= verdicts.len();
        });
        earliest = Instant::now() + PACE;

        for (tag, verdict) in verdicts {
            settled_beyond.insert(tag);
            match verdict {
                Verdict::Acknowledge => acknowledged.push(tag),
                // From RabbitMQ 4.3 a nack does not count towards the delivery limit.
                Verdict::DeadLetter => drop(channel.basic_reject(tag, BasicRejectOptions { requeue: false }).await),
            }
        }
        while settled_beyond.remove(&(all_settled_to + 1)) {
            all_settled_to += 1;
        }
        let run = acknowledged.iter().copied().filter(|tag| *tag <= all_settled_to).max().map(|tag| (tag, true));
        let singles = acknowledged.iter().filter(|tag| **tag > all_settled_to).map(|tag| (*tag, false));
        let frames = run.into_iter().chain(singles);
        join_all(frames.map(|(tag, multiple)| channel.basic_ack(tag, BasicAckOptions { multiple }))).await;
    }
}
