//! Calls to other owners. `call.rs` has one call, which is a series of the attempts in `attempt.rs`.

mod attempt;
mod call;
mod reply_queue;
mod slots;

pub(crate) use call::Client;
