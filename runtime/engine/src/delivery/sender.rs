//! The first of the receiver's checks: who really sent a message.
//!
//! The broker's permissions can be walked around, for example with a `CC` header. So a receiver trusts only the login
//! that the broker has verified, together with the exchange that the message came through.

use symbolon_core::Uuid;
use symbolon_wire::names::{self, headers};

use crate::node::Node;
use crate::ports::{Message, Verdict};

/// Why a message reaches no handler and gets no reply.
#[derive(Clone, Copy)]
pub(crate) enum Inadmissible {
    TooLarge,
    NoSender,
    WrongExchange,
    Malformed,
    WrongType,
    NotGranted,
    WrongVisibility,
    ActorNotAllowed,
    ReplyAddress,
}

impl Inadmissible {
    fn label(self) -> &'static str {
        match self {
            Self::TooLarge => "too_large",
            Self::NoSender => "no_sender",
            Self::WrongExchange => "wrong_exchange",
            Self::Malformed => "malformed",
            Self::WrongType => "wrong_type",
            Self::NotGranted => "not_granted",
            Self::WrongVisibility => "wrong_visibility",
            Self::ActorNotAllowed => "actor_not_allowed",
            Self::ReplyAddress => "reply_address",
        }
    }

    pub(crate) fn dead_letter(self, node: &Node, message: &Message) -> Verdict {
        let reason = self.label();
        // The sender chose this text, so it is logged only if it is an id.
        let message_id = Uuid::try_parse(&message.message_id).ok().map(tracing::field::display);
        tracing::warn!(
            reason,
            user = message.user_id,
            exchange = message.exchange,
            message_id,
            "a message was refused and dead-lettered"
        );
        node.metrics.count_inadmissible(reason);
        Verdict::DeadLetter
    }
}

/// The context that sent a message.
pub(crate) fn verified_sender<'a>(node: &Node, message: &'a Message) -> Result<&'a str, Inadmissible> {
    if message.body.len() > node.limits.message_bytes {
        return Err(Inadmissible::TooLarge);
    }
    let publisher = node.context_of(&message.user_id).ok_or(Inadmissible::NoSender)?;
    // Only a context itself can write to its exchange. Its login on a message from any other exchange means that
    // somebody has rerouted the message, except in the two cases below.
    if message.exchange == names::out_exchange(publisher) {
        return Ok(publisher);
    }
    // The two other ways in are our own retry and an operator's replay. No other context can write to either.
    let is_retry = message.exchange == names::due_exchange(node.context_name());
    let is_replay = message.exchange == names::replay_exchange(node.context_name());
    // A copy that we made ourselves names the original sender in a header.
    let original_sender = message.headers.get(headers::CALLER).filter(|_| publisher == node.context_name());
    match original_sender {
        Some(sender) if is_retry || is_replay => Ok(sender),
        None if is_replay => Ok(publisher),
        _ => Err(Inadmissible::WrongExchange),
    }
}
