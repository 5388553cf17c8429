//! A command, from delivery to acknowledgement. `coordinator` decides and commits it.

mod coordinator;
mod rows;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use symbolon_core::{CommandContext, Fault, Refusal, Timestamp};
use symbolon_wire::metadata::CommandMetadata;
use symbolon_wire::{Bytes, Owner, Role, names};

use super::admission::{Admitted, Gate, Known};
use super::fingerprint::Fingerprint;
use super::reply::{ReplyTo, internal};
use super::retry::{DEAD, Unfinished};
use super::staging::Staging;
use super::turns::Turns;
use super::{Dispatcher, request};
use crate::aggregates::{Decider, is_aggregate_id};
use crate::clock::{FURTHEST_AHEAD, until};
use crate::node::Node;
use crate::ports::store::Store;
use crate::ports::{Message, Verdict};
use crate::relay::Relay;

/// The longest that a reply is worth sending, however distant the caller's deadline.
const LONGEST_REPLY_LIFE: Duration = Duration::from_secs(300);

pub(crate) struct Commands {
    node: Arc<Node>,
    queue: String,
    gate: Gate,
    /// By field number.
    deciders: HashMap<u32, Box<dyn Decider>>,
    staging: Staging,
    store: Arc<dyn Store>,
    relay: Arc<Relay>,
    turns: Turns,
}

/// A valid command of a known kind.
struct Command<'a> {
    decider: &'a dyn Decider,
    cx: CommandContext,
    issued_at: Timestamp,
    expected_version: Option<u64>,
    payload: Bytes,
    fingerprint: Fingerprint,
    /// `None` for a one-way command.
    reply: Option<&'a Reply<'a>>,
}

struct Reply<'a> {
    to: ReplyTo<'a>,
    address: &'a str,
    expiry: Timestamp,
}

/// How handling ended.
enum End {
    /// What had to be committed has been, and its reply is in the outbox. Holds the outcome to count.
    Committed(&'static str),
    /// This very request was answered before, with these bytes.
    Answered(Bytes),
    /// An answer that changes nothing and is not stored.
    Refused(Refusal),
    Failed(Fault),
    /// Its aggregate is too busy for now.
    Crowded,
    /// A newer replica may know its kind.
    Unknown,
}

impl Commands {
    pub(crate) fn new(
        node: &Arc<Node>,
        owner: &'static Owner,
        deciders: Vec<Box<dyn Decider>>,
        relay: Arc<Relay>,
    ) -> Self {
        // With no delay queue to step aside into, a crowd can only wait.
        let longest_queue =
            if node.manifest.retry_seconds.is_empty() { usize::MAX } else { usize::from(node.limits.concurrency / 2) };
        Self {
            node: Arc::clone(node),
            queue: names::work_queue(owner.name, owner.name, Role::Command),
            gate: Gate::new(node, owner, Role::Command),
            deciders: deciders.into_iter().map(|decider| (decider.kind().number, decider)).collect(),
            staging: Staging::new(node),
            store: Arc::clone(&relay.store),
            relay,
            turns: Turns::new(longest_queue),
        }
    }

    /// The verdict, and the outcome to count.
    async fn settle(
        &self,
        message: &Message,
        Admitted { sender, metadata, known }: Admitted,
    ) -> (Verdict, &'static str) {
        let (node, address) = (&*self.node, message.reply_to.as_str());
        let expiry = request::expiry(node, &metadata, LONGEST_REPLY_LIFE);
        let reply = (!address.is_empty()).then(|| Reply {
            to: ReplyTo::new(node, address, &metadata.request_id),
            address,
            expiry,
        });
        let unfinished = Unfinished { node, queue: &self.queue, sender: &sender, subscription: None, message };

        let fault = match (self.handle(known, &metadata, reply.as_ref()).await, &reply) {
            (End::Committed(outcome), _) => return (Verdict::Acknowledge, outcome),
            (End::Answered(body), reply) => {
                if let Some(reply) = reply {
                    reply.to.send(body, expiry).await;
                }
                return (Verdict::Acknowledge, "duplicate");
            }
            (End::Refused(refusal), Some(reply)) => {
                let outcome = refusal.code.name();
                reply.to.send(reply.to.refusal(refusal), expiry).await;
                return (Verdict::Acknowledge, outcome);
            }
            // Nobody waits for a one-way command's refusal, so it goes where somebody will see it.
            (End::Refused(refusal), None) => Fault::permanent(refusal),
            (End::Crowded, _) if let Some(verdict) = unfinished.step_aside().await => return (verdict, "delayed"),
            (End::Unknown, _) if let Some(verdict) = unfinished.pass_on().await => return (verdict, "delayed"),
            (End::Unknown, _) => Fault::passing("this replica does not know the kind yet"),
            (End::Crowded, _) => Fault::passing("its aggregate is too busy"),
            (End::Failed(fault), _) => fault,
        };
        let (verdict, outcome) = unfinished.failed(&fault).await;
        if let Some(reply) = reply.filter(|_| outcome == DEAD) {
            reply.to.send(reply.to.refusal(internal()), expiry).await;
        }
        (verdict, outcome)
    }

    async fn handle(&self, known: Option<Known>, metadata: &CommandMetadata, reply: Option<&Reply<'_>>) -> End {
        let Some((decider, known)) = known.and_then(|known| Some((&**self.deciders.get(&known.kind.number)?, known)))
        else {
            return End::Unknown;
        };
        let (cx, issued_at) = match validate(known.caller, metadata, reply.is_some(), self.node.clock.now()) {
            Ok(valid) => valid,
            Err(refusal) => return End::Refused(refusal),
        };
        let fingerprint = Fingerprint::of(decider, metadata, &known.payload);
        let Some(_turn) = self.turns.take(decider.home().name, &cx.aggregate_id).await else { return End::Crowded };
        self.coordinate(Command {
            decider,
            cx,
            issued_at,
            expected_version: metadata.expected_version,
            payload: known.payload,
            fingerprint,
            reply,
        })
        .await
    }
}

fn validate(
    caller: &'static str,
    metadata: &CommandMetadata,
    awaits_reply: bool,
    now: Timestamp,
) -> Result<(CommandContext, Timestamp), Refusal> {
    let request = request::context(caller, metadata, awaits_reply, now)?;
    let command_id = request::uuid(&metadata.command_id, "command_id")?;
    if !is_aggregate_id(&metadata.aggregate_id) {
        return Err(Refusal::invalid_argument("metadata.aggregate_id", "it must be 1 to 255 bytes, without U+0000"));
    }
    let issued_at = request::time(metadata.issued_at, "issued_at")?;
    if until(issued_at, now) > FURTHEST_AHEAD {
        return Err(Refusal::invalid_argument(
            "metadata.issued_at",
            "it is more than an hour ahead of the owner's clock",
        ));
    }
    Ok((CommandContext { request, command_id, aggregate_id: metadata.aggregate_id.clone() }, issued_at))
}

impl Dispatcher for Commands {
    async fn dispatch(&self, message: Message) -> Verdict {
        request::observed(&self.node, &self.gate, &message, |admitted| self.settle(&message, admitted)).await
    }
}
