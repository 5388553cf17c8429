//! A command, from delivery to acknowledgement. Each function is one step, and calls the one below it. Steps 4 to 6,
//! which load, decide and commit, are in `pass.rs`.
//!
//! There is one remedy for a lost race, and for a commit whose confirmation was lost: start again at the load. If the
//! commit did go through, the load finds its outcome, and the handler does not run again. If it did not, the command is
//! decided afresh. And if it is still under way, the database lets only one of the two commits win.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use prost::Message as _;
use symbolon_core::{Fault, Refusal};
use symbolon_wire::metadata::{CommandMetadata, RequestError};
use symbolon_wire::{Role, names};

use super::decision::End;
use super::pass::Passes;
use super::validation::Command;
use crate::delivery::{Pipeline, Setback, Unfinished, WorkQueue};
use crate::manifest::{Kind, Name};
use crate::node::Node;
use crate::outbox::Relay;
use crate::ports::{Collection, Message, Outcome, Store, Verdict};
use crate::registry::CommandRegistration;
use crate::request::{Admission, Admitted, Recognised, ReplyTo, internal_error};
use crate::telemetry::Handled;

/// The longest that a reply is worth sending, however distant the caller's deadline.
const LONGEST_REPLY_LIFETIME: Duration = Duration::from_secs(300);

pub(crate) struct CommandPipeline<C: Collection> {
    node: Arc<Node>,
    queue: WorkQueue,
    admission: Admission,
    /// By key, each with its collection's name.
    registrations: HashMap<Name, (Arc<CommandRegistration<C>>, Name)>,
    passes: Arc<Passes<C>>,
}

impl<C: Collection> Pipeline for CommandPipeline<C> {
    fn queue(&self) -> &str {
        &self.queue.name
    }

    /// Step 1: the receiver's checks. The worker acknowledges the delivery only after all the other steps.
    async fn handle(&self, message: Message) -> Verdict {
        self.admission.admit_and(&message, |admitted| self.run_and_settle(&message, admitted)).await
    }
}

impl<C: Collection> CommandPipeline<C> {
    pub(crate) fn new(
        node: &Arc<Node>,
        registrations: Vec<CommandRegistration<C>>,
        store: &Arc<dyn Store<C>>,
        relay: &Arc<Relay>,
    ) -> Self {
        let name = names::work_queue(node.context_name(), node.context_name(), Role::Command);
        let by_key = registrations.into_iter().map(|each| {
            let collection_name = Name::from(each.collection.name());
            (each.key.clone(), (Arc::new(each), collection_name))
        });
        Self {
            node: Arc::clone(node),
            queue: WorkQueue { node: Arc::clone(node), name, outbox: store.clone() },
            admission: Admission::new(node, Role::Command),
            registrations: by_key.collect(),
            passes: Passes::new(node, store, relay),
        }
    }

    /// Step 2: run the command, and then do whatever its end still needs before the delivery may be acknowledged.
    async fn run_and_settle(&self, message: &Message, admitted: Admitted<'_>) -> Handled {
        let is_one_way = message.reply_to.is_empty();
        let reply_to = (!is_one_way)
            .then(|| ReplyTo::new(&self.node, &message.reply_to, &admitted.metadata, LONGEST_REPLY_LIFETIME));
        let reply_to = reply_to.as_ref();

        let settled = match admitted.recognised {
            Some(request) => {
                let kind = request.kind;
                let end = self.wait_in_line(request, &admitted.metadata, reply_to).await;
                self.answer(kind, end, reply_to).await
            }
            None => Err(Setback::UnknownKind),
        };
        let setback = match settled {
            Ok(handled) => return handled,
            Err(setback) => setback,
        };
        let unfinished = Unfinished { queue: &self.queue, message, sender: admitted.sender, subscription: None };
        let handled = unfinished.set_aside(setback).await;
        if let (Handled::DeadLettered, Some(reply_to)) = (handled, reply_to) {
            reply_to.send(reply_to.refusal_envelope(internal_error())).await;
        }
        handled
    }

    /// Step 3: validate the metadata, and wait in the aggregate's line until a pass ends the command.
    async fn wait_in_line(
        &self,
        request: Recognised<'_>,
        metadata: &CommandMetadata,
        reply_to: Option<&ReplyTo<'_>>,
    ) -> End {
        let Some((registration, collection_name)) = self.registrations.get(&request.kind.key) else {
            return End::Unfinished(Setback::UnknownKind);
        };
        let command =
            match Command::validate(&self.node, registration, request, metadata, reply_to.map(ReplyTo::queue_id)) {
                Ok(command) => Arc::new(command),
                Err(refusal) => return End::Refused(refusal),
            };
        let line = (collection_name.clone(), command.cx.aggregate_id.clone());
        // If the connection breaks anywhere in a pass, even during its commit, this makes the whole pass again.
        self.queue.retry_through_outage(|| self.passes.join(&line, &command)).await.unwrap_or_else(End::Unfinished)
    }

    /// Step 7: reply. The delivery is not acknowledged before, so after a crash it comes again and finds its outcome.
    async fn answer(&self, kind: &Kind, end: End, reply_to: Option<&ReplyTo<'_>>) -> Result<Handled, Setback> {
        let is_repeat = matches!(end, End::Repeated(_));
        let answer = match end {
            End::Decided(outcome) | End::Repeated(outcome) if outcome.version.is_some() => Ok(outcome),
            End::Decided(rejection) | End::Repeated(rejection) => Err(stored_refusal(&rejection)?),
            End::Refused(refusal) => Err(refusal),
            End::Unfinished(setback) => return Err(setback),
        };
        let handled = match &answer {
            _ if is_repeat => Handled::Duplicate,
            Ok(_) => Handled::Ok,
            Err(refusal) => Handled::Refused(refusal.code),
        };
        let Some(reply_to) = reply_to else {
            // Nobody waits for a one-way command's refusal, so it goes to the dead queue, where an operator sees it.
            return answer.map(|_| handled).map_err(|refusal| Setback::Failed(Fault::permanent(refusal)));
        };
        let envelope = match answer {
            Ok(success) => reply_to.response_envelope(kind, &success.answer, success.version),
            Err(refusal) => reply_to.refusal_envelope(refusal),
        };
        reply_to.send_or_postpone(envelope, &*self.queue.outbox).await;
        Ok(handled)
    }
}

fn stored_refusal(rejection: &Outcome) -> Result<Refusal, Setback> {
    let decoded = RequestError::decode(rejection.answer.clone());
    decoded.map(Refusal::from).map_err(|error| Setback::Failed(Fault::permanent(error)))
}
