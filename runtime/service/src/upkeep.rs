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
const WRITES: &str = "writes to the database";

pub(crate) async fn run(node: Arc<Node>, store: Arc<dyn Store>) {
    let both = async { tokio::join!(watch_backlog(&node, &*store), purge(&node, &*store)) };
    node.draining.run_until_cancelled(both).await;
}

/// A database that can be read may still refuse the relay's writes.
pub(crate) fn note_claim(node: &Node, error: Option<&StoreError>) {
    if matches!(error, Some(StoreError::Unavailable(_))) {
        return note(node, DATABASE, error);
    }
    note(node, WRITES, error);
    note(node, DATABASE, None);
}

fn note(node: &Node, part: &str, error: Option<&StoreError>) {
    match error {
        _ if !node.metrics.readiness.set(part, error.is_none()) => {}
        Some(error) => tracing::error!(?error, "the database fails; commands and events wait for it"),
        None => tracing::info!(part, "the database works again"),
    }
}

async fn watch_backlog(node: &Node, store: &dyn Store) {
    loop {
        if let Ok(backlog) = store.backlog().await {
            note(node, DATABASE, None);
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
        match store.purge(retention).await {
            Ok(0) => {}
            Ok(_) => continue,
            Err(error) => tracing::warn!(?error, "what has expired cannot be deleted now"),
        }
        sleep(PURGE_INTERVAL).await;
    }
}
