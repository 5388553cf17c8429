//! Recording what the context handles, watching the outbox's backlog, and deleting what has expired.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::backoff::Backoff;
use crate::clock::FURTHEST_AHEAD;
use crate::node::Node;
use crate::ports::store::{Handlers, Store};

const BACKLOG_INTERVAL: Duration = Duration::from_secs(5);
const PURGE_INTERVAL: Duration = Duration::from_secs(60);
const HANDLERS_INTERVAL: Duration = Duration::from_secs(60);

/// `subscriptions` holds each one's name, and its event's key.
pub(crate) fn start(node: &Arc<Node>, store: Arc<dyn Store>, subscriptions: Vec<(&'static str, &'static str)>) {
    node.metrics.readiness.set(HANDLERS, false);
    let owned = Arc::clone(node);
    node.spawn_work(async move {
        let (node, store) = (&*owned, &*store);
        let all = async {
            tokio::join!(record_handlers(node, store, subscriptions), watch_backlog(node, store), purge(node, store))
        };
        node.draining.run_until_cancelled(all).await;
    });
}

const HANDLERS: &str = "the record of its subscriptions";

/// It is repeated, since a replica of another release may have recorded a subscription of ours as dropped.
async fn record_handlers(node: &Node, store: &dyn Store, subscriptions: Vec<(&'static str, &'static str)>) {
    let mut is_starting = true;
    let mut backoff = Backoff::brisk();
    loop {
        let handlers = Handlers { subscriptions: subscriptions.clone(), retention: node.limits.retention, is_starting };
        if store.record_handlers(handlers).await.is_ok() {
            is_starting = false;
            node.metrics.readiness.set(HANDLERS, true);
            sleep(HANDLERS_INTERVAL).await;
        } else {
            backoff.wait().await;
        }
    }
}

async fn watch_backlog(node: &Node, store: &dyn Store) {
    loop {
        if let Ok(backlog) = store.backlog().await {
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
