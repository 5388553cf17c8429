//! What queries and commands share: the receiver's checks, their metadata, and replies.

mod admission;
pub(crate) mod metadata;
mod reply;

pub(crate) use admission::{Admission, Admitted, Recognised};
pub(crate) use reply::{ReplyTo, internal_error};
