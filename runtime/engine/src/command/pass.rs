//! One pass over a chain of commands for one aggregate: load, decide and commit.
//!
//! Each command decides on the state that the one before it staged, and all are committed together. A command that is
//! alone is a chain of one. The commit succeeds only if the aggregate still has the version that was loaded, so the
//! database decides every race. Nothing that was decided is answered or published before that commit is certain.

use std::sync::Arc;
use std::time::Duration;

use symbolon_core::Fault;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::chain::Chain;
use super::decision::{Decider, End, Link};
use super::history::Precedent;
use super::lines::{LineKey, Lines, Pass, Waiting};
use super::validation::Command;
use crate::delivery::{check_age, contain_now};
use crate::node::Node;
use crate::outbox::Relay;
use crate::ports::{Collection, CommitResult, History, Loaded, Lookup, Store, StoreError};

/// A chain takes no further member once its handlers have taken this long, so that its answers wait on no slow ones.
const TAKES_MEMBERS_FOR: Duration = Duration::from_millis(10);
/// Nor does it wait any longer than this for a member that turns out to be slow.
const LONGEST_DECIDING: Duration = Duration::from_millis(25);

pub(super) struct Passes<C: Collection> {
    node: Arc<Node>,
    lines: Lines<C>,
    decider: Decider,
    store: Arc<dyn Store<C>>,
    relay: Arc<Relay>,
}

/// What a pass finds for one command.
enum Step<S> {
    /// Its history has the answer, so it need not wait for the chain.
    Final(Result<End, Fault>),
    InChain(Link<S>),
}

impl<C: Collection> Passes<C> {
    pub(super) fn new(node: &Arc<Node>, store: &Arc<dyn Store<C>>, relay: &Arc<Relay>) -> Arc<Self> {
        Arc::new(Self {
            node: Arc::clone(node),
            // One aggregate may take half of the queue's deliveries, which leaves the rest to the others.
            lines: Lines::new(usize::from(node.limits.concurrency / 2), node.limits.handler_timeout),
            decider: Decider::new(node),
            store: Arc::clone(store),
            relay: Arc::clone(relay),
        })
    }

    /// Waits in the aggregate's line until a pass has dealt with `command`.
    pub(super) async fn join(
        self: &Arc<Self>,
        key: &LineKey,
        command: &Arc<Command<C>>,
        must_go_alone: bool,
    ) -> Result<Pass, Fault> {
        contain_now(|| command.registration.handler.check_ready())??;
        let (result, ended) = oneshot::channel();
        if self.lines.join(key, Waiting { command: Arc::clone(command), must_go_alone, since: Instant::now(), result })
        {
            let collection = command.registration.collection.clone();
            self.node.spawn_work(Arc::clone(self).serve_line(key.clone(), collection));
        }
        // A line is dropped only when the replica halts.
        ended.await.unwrap_or(Ok(Pass::LostRace))
    }

    /// Replicas that share a busy aggregate would keep undoing each other's chains, so they take turns by its lock.
    async fn serve_line(self: Arc<Self>, key: LineKey, collection: C) {
        loop {
            let takes_turns = self.lines.is_contended(&key);
            let _lock = if takes_turns { self.store.lock(collection.clone(), key.1.clone()).await } else { None };
            let unreached = self.run_pass(&key, &collection, takes_turns).await;
            if !self.lines.end_pass(&key, unreached) {
                return;
            }
        }
    }

    /// Step 4: load the aggregate, and the history of each command. Gives the commands that it did not reach.
    async fn run_pass(&self, key: &LineKey, collection: &C, takes_turns: bool) -> Vec<Waiting<C>> {
        let commands = self.lines.take_chain(key);
        if commands.is_empty() {
            return commands;
        }
        let keys = commands.iter().map(|waiting| waiting.command.key.clone()).collect();
        let lookup = Lookup { collection: collection.clone(), aggregate_id: key.1.clone(), commands: keys };
        let loaded = match self.store.load(lookup).await {
            Ok(loaded) => loaded,
            Err(error) => {
                fail(commands, &error);
                return Vec::new();
            }
        };
        if loaded.is_locked && !takes_turns {
            self.lines.note_contention(key);
            return commands;
        }
        let (chain, unreached) = self.decide_in_order(commands, loaded).await;
        self.commit(key, collection, chain).await;
        unreached
    }

