//! A message that waits in the outbox, as a timer, before it returns to its work queue.
//!
//! The broker's own delays are not used: after a restart, a queue that dead-letters on expiry can stall for minutes.

use symbolon_core::Uuid;
use symbolon_wire::names::{self, headers};

use crate::ports::{Message, Row};

// A row has no columns for a message's properties, so they are kept among its headers.
const TYPE: &str = "type";
const MESSAGE_ID: &str = "message_id";
const REPLY_TO: &str = "reply_to";

/// The row that `message` waits in. Its routing key must be its work queue, and a header must name its sender.
pub fn to_row(message: Message) -> Row {
    let mut headers = message.headers;
    for (name, value) in [(TYPE, message.message_type), (MESSAGE_ID, message.message_id), (REPLY_TO, message.reply_to)]
    {
        headers.insert(name.to_owned(), value);
    }
    // PostgreSQL cannot store U+0000, which an error's text or a sender's property may hold.
    for value in headers.values_mut() {
        *value = value.replace('\0', "\u{fffd}");
    }
    Row {
        id: Uuid::now_v7(),
        caller: String::new(),
        routing_key: message.routing_key,
        headers,
        body: message.body,
        generation: 0,
    }
}

/// Whether the row is a waiting message, and not one that the context itself has staged.
pub fn is_postponed(row: &Row) -> bool {
    row.headers.contains_key(headers::CALLER)
}

pub(super) fn to_message(context: &str, row: Row) -> Message {
    let mut headers = row.headers;
    let mut property = |name| headers.remove(name).unwrap_or_default();
    Message {
        exchange: names::due_exchange(context),
        routing_key: row.routing_key,
        message_type: property(TYPE),
        message_id: property(MESSAGE_ID),
        reply_to: property(REPLY_TO),
        headers,
        body: row.body,
        is_background: true,
        ..Message::default()
    }
}
