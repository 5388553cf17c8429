//! The outbox in memory, with the same leases and fences as PostgreSQL's.

use std::collections::HashMap;
use std::time::Duration;

use symbolon_core::Uuid;
use symbolon_engine::outbox::postponed::is_postponed;
use symbolon_engine::ports::{Backlog, Claimed, LEASE, NewRow, PublishAttempt, Row, StoredReply};
use tokio::time::Instant;

type Key = (Uuid, String);

#[derive(Default)]
pub(crate) struct OutboxTable {
    pending: HashMap<Key, Staged>,
    finished: HashMap<Key, Staged>,
    inserted: u64,
}

struct Staged {
    row: Row,
    /// Rows are claimed in this order, since ids differ from run to run.
    number: u64,
    command_identity: Vec<u8>,
    due_at: Instant,
    /// Once it is finished, when that was.
    available_at: Instant,
    expires_at: Option<Instant>,
    in_doubt: bool,
}

impl Staged {
    fn postpone(&mut self, wait: Duration) {
        let later = Instant::now() + wait;
        self.available_at = self.expires_at.map_or(later, |expiry| expiry.min(later));
    }
}

impl OutboxTable {
    /// Any row of this id and caller, as if it were a reply.
    pub(crate) fn find(&self, id: Uuid, caller: &str) -> Option<StoredReply> {
        let key = (id, caller.to_owned());
        let Staged { row, command_identity, .. } = self.pending.get(&key).or_else(|| self.finished.get(&key))?;
        Some(StoredReply {
            address: row.routing_key.clone(),
            command_identity: command_identity.clone(),
            body: row.body.clone(),
        })
    }

    pub(crate) fn insert(&mut self, NewRow { row, reply, wait }: &NewRow) {
        if self.find(row.id, &row.caller).is_some() {
            return;
        }
        let now = Instant::now();
        let expires_at = reply.as_ref().map(|reply| now + reply.lifetime);
        let command_identity = reply.as_ref().map(|reply| reply.command_identity.clone()).unwrap_or_default();
        let due_at = now + wait.unwrap_or_default();
        // A row without a wait is leased to the replica that inserts it, which may already have sent it.
        let in_doubt = wait.is_none();
        let row = Row { generation: in_doubt.into(), ..row.clone() };
        let mut staged =
            Staged { row, number: self.inserted, command_identity, due_at, available_at: now, expires_at, in_doubt };
        staged.postpone(wait.unwrap_or(LEASE));
        self.inserted += 1;
        self.pending.insert((staged.row.id, staged.row.caller.clone()), staged);
    }

    fn finish(&mut self, key: Key) {
        // A retry is no history, so it is not kept.
        let kept = self.pending.remove(&key).filter(|staged| !is_postponed(&staged.row));
        self.finished.extend(kept.map(|staged| (key, Staged { available_at: Instant::now(), ..staged })));
    }

    /// How many rows are neither replies nor retries.
    pub(crate) fn staged(&self) -> usize {
        let rows = self.pending.values().chain(self.finished.values()).map(|staged| &staged.row);
        rows.filter(|row| row.caller.is_empty() && !is_postponed(row)).count()
    }

    pub(crate) fn next_due(&self) -> Option<Instant> {
        self.pending.values().map(|staged| staged.available_at).min()
    }

    pub(crate) fn claim(&mut self) -> Option<Vec<Claimed>> {
        let now = Instant::now();
        let mut claimed = Vec::new();
        let mut expired = Vec::new();
        let mut due: Vec<_> = self.pending.iter_mut().filter(|(_, staged)| staged.available_at <= now).collect();
        due.sort_by_key(|(_, staged)| staged.number);
        for (key, staged) in due {
            staged.row.generation += 1;
            staged.postpone(LEASE);
            match staged.expires_at.is_some_and(|expiry| expiry <= now) {
                true => expired.push(key.clone()),
                false => claimed
                    .push(Claimed { row: staged.row.clone(), in_doubt: std::mem::replace(&mut staged.in_doubt, true) }),
            }
        }
        let was_due = !claimed.is_empty() || !expired.is_empty();
        expired.into_iter().for_each(|key| self.finish(key));
        was_due.then_some(claimed)
    }

    pub(crate) fn record_attempt(&mut self, PublishAttempt { id, caller, generation, failure }: PublishAttempt) {
        let key = (id, caller);
        match (self.pending.get_mut(&key).filter(|staged| staged.row.generation == generation), failure) {
            (Some(staged), Some(failure)) => {
                staged.postpone(failure.wait);
                staged.in_doubt = failure.in_doubt;
            }
            (Some(_), None) => self.finish(key),
            (None, _) => {}
        }
    }

    pub(crate) fn backlog(&self) -> Backlog {
        let ages = || self.pending.values().filter_map(|staged| Instant::now().checked_duration_since(staged.due_at));
        Backlog { rows: ages().count() as u64, oldest: ages().max().unwrap_or_default() }
    }

    pub(crate) fn purge(&mut self, retention: Duration) -> usize {
        self.finished.extract_if(|_, staged| staged.available_at.elapsed() > retention).count()
    }
}
