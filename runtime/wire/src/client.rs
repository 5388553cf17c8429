//! The typed half of a call. The [`Transport`] does the rest.

use prost::Message;
use prost::bytes::Bytes;
use symbolon_core::{BoxFuture, Call, CallError, Code, CommandCall, Committed, Enumeration, Uuid};

use crate::{Checked, Invalid, Typed, decode, encode};

/// Carries an encoded request to its owner and brings the answer back, retries included.
pub trait Transport: Send + Sync {
    /// `key` names the request's kind. A business rejection comes back as a refusal with [`Code::Rejected`].
    fn send<'a>(&'a self, key: &'a str, request: Outgoing) -> BoxFuture<'a, Result<Answer, CallError>>;
}

/// A checked request, not yet in an envelope: each attempt gets its own.
#[derive(Debug)]
pub struct Outgoing {
    /// The caller's options.
    pub call: Call,
    /// What a command has and a query has not.
    pub target: Option<Target>,
    /// The encoded message.
    pub payload: Vec<u8>,
}

/// The part of a [`CommandCall`] that only commands have.
#[derive(Debug)]
pub struct Target {
    /// The aggregate that the command may change.
    pub aggregate_id: String,
    /// The same on every attempt.
    pub command_id: Uuid,
    /// The version that the aggregate must have.
    pub expected_version: Option<u64>,
}

/// A success, not yet decoded.
#[derive(Debug)]
pub struct Answer {
    /// The encoded response.
    pub response: Bytes,
    /// The aggregate's version after a command.
    pub version: Option<u64>,
}

impl<M, Response, Rejection> Typed<M, Response, Rejection>
where
    M: Checked + Message,
    Response: Checked + Message + Default,
    Rejection: Enumeration,
{
    /// Sends a query.
    pub fn send_query<'a>(
        &'static self,
        transport: &'a dyn Transport,
        call: Call,
        query: M::Plain,
    ) -> BoxFuture<'a, Result<Response::Plain, CallError<Rejection>>> {
        Box::pin(async move { Ok(self.exchange(transport, call, None, query).await?.0) })
    }

    /// Sends a command and waits for its outcome.
    pub fn send_command<'a>(
        &'static self,
        transport: &'a dyn Transport,
        call: CommandCall,
        command: M::Plain,
    ) -> BoxFuture<'a, Result<Committed<Response::Plain>, CallError<Rejection>>> {
        let CommandCall { call, aggregate_id, command_id, expected_version, .. } = call;
        let target = Target { aggregate_id, command_id, expected_version };
        Box::pin(async move {
            let (response, version) = self.exchange(transport, call, Some(target), command).await?;
            let version = version.ok_or_else(|| unreadable(Invalid::malformed("it has no version")))?;
            Ok(Committed { response, version })
        })
    }

    async fn exchange(
        &'static self,
        transport: &dyn Transport,
        call: Call,
        target: Option<Target>,
        message: M::Plain,
    ) -> Result<(Response::Plain, Option<u64>), CallError<Rejection>> {
        let payload = encode::<M>(message).map_err(|invalid| CallError::Refused(invalid.into()))?;
        let request = Outgoing { call, target, payload };
        let answer = transport.send(self.kind.key, request).await.map_err(with_rejection)?;
        Ok((decode::<Response>(answer.response).map_err(unreadable)?, answer.version))
    }
}

fn unreadable<R>(invalid: Invalid) -> CallError<R> {
    CallError::OutcomeUnknown(format!("the reply breaks its contract: {invalid}"))
}

fn with_rejection<R: Enumeration>(error: CallError) -> CallError<R> {
    match error {
        CallError::Refused(refusal) => match R::from_name(&refusal.reason) {
            Some(reason) if refusal.code == Code::Rejected => CallError::Rejected(reason),
            _ => CallError::Refused(refusal),
        },
        CallError::NotSent(cause) => CallError::NotSent(cause),
        CallError::OutcomeUnknown(cause) => CallError::OutcomeUnknown(cause),
    }
}
