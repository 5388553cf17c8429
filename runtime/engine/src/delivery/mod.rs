//! The steps that every sort of message shares, from a work queue to a verdict.

mod contain;
mod outage;
mod retry;
mod sender;
mod worker;

pub(crate) use contain::{contain, contain_now};
pub(crate) use outage::{Setback, WorkQueue, check_age};
pub(crate) use retry::Unfinished;
pub(crate) use sender::{Inadmissible, verified_sender};
pub(crate) use worker::{Pipeline, start_worker};
