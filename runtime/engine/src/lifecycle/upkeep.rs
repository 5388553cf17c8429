//! Recording what the context handles, measuring the outbox's backlog, and deleting what has expired.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::backoff::Backoff;
use crate::manifest::Name;
use crate::node::Node;
use crate::ports::{Collection, Store, SubscriptionList};

const HANDLERS_INTERVAL: Duration = Duration::from_secs(60);
const BACKLOG_INTERVAL: Duration = Duration::from_secs(5);
const PURGE_INTERVAL: Duration = Duration::from_secs(60);
/// How readiness names the record of handlers, until that has been written.
const HANDLERS: &str = "the record of its subscriptions";

/// `subscriptions` holds each one's name, and its event's key.
pub(super) fn start<C: Collection>(node: Arc<Node>, store: Arc<dyn Store<C>>, subscriptions: Vec<(Name, Name)>) {
    node.readiness.set_down(HANDLERS);
    Arc::clone(&node).spawn_work(async move {
        let store = &*store;
        let all = async {
            tokio::join!(
                record_subscriptions(&node, store, subscriptions),
                watch_backlog(&node, store),
                purge(&node, store)
            )
        };
        node.draining.run_until_cancelled(all).await;
    });
}

/// It is repeated, since a replica of another release may have recorded a subscription of ours as dropped.
async fn record_subscriptions<C: Collection>(node: &Node, store: &dyn Store<C>, subscriptions: Vec<(Name, Name)>) {
    let mut is_starting = true;
    let mut backoff = Backoff::short();
    loop {
        let handlers =
            SubscriptionList { subscriptions: subscriptions.clone(), retention: node.limits.retention, is_starting };
        if store.record_subscriptions(handlers).await.is_ok() {
            is_starting = false;
            node.readiness.set_up(HANDLERS);
            sleep(HANDLERS_INTERVAL).await;
        } else {
            backoff.wait().await;
        }
    }
}

async fn watch_backlog<C: Collection>(node: &Node, store: &dyn Store<C>) {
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

async fn purge<C: Collection>(node: &Node, store: &dyn Store<C>) {
    // A message counts as young until its own time is `retention` ago, and that time may lie ahead of ours. Its outcome
    // or receipt must last at least as long.
    let limits = &node.limits;
    let kept_for = limits.retention.saturating_add(limits.max_clock_lead()).saturating_add(limits.clock_skew);
    loop {
        let began = Instant::now();
        let is_more_left = store.purge(kept_for).await.unwrap_or_else(|error| {
            tracing::warn!(?error, "what has expired cannot be deleted now");
            false
        });
        // Resting for as long as a batch took leaves a large purge half of one connection's time.
        sleep(if is_more_left { began.elapsed() } else { PURGE_INTERVAL }).await;
    }
}
