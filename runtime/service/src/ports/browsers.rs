//! The server that passes updates on to browsers.

use symbolon_core::BoxFuture;
use symbolon_wire::Bytes;

use super::Published;

/// Centrifugo, or the test kit's record.
pub trait Browsers: Send + Sync {
    /// `update` is the JSON of one `publish` request.
    fn publish(&self, update: Bytes) -> BoxFuture<'_, Published>;

    /// Whether it drops every update, because an operator asked for that.
    fn is_off(&self) -> bool {
        false
    }
}

/// What `<CONTEXT>_CENTRIFUGO_URL=off` stands for.
pub(crate) struct NoBrowsers;

impl Browsers for NoBrowsers {
    fn publish(&self, _: Bytes) -> BoxFuture<'_, Published> {
        Box::pin(std::future::ready(Published::Routed))
    }

    fn is_off(&self) -> bool {
        true
    }
}
