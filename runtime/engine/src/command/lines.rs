//! The commands for one aggregate wait in one line within a process, so that they do not race each other.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use symbolon_core::Fault;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::decision::End;
use super::validation::Command;
use crate::delivery::Setback;
use crate::manifest::Name;
use crate::mutex::locked;
use crate::ports::Collection;

/// For how long an aggregate counts as contended, after another replica was seen to want it.
const CONTENTION_LASTS: Duration = Duration::from_secs(1);
/// After this many lost races, a command is postponed.
const MAX_LOST_RACES: usize = 16;

/// A collection's name, and an aggregate's id.
pub(super) type LineKey = (Name, String);

/// A command in a line. It keeps its place there through lost races.
pub(super) struct Waiting<C: Collection> {
    pub(super) command: Arc<Command<C>>,
    /// Its chain has failed, and any of the members may have been the cause.
    pub(super) must_go_alone: bool,
    pub(super) lost_races: usize,
    since: Instant,
    result: oneshot::Sender<Result<End, Fault>>,
}

impl<C: Collection> Waiting<C> {
    pub(super) fn new(command: Arc<Command<C>>, result: oneshot::Sender<Result<End, Fault>>) -> Self {
        Self { command, must_go_alone: false, lost_races: 0, since: Instant::now(), result }
    }

    pub(super) fn finish(self, result: Result<End, Fault>) {
        let _ = self.result.send(result);
    }

    fn turn_away(self) {
        self.finish(Ok(End::Unfinished(Setback::Busy)));
    }

    fn may_follow(&self, earlier: &Self) -> bool {
        let wants_chain = !self.must_go_alone && !earlier.must_go_alone;
        wants_chain
            && self.command.registration.collection.allows_chains()
            && !self.command.shares_an_id_with(&earlier.command)
    }
}

struct Line<C: Collection> {
    waiting: VecDeque<Waiting<C>>,
    /// How many more have been taken for the current pass.
    running: usize,
}

pub(super) struct Lines<C: Collection> {
    /// A line exists for as long as a task serves it.
    lines: Mutex<HashMap<LineKey, Line<C>>>,
    longest_line: usize,
    longest_wait: Duration,
    /// Each with the time at which that ends. It outlasts a line, which is often empty for a moment.
    contended: Mutex<HashMap<LineKey, Instant>>,
}

impl<C: Collection> Lines<C> {
    pub(super) fn new(longest_line: usize, longest_wait: Duration) -> Self {
        Self { lines: Mutex::default(), longest_line: longest_line.max(1), longest_wait, contended: Mutex::default() }
    }

    /// Says whether the line is new, and so needs a task to serve it.
    ///
    /// A command is turned away if the line is too long already, since it would leave no room for other aggregates.
    pub(super) fn join(&self, key: &LineKey, command: Waiting<C>) -> bool {
        let mut lines = locked(&self.lines);
        let Some(line) = lines.get_mut(key) else {
            lines.insert(key.clone(), Line { waiting: [command].into(), running: 0 });
            return true;
        };
        if line.waiting.len() + line.running < self.longest_line {
            line.waiting.push_back(command);
        } else {
            command.turn_away();
        }
        false
    }

    /// Takes as many commands from the front as can make one chain, and turns away those that have waited too long
    /// or lost too often.
    pub(super) fn take_chain(&self, key: &LineKey) -> Vec<Waiting<C>> {
        let mut lines = locked(&self.lines);
        let Some(line) = lines.get_mut(key) else { return Vec::new() };
        let now = Instant::now();
        let mut chain = Vec::new();
        while let Some(next) = line.waiting.pop_front() {
            if now.duration_since(next.since) > self.longest_wait || next.lost_races >= MAX_LOST_RACES {
                next.turn_away();
            } else if chain.iter().all(|earlier| next.may_follow(earlier)) {
                chain.push(next);
            } else {
                line.waiting.push_front(next);
                break;
            }
        }
        line.running = chain.len();
        chain
    }

    /// Puts back the commands that a pass did not end. Says whether any are waiting, and otherwise ends the line.
    pub(super) fn end_pass(&self, key: &LineKey, unfinished: Vec<Waiting<C>>) -> bool {
        let mut lines = locked(&self.lines);
        let Some(line) = lines.get_mut(key) else { return false };
        line.running = 0;
        unfinished.into_iter().rev().for_each(|command| line.waiting.push_front(command));
        let has_more = !line.waiting.is_empty();
        if !has_more {
            lines.remove(key);
        }
        has_more
    }

    pub(super) fn note_contention(&self, key: &LineKey) {
        let now = Instant::now();
        let mut contended = locked(&self.contended);
        contended.retain(|_, until| *until > now);
        contended.insert(key.clone(), now + CONTENTION_LASTS);
    }

    pub(super) fn is_contended(&self, key: &LineKey) -> bool {
        locked(&self.contended).get(key).is_some_and(|until| *until > Instant::now())
    }
}
