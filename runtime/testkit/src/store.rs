//! The store port in memory, with the same uniqueness rules, leases and fences as PostgreSQL's.
//!
//! An aggregate of a context's own table is kept here too, and that table's SQL does not run.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::time::Duration;

use symbolon_core::staged::Change;
use symbolon_core::{BoxFuture, Uuid};
use symbolon_runtime::ports::store::*;
use tokio::time::Instant;

use crate::locked;

#[derive(Default)]
pub(crate) struct MemoryStore(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    aggregates: HashMap<(&'static str, String), (u64, Option<State>)>,
    outcomes: HashMap<(&'static str, Uuid), Vec<(Outcome, Instant)>>,
    pending: BTreeMap<(Uuid, String), Staged>,
    finished: HashMap<(Uuid, String), Staged>,
}

struct Staged {
    row: Row,
    intent: Vec<u8>,
    created_at: Instant,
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

impl Tables {
    fn row(&self, id: Uuid, caller: &str) -> Option<&Staged> {
        let key = (id, caller.to_owned());
        self.pending.get(&key).or_else(|| self.finished.get(&key))
    }

    fn finish(&mut self, key: (Uuid, String)) {
        self.finished
            .extend(self.pending.remove(&key).map(|staged| (key, Staged { available_at: Instant::now(), ..staged })));
    }

    fn commit(&mut self, Commit { home, aggregate_id, command, decision, rows }: Commit) -> Committed {
        if rows.iter().any(|new| self.row(new.row.id, &new.row.caller).is_some()) {
            return Committed::Lost;
        }
        if let Some(Decided { loaded, change, outcome }) = decision {
            let (version, state) = self.aggregates.entry((home.name, aggregate_id)).or_default();
            let outcomes = self.outcomes.entry((command.caller, command.command_id)).or_default();
            let clashes = |(stored, _): &(Outcome, _)| {
                stored.fingerprint == outcome.fingerprint || (stored.version.is_some() && outcome.version.is_some())
            };
            if *version != loaded || outcomes.iter().any(clashes) {
                return Committed::Lost;
            }
            let bump = u64::from(change.is_some());
            match change {
                Some(Change::Save(State::Document { json, .. })) if json.replace(r"\\", "").contains(r"\u0000") => {
                    return Committed::Refused(unstorable());
                }
                Some(Change::Save(saved)) => *state = Some(saved),
                Some(Change::Remove) => *state = None,
                Some(Change::Keep) | None => {}
            }
            *version += bump;
            outcomes.push((outcome, Instant::now()));
        }
        for NewRow { row, reply } in rows {
            let (now, key) = (Instant::now(), (row.id, row.caller.clone()));
            let (expires_at, intent) = reply.map(|(life, intent)| (Some(now + life), intent)).unwrap_or_default();
            let mut staged = Staged { row, intent, created_at: now, available_at: now, expires_at, in_doubt: true };
            staged.postpone(LEASE);
            self.pending.insert(key, staged);
        }
        Committed::Yes
    }
}

impl MemoryStore {
    /// Other tasks get a turn first, as they would during a round trip, so that replicas can race.
    fn with<'a, T>(&'a self, work: impl FnOnce(&mut Tables) -> T + Send + 'a) -> Stored<'a, T> {
        Box::pin(async {
            tokio::task::yield_now().await;
            Ok(work(&mut locked(&self.0)))
        })
    }
}

impl Store for MemoryStore {
    fn load(&self, Lookup { home, aggregate_id, command }: Lookup) -> Stored<'_, Loaded> {
        self.with(move |tables| {
            let (version, state) = tables.aggregates.get(&(home.name, aggregate_id)).cloned().unwrap_or_default();
            let outcomes = command.and_then(|command| tables.outcomes.get(&(command.caller, command.command_id)));
            let receipt = command.and_then(|command| tables.row(command.request_id, command.caller));
            let receipt = receipt.map(|Staged { row, intent, .. }| Receipt {
                address: row.routing_key.clone(),
                intent: intent.clone(),
                reply: row.body.clone(),
            });
            Loaded {
                version,
                state,
                outcomes: outcomes.into_iter().flatten().map(|(outcome, _)| outcome.clone()).collect(),
                receipt,
            }
        })
    }

    fn commit(&self, commit: Commit) -> Stored<'_, Committed> {
        self.with(|tables| tables.commit(commit))
    }

    fn claim(&self) -> Stored<'_, Option<Vec<Claimed>>> {
        self.with(|tables| {
            let (now, mut claimed, mut expired) = (Instant::now(), Vec::new(), Vec::new());
            for (key, staged) in tables.pending.iter_mut().filter(|(_, staged)| staged.available_at <= now) {
                staged.row.generation += 1;
                staged.postpone(LEASE);
                match staged.expires_at.is_some_and(|expiry| expiry <= now) {
                    true => expired.push(key.clone()),
                    false => claimed.push(Claimed {
                        row: staged.row.clone(),
                        in_doubt: std::mem::replace(&mut staged.in_doubt, true),
                    }),
                }
            }
            let was_due = !claimed.is_empty() || !expired.is_empty();
            expired.into_iter().for_each(|key| tables.finish(key));
            was_due.then_some(claimed)
        })
    }

    fn settle(&self, Settlement { id, caller, generation, failure }: Settlement) -> Stored<'_, ()> {
        self.with(move |tables| {
            let key = (id, caller);
            match (tables.pending.get_mut(&key).filter(|staged| staged.row.generation == generation), failure) {
                (Some(staged), Some(setback)) => {
                    staged.postpone(setback.wait);
                    staged.in_doubt = setback.in_doubt;
                }
                (Some(_), None) => tables.finish(key),
                (None, _) => {}
            }
        })
    }

    fn backlog(&self) -> Stored<'_, Backlog> {
        self.with(|tables| Backlog {
            rows: tables.pending.len() as u64,
            oldest: tables.pending.values().map(|staged| staged.created_at.elapsed()).max().unwrap_or_default(),
        })
    }

    fn purge(&self, retention: Duration) -> Stored<'_, u64> {
        self.with(move |tables| {
            let outcomes = tables
                .outcomes
                .values_mut()
                .map(|outcomes| outcomes.extract_if(.., |(_, at)| at.elapsed() > retention).count());
            (outcomes.sum::<usize>()
                + tables.finished.extract_if(|_, staged| staged.available_at.elapsed() > retention).count())
                as u64
        })
    }

    fn ping(&self) -> Stored<'_, ()> {
        self.with(|_| ())
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}
