//! A message that waits in the outbox: a retry before it returns to its work queue, or a reply that the broker has not
//! taken yet.
//!
//! The broker's own delays are not used: after a restart, a queue that dead-letters on expiry can stall for minutes.

use symbolon_core::Uuid;
use symbolon_wire::names;

use crate::ports::{Message, Row};

// A row has no columns for a message's properties, so they are kept among its headers.
const TYPE: &str = "type";
const MESSAGE_ID: &str = "message_id";
const REPLY_TO: &str = "reply_to";

/// The row that `message` waits in. A retry's routing key must be its work queue, and a header must name its sender.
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
    Row { id: Uuid::now_v7(), routing_key: message.routing_key, headers, body: message.body }
}

/// Whether the row is a waiting message, and not one that a handler has staged.
pub(super) fn is_postponed(row: &Row) -> bool {
    row.headers.contains_key(TYPE)
}

pub(super) fn is_retry(row: &Row) -> bool {
    row.headers.contains_key(names::headers::CALLER)
}

pub(super) fn to_message(context: &str, row: Row) -> Message {
    let is_reply = !is_retry(&row);
    let mut headers = row.headers;
    let [message_type, message_id, reply_to] =
        [TYPE, MESSAGE_ID, REPLY_TO].map(|name| headers.remove(name).unwrap_or_default());
    if is_reply {
        return Message::reply(context, &row.routing_key, &message_id, headers, row.body);
    }
    Message {
        exchange: names::due_exchange(context),
        routing_key: row.routing_key,
        message_type,
        message_id,
        reply_to,
        headers,
        body: row.body,
        is_background: true,
        ..Message::default()
    }
}
