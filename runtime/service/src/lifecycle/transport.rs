//! The transport under every typed client.

use std::sync::{Arc, OnceLock};

use symbolon_core::{BoxFuture, CallError};
use symbolon_wire::{Answer, Outgoing, Transport};

/// Clients are made before their service starts, and begin to work when it does.
#[derive(Default)]
pub(super) struct LateTransport(pub(super) OnceLock<Arc<dyn Transport>>);

impl Transport for LateTransport {
    fn send<'a>(&'a self, key: &'a str, request: Outgoing) -> BoxFuture<'a, Result<Answer, CallError>> {
        match self.0.get() {
            Some(transport) => transport.send(key, request),
            None => Box::pin(async { Err(CallError::NotSent("the service has not started".to_owned())) }),
        }
    }
}
