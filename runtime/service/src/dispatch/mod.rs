//! From a delivery to its settlement.

mod admission;
mod guard;
mod query;
mod reply;
mod request;
mod worker;

pub(crate) use query::Queries;
pub(crate) use worker::{Dispatcher, start};