    /// Step 5: decide one command after another, until the chain is long enough.
    async fn decide_in_order(
        &self,
        commands: Vec<Waiting<C>>,
        mut loaded: Loaded<C::State>,
    ) -> (Chain<C>, Vec<Waiting<C>>) {
        let mut histories = std::mem::take(&mut loaded.histories).into_iter();
        let mut chain = Chain::on(loaded);
        let mut unreached = Vec::new();
        let began = Instant::now();
        for waiting in commands {
            let history = histories.next().unwrap_or_default();
            let next_step = || waiting.command.trace.resume(self.step(&waiting.command, history, &chain.aggregate));
            let step = if chain.members.is_empty() {
                Some(next_step().await)
            } else if unreached.is_empty() && !chain.is_full() && began.elapsed() < TAKES_MEMBERS_FOR {
                // A handler that is cut short here runs again at the head of the next chain, where it has all its time.
                timeout_at(began + LONGEST_DECIDING, next_step()).await.ok()
            } else {
                None
            };
            match step {
                Some(Step::Final(end)) => waiting.finish(end.map(Pass::Ended)),
                Some(Step::InChain(link)) => chain.add(waiting, link),
                None => unreached.push(waiting),
            }
        }
        (chain, unreached)
    }

    async fn step(&self, command: &Command<C>, history: History, aggregate: &Loaded<C::State>) -> Step<C::State> {
        let place = match Precedent::of(command, history) {
            Precedent::None { place } => place,
            // The new request is recorded too, so that its id cannot be used for something else.
            Precedent::SameCommand(outcome) if command.reply_queue.is_some() => {
                return Step::InChain(Link::without_change(Ok(End::Repeated(outcome))));
            }
            Precedent::SameCommand(outcome) | Precedent::SameRequest(outcome) => {
                return Step::Final(Ok(End::Repeated(outcome)));
            }
            Precedent::Conflict(refusal) => return Step::Final(Ok(End::Refused(refusal))),
        };
        // The age is checked after the load. Otherwise the outcome could be purged between the two, and an old command
        // would look new.
        if let Err(fault) = check_age(&self.node, &*self.store, command.key.request_id, command.issued_at).await {
            return Step::Final(Err(fault));
        }
        let decided = self.decider.decide(command, place, aggregate).await;
        Step::InChain(decided.unwrap_or_else(|fault| Link::without_change(Err(fault))))
    }

    /// Step 6: commit, and only then publish and let the members go.
    ///
    /// If the commit's confirmation is lost, nothing is published. Any rows that were committed are found by the relay's
    /// polling when their lease runs out.
    async fn commit(&self, key: &LineKey, collection: &C, mut chain: Chain<C>) {
        while !chain.members.is_empty() {
            let commit = chain.take_commit(collection.clone(), key.1.clone());
            let to_send = Relay::due_at_once(&commit.rows);
            let result = self.store.commit(commit).await;
            let mut members = std::mem::take(&mut chain.members);
            match result {
                Ok(CommitResult::Committed(lease)) => {
                    to_send.into_iter().for_each(|row| self.relay.send_now(row, lease));
                    members.into_iter().for_each(|(waiting, end)| waiting.finish(end.map(Pass::Ended)));
                }
                Ok(CommitResult::LostRace) => {
                    self.lines.note_contention(key);
                    members.into_iter().for_each(|(waiting, _)| waiting.finish(Ok(Pass::LostRace)));
                }
                // The store refused a lone command's change, which is a rejection like the handler's own.
                Ok(CommitResult::Refused(refusal))
                    if let [(waiting, Ok(End::Decided(outcome)))] = &members[..]
                        && outcome.version.is_some() =>
                {
                    let rejection = Link::rejection(&waiting.command, outcome.place, refusal);
                    chain = Chain::on(Loaded { version: chain.loaded_version, ..Loaded::default() });
                    chain.add(members.remove(0).0, rejection);
                }
                Ok(CommitResult::Refused(refusal)) => {
                    fail(without_ends(members), &StoreError::Permanent(refusal.to_string()));
                }
                Err(error) => fail(without_ends(members), &error),
            }
        }
    }
}

fn without_ends<Member, End>(members: Vec<(Member, End)>) -> Vec<Member> {
    members.into_iter().map(|(member, _)| member).collect()
}

/// An outage is the same for all. Any other error of a shared statement is not held against a command.
fn fail<C: Collection>(commands: Vec<Waiting<C>>, error: &StoreError) {
    let is_each_ones_own = commands.len() == 1 || matches!(error, StoreError::Outage(_));
    for waiting in commands {
        waiting.finish(if is_each_ones_own { Err(error.clone().into()) } else { Ok(Pass::ChainFailed) });
    }
}
