//! A broker, as one context's user sees it.
#![expect(missing_docs)]

use std::collections::BTreeMap;

use symbolon_core::BoxFuture;
use symbolon_wire::Bytes;

/// Only headers with text values.
pub type Headers = BTreeMap<String, String>;

/// An absent property is empty.
#[derive(Clone, Default)]
pub struct Message {
    pub exchange: String,
    pub routing_key: String,
    /// The AMQP `type`.
    pub label: String,
    pub message_id: String,
    pub correlation_id: String,
    pub reply_to: String,
    /// Verified by the broker. On publishing, the adaptor sets it.
    pub user_id: String,
    pub headers: Headers,
    pub body: Bytes,
    /// Nobody waits for it, so it may wait a moment for others.
    pub is_unhurried: bool,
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
    Unknown(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Acknowledge,
    /// Into the queue's dead-letter exchange.
    Reject,
}

/// One that is never settled comes again after its consumer closes.
pub struct Delivery {
    pub message: Message,
    pub redelivered: bool,
    pub settle: Box<dyn FnOnce(Verdict) + Send>,
}

/// It holds no credential and no payload.
#[derive(Clone, Debug)]
pub struct BrokerError {
    pub cause: String,
    /// The broker refuses the login or a setting, so waiting will not help.
    pub is_permanent: bool,
}

pub trait Broker: Send + Sync {
    fn publish(&self, message: Message) -> BoxFuture<'_, Published>;

    /// Consumes a work queue, one unsettled message at a time until it is widened.
    fn consume<'a>(&'a self, queue: &'a str) -> BoxFuture<'a, Result<Box<dyn Consumer>, BrokerError>>;

    /// Declares an exclusive queue named `address`, binds it under that key, and consumes it
    /// without settlement.
    fn listen<'a>(
        &'a self,
        exchange: &'a str,
        address: &'a str,
    ) -> BoxFuture<'a, Result<Box<dyn Consumer>, BrokerError>>;

    fn close(&self) -> BoxFuture<'_, ()>;
}

pub trait Consumer: Send {
    /// `None` once the consumer is cancelled, its queue deleted or its connection lost. Dropping
    /// the future loses nothing.
    fn next(&mut self) -> BoxFuture<'_, Option<Delivery>>;

    /// Allows `more` further unsettled messages.
    fn widen(&mut self, more: u16) -> BoxFuture<'_, ()>;

    /// Asks for no more. Those on their way still arrive.
    fn cancel(&mut self) -> BoxFuture<'_, ()>;

    /// Sends the settlements made so far, and gives the rest back to the queue.
    fn close(self: Box<Self>) -> BoxFuture<'static, ()>;
}
