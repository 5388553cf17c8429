//! The server that passes updates on to browsers.

use symbolon_core::BoxFuture;
use symbolon_wire::Bytes;

use super::Published;

/// Centrifugo, or the test kit's record.
pub trait Browsers: Send + Sync {
    /// `update` is the JSON of one `publish` request.
    fn publish(&self, update: Bytes) -> BoxFuture<'_, Published>;
}
