//! Who may listen for updates.

use crate::{Actor, BoxFuture, Fault};

/// The application's say in which Centrifugo tokens the gateway issues. By default it refuses.
pub trait ChannelPolicy: Send + Sync + 'static {
    /// Whether `actor` may connect at all.
    fn may_connect<'a>(&'a self, actor: &'a Actor) -> BoxFuture<'a, Result<bool, Fault>> {
        let _ = actor;
        Box::pin(async { Ok(false) })
    }

    /// Whether `actor` may listen on `channel`.
    fn may_subscribe<'a>(&'a self, actor: &'a Actor, channel: &'a str) -> BoxFuture<'a, Result<bool, Fault>> {
        let _ = (actor, channel);
        Box::pin(async { Ok(false) })
    }
}
