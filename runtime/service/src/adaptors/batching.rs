//! Work that is waiting at the same moment goes to its server together.
//!
//! No timer fills a batch that somebody waits on: what arrives while one is running makes the next.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, timeout, timeout_at};

/// How many batches may go unpaced after a quiet time, so that a chain of reactions does not wait.
const BURST: u32 = 32;

#[derive(Clone, Copy)]
pub(super) struct Batching {
    pub(super) members: usize,
    pub(super) bytes: usize,
    pub(super) at_once: usize,
    /// How many further batches may run beside those, if they have reached `bytes`. Their work is in those bytes,
    /// so waiting for each other would save nothing.
    pub(super) full_beside: usize,
    /// After this long a batch no longer counts as one of those, and holds up no other.
    pub(super) head_start: Duration,
    /// For work that nobody waits on: a steady stream goes in one batch each time that this has
    /// passed, or when one is full.
    pub(super) pace: Duration,
}

impl Batching {
    /// The queue needs no bound: each member is a task that is bounded elsewhere, and waits for it.
    pub(super) fn start<T: Send + 'static, Running: Future<Output = ()> + Send + 'static>(
        self,
        size: fn(&T) -> usize,
        run: impl Fn(Vec<T>) -> Running + Send + 'static,
    ) -> UnboundedSender<T> {
        let (submit, mut waiting) = unbounded_channel();
        tokio::spawn(async move {
            let turns = Arc::new(Semaphore::new(self.at_once));
            let spare_turns = Arc::new(Semaphore::new(self.full_beside));
            let mut paced_until = Instant::now();
            while let Ok(turn) = Arc::clone(&turns).acquire_owned().await
                && let Some(first) = waiting.recv().await
            {
                let now = Instant::now();
                let wait = paced_until.duration_since(now).saturating_sub(self.pace * BURST).min(self.pace);
                paced_until = paced_until.clamp(now, now + self.pace * (BURST + 1)) + self.pace;
                let (batch, is_full) = self.gather(first, &mut waiting, size, now + wait).await;
                let spare_turn = is_full.then(|| Arc::clone(&spare_turns).try_acquire_owned().ok()).flatten();
                let turn = spare_turn.unwrap_or(turn);
                let running = run(batch);
                tokio::spawn(async move {
                    let mut running = pin!(running);
                    if timeout(self.head_start, &mut running).await.is_err() {
                        drop(turn);
                        running.await;
                    }
                });
            }
        });
        submit
    }

    /// Also says whether the batch has reached its bytes.
    async fn gather<T>(
        self,
        first: T,
        waiting: &mut UnboundedReceiver<T>,
        size: fn(&T) -> usize,
        due: Instant,
    ) -> (Vec<T>, bool) {
        // Tokio runs the task that was woken last first. Those that are ready may have more to add.
        tokio::task::yield_now().await;
        let mut bytes = size(&first);
        let mut batch = vec![first];
        while batch.len() < self.members && bytes < self.bytes {
            let next = match waiting.try_recv() {
                Err(_) if Instant::now() < due => timeout_at(due, waiting.recv()).await.ok().flatten(),
                ready => ready.ok(),
            };
            let Some(member) = next else { break };
            bytes += size(&member);
            batch.push(member);
        }
        (batch, bytes >= self.bytes)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    const MILLISECOND: Duration = Duration::from_millis(1);
    const PLAIN: Batching = Batching {
        members: 8,
        bytes: 100,
        at_once: 1,
        full_beside: 0,
        head_start: Duration::from_secs(1),
        pace: Duration::ZERO,
    };

    /// Each member is a size and the pause after it. Gives each batch's start in ms, and its length.
    async fn batches(batching: Batching, takes_ms: u32, members: &[(usize, u32)]) -> Vec<(u128, usize)> {
        let (seen, mut batches) = unbounded_channel();
        let began = Instant::now();
        let run = move |batch: Vec<usize>| {
            seen.send((began.elapsed().as_millis(), batch.len())).unwrap();
            sleep(MILLISECOND * takes_ms)
        };
        let submit = batching.start(|size| *size, run);
        for (size, pause) in members {
            submit.send(*size).unwrap();
            if *pause > 0 {
                sleep(MILLISECOND * *pause).await;
            }
        }
        drop(submit);
        let mut all = Vec::new();
        while batches.recv_many(&mut all, usize::MAX).await > 0 {}
        all
    }

    #[tokio::test(start_paused = true)]
    async fn a_batch_is_what_arrived_meanwhile_up_to_its_bounds() {
        assert_eq!(batches(PLAIN, 10, &[(1, 3); 4]).await, [(0, 1), (10, 3)]);
        assert_eq!(batches(PLAIN, 10, &[(1, 0); 9]).await, [(0, 8), (10, 1)]);
        assert_eq!(batches(PLAIN, 10, &[(60, 0); 3]).await, [(0, 2), (10, 1)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_few_full_batches_run_side_by_side() {
        let batching = Batching { full_beside: 1, ..PLAIN };
        assert_eq!(batches(batching, 10, &[(100, 0); 3]).await, [(0, 1), (0, 1), (10, 1)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stuck_batch_holds_up_the_next_only_for_its_head_start() {
        assert_eq!(batches(PLAIN, 60_000, &[(1, 3); 2]).await, [(0, 1), (1000, 1)]);
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_steady_stream_is_paced() {
        let paced = Batching { pace: MILLISECOND * 10, ..PLAIN };
        let all = batches(paced, 0, &[(1, 2); 500]).await;
        assert!(all.iter().zip(0..32).all(|(batch, n)| *batch == (2 * n, 1)), "{all:?}");
        assert!((125..140).contains(&all.len()), "{all:?}");
        assert!(batches(paced, 0, &[(1, 0); 800]).await.iter().all(|batch| *batch == (0, 8)));
    }
}
