//! Who may listen for updates.

use symbolon_core::{Actor, BoxFuture, ChannelPolicy, Fault, Realtime};

/// A teacher may listen to their own plans, and to nothing else.
pub(crate) struct OwnPlans;

impl ChannelPolicy for OwnPlans {
    fn may_connect<'a>(&'a self, _: &'a Actor) -> BoxFuture<'a, Result<bool, Fault>> {
        Box::pin(async { Ok(true) })
    }

    fn may_subscribe<'a>(&'a self, actor: &'a Actor, channel: &'a str) -> BoxFuture<'a, Result<bool, Fault>> {
        Box::pin(async move { Ok(channel == Realtime::channel("plans", &actor.id)) })
    }
}
