//! The outbox in memory, with the same leases and fences as PostgreSQL's.

use std::collections::HashMap;
use std::time::Duration;

use symbolon_core::Uuid;
use symbolon_engine::ports::{Backlog, Claimed, LEASE, PostponedRow, PublishAttempt, Row, RowLease, StagedRow};
use tokio::time::Instant;

#[derive(Default)]
pub(crate) struct OutboxTable {
    pending: HashMap<Uuid, Pending>,
    /// The ids of all that handlers have staged, each with the time at which it was due.
    history: HashMap<Uuid, Instant>,
    inserted: u64,
}

struct Pending {
    row: Row,
    /// Rows are claimed in this order, since ids differ from run to run.
    number: u64,
    generation: u32,
    due_at: Instant,
    available_at: Instant,
    expires_at: Option<Instant>,
    in_doubt: bool,
}

impl Pending {
    fn wait(&mut self, wait: Duration) {
        let later = Instant::now() + wait;
        self.available_at = self.expires_at.map_or(later, |expiry| expiry.min(later));
    }

    fn lease(&mut self) {
        self.generation += 1;
        self.in_doubt = true;
        self.wait(LEASE);
    }
}

impl OutboxTable {
    /// Gives the lease of those that are due at once.
    pub(crate) fn stage(&mut self, rows: &[StagedRow]) -> RowLease {
        for StagedRow { row, wait, .. } in rows {
            if self.history.contains_key(&row.id) {
                continue;
            }
            self.history.insert(row.id, Instant::now() + wait.unwrap_or_default());
            match *wait {
                Some(wait) => self.postpone(PostponedRow { row: row.clone(), wait, lifetime: None }),
                None => self.insert_leased(row.clone()),
            }
        }
        RowLease::Claim { generation: 1 }
    }

    pub(crate) fn insert_leased(&mut self, row: Row) {
        self.insert(PostponedRow { row, wait: Duration::ZERO, lifetime: None }).lease();
    }

    pub(crate) fn postpone(&mut self, postponed: PostponedRow) {
        self.insert(postponed);
    }

    fn insert(&mut self, PostponedRow { row, wait, lifetime }: PostponedRow) -> &mut Pending {
        let now = Instant::now();
        self.inserted += 1;
        self.pending.entry(row.id).or_insert(Pending {
            row,
            number: self.inserted,
            generation: 0,
            due_at: now + wait,
            available_at: now + wait,
            expires_at: lifetime.map(|lifetime| now + lifetime),
            in_doubt: false,
        })
    }

    /// How many messages the history holds.
    pub(crate) fn staged(&self) -> usize {
        self.history.len()
    }

    pub(crate) fn next_due(&self) -> Option<Instant> {
        self.pending.values().map(|pending| pending.available_at).min()
    }

    pub(crate) fn claim(&mut self) -> Option<Vec<Claimed>> {
        let now = Instant::now();
        let has_expired =
            |pending: &Pending| pending.available_at <= now && pending.expires_at.is_some_and(|at| at <= now);
        let expired = self.pending.extract_if(|_, pending| has_expired(pending)).count();
        let mut due: Vec<_> = self.pending.values_mut().filter(|pending| pending.available_at <= now).collect();
        due.sort_by_key(|pending| pending.number);
        let claim = |pending: &mut Pending| {
            let in_doubt = pending.in_doubt;
            pending.lease();
            Claimed { row: pending.row.clone(), lease: RowLease::Claim { generation: pending.generation }, in_doubt }
        };
        let claimed = Vec::from_iter(due.into_iter().map(claim));
        (expired > 0 || !claimed.is_empty()).then_some(claimed)
    }

    pub(crate) fn record_attempt(&mut self, PublishAttempt { id, lease, failure }: PublishAttempt) {
        match (self.pending.get_mut(&id).filter(|pending| pending.generation == lease.generation()), failure) {
            (Some(pending), Some(failure)) => {
                pending.wait(failure.wait);
                pending.in_doubt = failure.in_doubt;
            }
            (Some(_), None) => drop(self.pending.remove(&id)),
            (None, _) => {}
        }
    }

    pub(crate) fn backlog(&self) -> Backlog {
        let ages = || self.pending.values().filter_map(|pending| Instant::now().checked_duration_since(pending.due_at));
        Backlog { rows: ages().count() as u64, oldest: ages().max().unwrap_or_default() }
    }

    pub(crate) fn purge(&mut self, retention: Duration) {
        self.history.retain(|id, due_at| due_at.elapsed() <= retention || self.pending.contains_key(id));
    }
}
