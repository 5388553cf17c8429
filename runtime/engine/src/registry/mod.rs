//! Handlers on bytes, and the list of them that a replica serves.

mod checks;
mod handlers;
mod registrations;

pub use checks::Problem;
pub use handlers::{
    CommandHandler, Decision, EncodedCommand, EncodedEvent, EventHandler, NotYet, Observer, Output, QueryHandler,
    Staged, not_allowed,
};
pub use registrations::{CommandRegistration, QueryRegistration, Registry, Subscription};
pub use symbolon_wire::Failure;
