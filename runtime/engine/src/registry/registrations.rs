//! Which handler serves which kind.

use std::sync::Arc;

use super::handlers::{CommandHandler, EventHandler, Observer, QueryHandler};
use crate::manifest::Name;
use crate::ports::Collection;

/// All that one replica serves.
pub struct Registry<C: Collection> {
    /// One for each query that the context offers, and for each view.
    pub queries: Vec<QueryRegistration>,
    /// One for each command that it offers.
    pub commands: Vec<CommandRegistration<C>>,
    /// At least one for each event that it receives.
    pub subscriptions: Vec<Subscription<C>>,
    /// It sees what arrives in the event queues.
    pub observer: Option<Arc<dyn Observer>>,
}

impl<C: Collection> Default for Registry<C> {
    fn default() -> Self {
        Self { queries: Vec::new(), commands: Vec::new(), subscriptions: Vec::new(), observer: None }
    }
}

/// The handler of one query.
pub struct QueryRegistration {
    /// The query's key.
    pub key: Name,
    /// What answers it.
    pub handler: Box<dyn QueryHandler>,
}

/// The handler of one command.
pub struct CommandRegistration<C: Collection> {
    /// The command's key.
    pub key: Name,
    /// Where its aggregates are kept.
    pub collection: C,
    /// What decides it.
    pub handler: Box<dyn CommandHandler<C::State>>,
}

/// One named handler of one event. Each has its own receipts and its own retries.
pub struct Subscription<C: Collection> {
    /// It is stored in receipts, and is unique in its context.
    pub name: Name,
    /// The event's key.
    pub key: Name,
    /// Whether running the handler again would be seen from outside. If so, its receipt is looked up first.
    pub is_effect: bool,
    /// For a projection, where its read model is kept.
    pub read_model: Option<C>,
    /// What handles the event.
    pub handler: Box<dyn EventHandler<C::State>>,
}
