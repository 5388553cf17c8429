//! What all of a gateway's requests use.

use std::sync::Arc;

use symbolon_core::ChannelPolicy;
use symbolon_wire::Transport;
use tokio::sync::Semaphore;

use crate::Settings;
use crate::auth::Authenticator;

pub(crate) struct Shared {
    pub(crate) settings: Settings,
    pub(crate) authenticator: Authenticator,
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) vouches_to: &'static [&'static str],
    pub(crate) channels: Arc<dyn ChannelPolicy>,
    /// One for each request that may be under way.
    pub(crate) places: Semaphore,
}
