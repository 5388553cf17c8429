//! SIGTERM and Ctrl-C.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::StartError;

pub(super) fn cancel_on_signal(asked_to_stop: CancellationToken) -> Result<(), StartError> {
    let listen = |kind| signal(kind).map_err(|error| StartError::new(format!("cannot listen for signals: {error}")));
    let mut terminate = listen(SignalKind::terminate())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        asked_to_stop.cancel();
    });
    Ok(())
}
