//! The names of things in the broker. The generator's plan and the runtime both take them from here.

use crate::Role;

/// A context's broker user, and its database and role.
pub fn principal(deployment: &str, context: &str) -> String {
    format!("{deployment}_{context}")
}

/// The environment variable that holds one of a context's settings, such as `BROKER_URL`.
pub fn variable(context: &str, setting: &str) -> String {
    format!("{}_{setting}", context.to_ascii_uppercase())
}

/// The routing key and AMQP `type` of a request or an event.
pub fn key(owner: &str, role: Role, kind: &str) -> String {
    format!("{owner}.{}.{kind}", role.name())
}

/// The routing key and AMQP `type` of the markers of one consumer's checkpoints.
pub fn marker_key(owner: &str, consumer: &str) -> String {
    format!("{owner}.marker.{consumer}")
}

/// The exchange on which a context sends requests and events.
pub fn out_exchange(context: &str) -> String {
    format!("{context}.out")
}

/// The exchange on which an owner replies.
pub fn reply_exchange(owner: &str) -> String {
    format!("{owner}.replies")
}

/// A reply's AMQP `type`.
pub fn reply_type(owner: &str) -> String {
    format!("{owner}.reply")
}

/// What precedes the UUID in a reply address.
pub fn reply_family(caller: &str, owner: &str) -> String {
    format!("reply.{caller}.{owner}.")
}

/// A context's way into its own dead queues and delay queues, each under its own name.
pub fn retry_exchange(context: &str) -> String {
    format!("{context}.retry")
}

/// A context's way to put a message back into one of its work queues, once its wait is over.
pub fn due_exchange(context: &str) -> String {
    format!("{context}.due")
}

/// The internal exchange through which a rejected message reaches its dead queue.
pub fn dead_exchange(context: &str) -> String {
    format!("{context}.dead")
}

/// The internal exchange through which a dead letter is replayed.
pub fn replay_exchange(context: &str) -> String {
    format!("{context}.replay")
}

/// The queue from which `context` takes `owner`'s messages of one role.
pub fn work_queue(context: &str, owner: &str, role: Role) -> String {
    match role {
        Role::Query => format!("{owner}.queries"),
        Role::Command => format!("{owner}.commands"),
        Role::View => format!("{owner}.views"),
        Role::Event => format!("{context}.events.{owner}"),
    }
}

/// Where a work queue's dead letters are kept.
pub fn dead_queue(work_queue: &str) -> String {
    format!("{work_queue}.dead")
}

/// Where a work queue's messages wait before another attempt, if its context has no outbox to keep them in.
pub fn delay_queue(work_queue: &str) -> String {
    format!("{work_queue}.delay")
}

/// The headers of a copy that a context makes of a message, to try it again or to dead-letter it.
pub mod headers {
    /// The context that sent the original.
    pub const CALLER: &str = "x-symbolon-caller";
    /// The one subscription that the copy is for.
    pub const SUBSCRIPTION: &str = "x-symbolon-subscription";
    /// How many attempts have failed.
    pub const ATTEMPTS: &str = "x-symbolon-attempts";
    /// How many times a replica that did not know the message has passed it on.
    pub const PASSES: &str = "x-symbolon-passes";
    /// How often in a row its handler has lacked something that is not there yet.
    pub const WAITS: &str = "x-symbolon-waits";
    /// The last error.
    pub const ERROR: &str = "x-symbolon-error";
}
