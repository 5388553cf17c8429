//! Watching the outbox's backlog, and deleting what is older than the retention period.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::clock::FURTHEST_AHEAD;
use crate::node::Node;
use crate::ports::store::{Store, StoreError};

const BACKLOG_INTERVAL: Duration = Duration::from_secs(5);
const PURGE_INTERVAL: Duration = Duration::from_secs(60);
const DATABASE: &str = "the database";

pub(crate) async fn run(node: Arc<Node>, store: Arc<dyn Store>) {
    let both = async { tokio::join!(watch_backlog(&node, &*store), purge(&node, &*store)) };
    node.draining.run_until_cancelled(both).await;
}

pub(crate) fn note_database(node: &Node, error: Option<&StoreError>) {
    match error {
        _ if !node.metrics.readiness.set(DATABASE, error.is_none()) => {}
        Some(error) => tracing::error!(?error, "the database fails; commands and events wait for it"),
        None => tracing::info!("the database works again"),
    }
}

async fn watch_backlog(node: &Node, store: &dyn Store) {
    loop {
        if let Ok(backlog) = store.backlog().await {
            note_database(node, None);
            node.metrics.outbox_pending.set(backlog.rows.cast_signed());
            node.metrics.outbox_oldest_seconds.set(backlog.oldest.as_secs().cast_signed());
            if backlog.rows == 0 {
                store.until_due().await;
            }
        }
        sleep(BACKLOG_INTERVAL).await;
    }
}

async fn purge(node: &Node, store: &dyn Store) {
    let retention = node.limits.retention.saturating_add(FURTHEST_AHEAD).saturating_add(node.limits.clock_skew);
    loop {
        while store.purge(retention).await.is_ok_and(|deleted| deleted > 0) {}
        sleep(PURGE_INTERVAL).await;
    }
}
