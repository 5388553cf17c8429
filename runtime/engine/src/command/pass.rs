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
use super::lines::{LineKey, Lines, Waiting};
use super::validation::Command;
use crate::delivery::{Setback, check_age, contain_now};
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

    /// Waits in the aggregate's line until a pass has ended `command`.
    pub(super) async fn join(self: &Arc<Self>, key: &LineKey, command: &Arc<Command<C>>) -> Result<End, Fault> {
        contain_now(|| command.registration.handler.check_ready())??;
        let (result, ended) = oneshot::channel();
        if self.lines.join(key, Waiting::new(Arc::clone(command), result)) {
            let collection = command.registration.collection.clone();
            self.node.spawn_work(Arc::clone(self).serve_line(key.clone(), collection));
        }
        // A line is dropped only when the replica halts.
        ended.await.unwrap_or(Ok(End::Unfinished(Setback::Busy)))
    }

    /// Replicas that share a busy aggregate would keep undoing each other's chains, so they take turns by its lock.
    async fn serve_line(self: Arc<Self>, key: LineKey, collection: C) {
        loop {
            let takes_turns = self.lines.is_contended(&key);
            let _lock = if takes_turns { self.store.lock(collection.clone(), key.1.clone()).await } else { None };
            let unfinished = self.run_pass(&key, &collection, takes_turns).await;
            if !self.lines.end_pass(&key, unfinished) {
                return;
            }
        }
    }

    /// Step 4: load the aggregate, and the history of each command. Gives the commands that need another pass.
    async fn run_pass(&self, key: &LineKey, collection: &C, takes_turns: bool) -> Vec<Waiting<C>> {
        let commands = self.lines.take_chain(key);
        if commands.is_empty() {
            return commands;
        }
        let keys = commands.iter().map(|waiting| waiting.command.key.clone()).collect();
        let lookup = Lookup { collection: collection.clone(), aggregate_id: key.1.clone(), commands: keys };
        let loaded = match self.store.load(lookup).await {
            Ok(loaded) => loaded,
            Err(error) => return fail(commands, &error),
        };
        if loaded.is_locked && !takes_turns {
            self.lines.note_contention(key);
            return commands;
        }
        let (chain, unreached) = self.decide_in_order(commands, loaded).await;
        let mut unfinished = self.commit(key, collection, chain).await;
        unfinished.extend(unreached);
        unfinished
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
        for (index, waiting) in commands.into_iter().enumerate() {
            let history = histories.next().unwrap_or_default();
            let next_step = || waiting.command.trace.resume(self.step(&waiting.command, history, &chain.aggregate));
            let step = if index == 0 {
                Some(next_step().await)
            } else if unreached.is_empty() && !chain.is_full() && began.elapsed() < TAKES_MEMBERS_FOR {
                // A handler that is cut short here runs again at the head of the next chain, where it has all its time.
                timeout_at(began + LONGEST_DECIDING, next_step()).await.ok()
            } else {
                None
            };
            match step {
                Some(Step::Final(end)) => waiting.finish(end),
                // It failed on a state that is committed. A lost race must not spare it the attempt.
                Some(Step::InChain(Link { end: Err(fault), .. })) if chain.is_unchanged() => waiting.finish(Err(fault)),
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

    /// Step 6: commit, and only then publish and let the members go. Gives those that need another pass.
    ///
    /// If the commit's confirmation is lost, nothing is published. Any rows that were committed are found by the relay's
    /// polling when their lease runs out.
    async fn commit(&self, key: &LineKey, collection: &C, mut chain: Chain<C>) -> Vec<Waiting<C>> {
        while !chain.members.is_empty() {
            let commit = chain.take_commit(collection.clone(), key.1.clone());
            let to_send = Relay::due_at_once(&commit.rows);
            let result = self.store.commit(commit).await;
            let mut members = std::mem::take(&mut chain.members);
            match result {
                Ok(CommitResult::Committed(lease)) => {
                    to_send.into_iter().for_each(|row| self.relay.send_now(row, lease));
                    members.into_iter().for_each(|(waiting, end)| waiting.finish(end));
                }
                Ok(CommitResult::LostRace) => {
                    self.lines.note_contention(key);
                    self.node.metrics.command_reruns.inc_by(members.len() as u64);
                    let mut losers = without_ends(members);
                    losers.iter_mut().for_each(|waiting| waiting.lost_races += 1);
                    return losers;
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
                    return fail(without_ends(members), &StoreError::Permanent(refusal.to_string()));
                }
                Err(error) => return fail(without_ends(members), &error),
            }
        }
        Vec::new()
    }
}

fn without_ends<Member, End>(members: Vec<(Member, End)>) -> Vec<Member> {
    members.into_iter().map(|(member, _)| member).collect()
}

/// An outage is the same for all. Any other error of a shared statement is held against no command: they are given back,
/// to go on one by one.
fn fail<C: Collection>(mut commands: Vec<Waiting<C>>, error: &StoreError) -> Vec<Waiting<C>> {
    if commands.len() == 1 || matches!(error, StoreError::Outage(_)) {
        commands.drain(..).for_each(|waiting| waiting.finish(Err(error.clone().into())));
    }
    commands.iter_mut().for_each(|waiting| waiting.must_go_alone = true);
    commands
}
