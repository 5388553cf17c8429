//! A broker, as one context's user sees it.

use std::collections::BTreeMap;

use symbolon_core::BoxFuture;
use symbolon_wire::{Bytes, names};

/// Only headers with text values.
pub type Headers = BTreeMap<String, String>;

/// One AMQP message. A property that is absent is empty.
#[derive(Clone, Default)]
pub struct Message {
    /// The exchange that it is published to, or came through.
    pub exchange: String,
    /// What that exchange routes it by.
    pub routing_key: String,
    /// The AMQP `type`. It names the kind, and stays the same when a retry changes the routing key.
    pub message_type: String,
    /// The request's id, or the event's.
    pub message_id: String,
    /// In a reply, the id of the request that it answers.
    pub correlation_id: String,
    /// In a request, where its reply goes.
    pub reply_to: String,
    /// The sender's login, which the broker has verified. On publishing, the adaptor sets it.
    pub user_id: String,
    /// Trace context, and what a retry remembers.
    pub headers: Headers,
    /// An envelope.
    pub body: Bytes,
    /// Nobody waits for it, so the adaptor may keep it back for a moment to fill a batch.
    pub is_background: bool,
}

impl Message {
    pub(crate) fn reply(owner: &str, address: &str, request_id: &str, headers: Headers, body: Bytes) -> Self {
        Self {
            exchange: names::reply_exchange(owner),
            routing_key: address.to_owned(),
            message_type: names::reply_type(owner),
            message_id: request_id.to_owned(),
            correlation_id: request_id.to_owned(),
            headers,
            body,
            ..Self::default()
        }
    }
}

/// What became of a persistent, mandatory, confirmed publication.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Published {
    /// At least one queue has it.
    Routed,
    /// No queue is bound for it.
    Returned,
    /// It was not handed to the broker.
    NotSent(String),
    /// A queue may have it.
    Unconfirmed(String),
}

/// How a delivery is settled with the broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The broker forgets it.
    Acknowledge,
    /// The broker moves it to the dead queue.
    DeadLetter,
}

/// A message from a queue. One that is never settled comes again after its consumer closes.
pub struct Delivery {
    /// What was delivered.
    pub message: Message,
    /// Whether some consumer has had it before.
    pub redelivered: bool,
    /// Tells the broker what became of it.
    pub settle: Box<dyn FnOnce(Verdict) + Send>,
}

/// Why the broker could not be used.
#[derive(Clone, Debug)]
pub struct BrokerError {
    /// It holds no credential and no payload.
    pub cause: String,
    /// The broker refuses the login or a setting, so waiting will not help.
    pub is_permanent: bool,
}

/// A message broker, as one context's login sees it.
pub trait Broker: Send + Sync {
    /// Publishes one message, and waits for the broker's confirm.
    fn publish(&self, message: Message) -> BoxFuture<'_, Published>;

    /// Consumes a work queue, with a prefetch of one.
    fn consume<'a>(&'a self, queue: &'a str) -> BoxFuture<'a, Result<Box<dyn Consumer>, BrokerError>>;

    /// Declares an exclusive queue named `address`, binds it under that key, and consumes it. Its deliveries need no
    /// settling.
    fn listen<'a>(
        &'a self,
        exchange: &'a str,
        address: &'a str,
    ) -> BoxFuture<'a, Result<Box<dyn Consumer>, BrokerError>>;

    /// Closes the connections that consumers do not own.
    fn close(&self) -> BoxFuture<'_, ()>;
}

/// The deliveries of one queue.
pub trait Consumer: Send {
    /// `None` once the consumer is cancelled, its queue deleted or its connection lost. Dropping
    /// the future loses nothing.
    fn next(&mut self) -> BoxFuture<'_, Option<Delivery>>;

    /// Allows `more` further deliveries to be unsettled at once.
    fn raise_prefetch(&mut self, more: u16) -> BoxFuture<'_, ()>;

    /// Asks for no more. Those on their way still arrive.
    fn cancel(&mut self) -> BoxFuture<'_, ()>;

    /// Sends the verdicts given so far, and gives the other deliveries back to the queue.
    fn close(self: Box<Self>) -> BoxFuture<'static, ()>;
}
