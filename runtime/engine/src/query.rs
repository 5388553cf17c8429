//! A query, from delivery to acknowledgement. Nothing is stored, and a failure is answered rather than retried.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use symbolon_core::{Code, Fault, Refusal};
use symbolon_wire::metadata::CommandMetadata;
use symbolon_wire::{Bytes, Failure, Role, names};

use crate::delivery::{Pipeline, contain};
use crate::manifest::Name;
use crate::node::Node;
use crate::ports::{Message, Verdict};
use crate::registry::{QueryHandler, QueryRegistration};
use crate::request::{Admission, Admitted, Recognised, ReplyTo, internal_error, metadata};
use crate::telemetry::{Handled, truncated};

/// How long a reply may wait for the broker, however distant the caller's deadline.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct QueryPipeline {
    node: Arc<Node>,
    queue: String,
    admission: Admission,
    /// By key.
    handlers: HashMap<Name, Box<dyn QueryHandler>>,
}

impl Pipeline for QueryPipeline {
    fn queue(&self) -> &str {
        &self.queue
    }

    async fn handle(&self, message: Message) -> Verdict {
        self.admission.admit_and(&message, |admitted| self.answer(&message.reply_to, admitted)).await
    }
}

impl QueryPipeline {
    /// `role` is that of queries or of views, which have a queue each.
    pub(crate) fn new(node: &Arc<Node>, role: Role, registrations: Vec<QueryRegistration>) -> Self {
        Self {
            node: Arc::clone(node),
            queue: names::work_queue(node.context_name(), node.context_name(), role),
            admission: Admission::new(node, role),
            handlers: registrations.into_iter().map(|each| (each.key, each.handler)).collect(),
        }
    }

    async fn answer(&self, address: &str, admitted: Admitted<'_>) -> Handled {
        let longest = self.node.limits.handler_timeout.saturating_add(REPLY_TIMEOUT);
        let reply_to = ReplyTo::new(&self.node, address, &admitted.metadata, longest);
        if reply_to.time_left().is_zero() {
            return Handled::Expired;
        }
        let (handled, envelope) = match self.run_handler(admitted.recognised, &admitted.metadata, &reply_to).await {
            Ok(envelope) => (Handled::Ok, envelope),
            Err(refusal) => (Handled::Refused(refusal.code), reply_to.refusal_envelope(refusal)),
        };
        if reply_to.time_left().is_zero() {
            return Handled::Expired;
        }
        if reply_to.send(envelope).await { handled } else { Handled::Undeliverable }
    }

    async fn run_handler(
        &self,
        query: Option<Recognised<'_>>,
        metadata: &CommandMetadata,
        reply_to: &ReplyTo<'_>,
    ) -> Result<Bytes, Refusal> {
        let unknown = || Refusal::new(Code::Unavailable, "this replica does not know the kind yet");
        let query = query.ok_or_else(unknown)?;
        let handler = self.handlers.get(&query.kind.key).ok_or_else(unknown)?;
        let cx = metadata::handler_context(query.caller, metadata, true, self.node.clock.now())?;

        let limits = &self.node.limits;
        let time_limit = reply_to.time_left().min(limits.handler_timeout);
        let response = match contain(time_limit, async { handler.answer(&cx, query.payload).await }).await {
            Ok(Ok(response)) => response,
            Ok(Err(Failure::Refused(refusal))) => return Err(refusal),
            Ok(Err(Failure::Fault(fault))) | Err(fault) => return Err(log_and_conceal(&fault)),
        };
        let envelope = reply_to.response_envelope(query.kind, &response, None);
        if envelope.len() > limits.message_bytes {
            let too_large = format!("the response is larger than the limit of {} bytes", limits.message_bytes);
            return Err(log_and_conceal(&Fault::permanent(too_large)));
        }
        Ok(envelope)
    }
}

/// The caller learns only whether asking again may help.
fn log_and_conceal(fault: &Fault) -> Refusal {
    tracing::error!(error = truncated(fault), passing = fault.is_passing(), "a query failed");
    if fault.is_passing() { Refusal::new(Code::Unavailable, "the owner cannot answer now") } else { internal_error() }
}
