//! From a delivery to its settlement.

mod admission;
mod command;
mod event;
mod fingerprint;
mod guard;
mod outage;
mod query;
mod reply;
mod request;
mod retry;
mod staging;
mod turns;
mod worker;

pub(crate) use command::{Commands, Decider, Kept};
pub(crate) use event::Events;
pub(crate) use guard::cut_short;
pub(crate) use query::Queries;
pub(crate) use reply::message as reply_message;
pub use staging::derived_id;
pub(crate) use worker::{Dispatcher, start};
