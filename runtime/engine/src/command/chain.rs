//! The decisions that have been made on one aggregate since it was loaded, and the commit that they add up to.

use symbolon_core::Fault;
use symbolon_core::staged::Change;

use super::decision::{End, Link};
use super::lines::Waiting;
use crate::ports::{Collection, Commit, Loaded, StagedRow};

/// A chain takes no more members once their outcomes and rows are this large.
const FULL_BYTES: usize = 1 << 20;

pub(super) struct Chain<C: Collection> {
    pub(super) loaded_version: u64,
    /// The aggregate as the members have left it.
    pub(super) aggregate: Loaded<C::State>,
    is_state_changed: bool,
    pub(super) members: Vec<(Waiting<C>, Result<End, Fault>)>,
    rows: Vec<StagedRow>,
    bytes: usize,
}

impl<C: Collection> Chain<C> {
    pub(super) fn on(aggregate: Loaded<C::State>) -> Self {
        let loaded_version = aggregate.version;
        Self { loaded_version, aggregate, is_state_changed: false, members: Vec::new(), rows: Vec::new(), bytes: 0 }
    }

    pub(super) fn add(&mut self, waiting: Waiting<C>, Link { end, change, rows }: Link<C::State>) {
        self.aggregate.version += u64::from(change.is_some());
        self.is_state_changed |= matches!(change, Some(Change::Save(_) | Change::Remove));
        match change {
            Some(Change::Save(state)) => self.aggregate.state = Some(state),
            Some(Change::Remove) => self.aggregate.state = None,
            Some(Change::Keep) | None => {}
        }
        if let Ok(End::Decided(outcome)) = &end {
            self.bytes += outcome.stored_bytes();
        }
        self.bytes += rows.iter().map(|staged| staged.row.body.len()).sum::<usize>();
        self.rows.extend(rows);
        self.members.push((waiting, end));
    }

    pub(super) fn is_unchanged(&self) -> bool {
        self.aggregate.version == self.loaded_version
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes >= FULL_BYTES
    }

    /// Only the last state is written. The members stay.
    pub(super) fn take_commit(&mut self, collection: C, aggregate_id: String) -> Commit<C, C::State> {
        let change = match self.aggregate.state.take() {
            _ if !self.is_state_changed => Change::Keep,
            Some(state) => Change::Save(state),
            None => Change::Remove,
        };
        let requests = self.members.iter().filter_map(|(waiting, end)| match end {
            Ok(End::Decided(outcome)) => Some(waiting.command.answered_with(outcome.clone(), false)),
            Ok(End::Repeated(outcome)) => Some(waiting.command.answered_with(outcome.clone(), true)),
            _ => None,
        });
        Commit {
            collection,
            aggregate_id,
            loaded_version: self.loaded_version,
            version: self.aggregate.version,
            change,
            requests: requests.collect(),
            rows: std::mem::take(&mut self.rows),
        }
    }
}
