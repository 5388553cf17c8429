//! What a reader learns from its event queues: each owner's epoch, and that a checkpoint's marker has arrived.

use std::collections::HashMap;
use std::sync::Arc;

use prost::Message as _;
use symbolon_core::{BoxFuture, Uuid};
use symbolon_engine::ports::{Message, Position, ReceiptKey};
use symbolon_engine::registry::Observer;
use symbolon_wire::checkpoint::CheckpointMarker;
use symbolon_wire::names;
use tokio::sync::watch;

use crate::storage::{EventCommit, Store};

/// The greatest epoch that each owner's events have carried. An owner that is missing has epoch 0.
pub(super) type Epochs = HashMap<String, u64>;

pub(super) struct QueueObserver {
    pub(super) context: &'static str,
    pub(super) store: Arc<Store>,
    pub(super) epochs: watch::Sender<Epochs>,
}

/// A marker is stored as a receipt, since the replica that waits for it may not be the one that gets it.
pub(super) fn marker_receipt(checkpoint_id: Uuid) -> ReceiptKey {
    ReceiptKey { id: checkpoint_id, subscription: "(marker)".into() }
}

impl Observer for QueueObserver {
    fn on_event(&self, owner: &str, position: Position) {
        if position.epoch == 0 {
            return;
        }
        self.epochs.send_if_modified(|epochs| {
            let is_newer = epochs.get(owner).is_none_or(|known| *known < position.epoch);
            if is_newer {
                epochs.insert(owner.to_owned(), position.epoch);
            }
            is_newer
        });
    }

    fn intercept<'a>(&'a self, owner: &str, message: &'a Message) -> Option<BoxFuture<'a, ()>> {
        // The first test spares every event the allocation of the second.
        let is_marker =
            message.message_type.contains(".marker.") && message.message_type == names::marker_key(owner, self.context);
        is_marker.then(|| Box::pin(self.store_marker(message)) as _)
    }
}

impl QueueObserver {
    /// A marker proves nothing, so losing one does no harm.
    async fn store_marker(&self, message: &Message) {
        let Ok(marker) = CheckpointMarker::decode(message.body.clone()) else { return };
        let Ok(id) = marker.checkpoint_id.parse() else { return };
        let commit = EventCommit { receipt: marker_receipt(id), rows: Vec::new(), projected: None };
        let _ = self.store.commit_event(Arc::new(commit)).await;
    }
}
