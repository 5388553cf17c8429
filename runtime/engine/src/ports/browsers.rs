//! The server that passes updates on to browsers.

use std::sync::Arc;

use symbolon_core::BoxFuture;
use symbolon_wire::Bytes;

use super::broker::Published;

/// Centrifugo, or a stand-in for it.
pub trait Browsers: Send + Sync {
    /// `update` is the JSON of one of Centrifugo's `publish` requests.
    fn publish(&self, update: Bytes) -> BoxFuture<'_, Published>;
}

/// What the relay does with updates for browsers.
#[derive(Clone, Default)]
pub enum Updates {
    /// They stay in the outbox, since nobody has said where they go.
    #[default]
    Wait,
    /// They are counted and dropped, because an operator asked for that.
    Drop,
    /// They go to this server.
    SendTo(Arc<dyn Browsers>),
}
