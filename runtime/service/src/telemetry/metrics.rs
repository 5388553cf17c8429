//! Prometheus metrics. Every label's value comes from the contracts or the code, never from a message.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use symbolon_wire::Kind;

use super::readiness::Readiness;

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub(crate) struct Metrics {
    registry: Registry,
    handled: Family<Labels<2>, Counter>,
    handling_seconds: Family<Labels<1>, Histogram>,
    subscriptions: Family<Labels<2>, Counter>,
    refused: Family<Labels<1>, Counter>,
    calls: Family<Labels<2>, Counter>,
    pub(crate) calls_in_flight: Gauge,
    pub(crate) consumers_lost: Counter,
    pub(crate) reruns: Counter,
    outbox_attempts: Family<Labels<1>, Counter>,
    pub(crate) outbox_repeats: Counter,
    pub(crate) outbox_pending: Gauge,
    pub(crate) outbox_oldest_seconds: Gauge,
    converged: Family<Labels<1>, Gauge>,
    differences: Family<Labels<2>, Counter>,
    pub(crate) items_served: Counter,
    pub(crate) readiness: Readiness,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("symbolon");
        let to = &mut registry;
        let seconds: fn() -> Histogram = || Histogram::new(exponential_buckets(0.00025, 4.0, 9));
        Self {
            handled: add(
                to,
                "messages",
                "Deliveries that passed the receiver's checks, by what became of them",
                Family::default(),
            ),
            handling_seconds: add(
                to,
                "message_seconds",
                "From delivery to settlement",
                Family::new_with_constructor(seconds),
            ),
            subscriptions: add(
                to,
                "subscriptions",
                "Events, by what became of them in each subscription",
                Family::default(),
            ),
            refused: add(to, "messages_refused", "Deliveries that failed the receiver's checks", Family::default()),
            calls: add(to, "calls", "Calls that this service made, by their result", Family::default()),
            calls_in_flight: add(to, "calls_in_flight", "Attempts that are waiting for a reply", Gauge::default()),
            consumers_lost: add(
                to,
                "consumers_lost",
                "Times that a work queue or its connection went away",
                Counter::default(),
            ),
            reruns: add(to, "command_reruns", "Decisions that lost a race and were made again", Counter::default()),
            outbox_attempts: add(
                to,
                "outbox_attempts",
                "Attempts to publish an outbox row, by their result",
                Family::default(),
            ),
            outbox_repeats: add(to, "outbox_repeats", "Attempts that may duplicate an earlier one", Counter::default()),
            outbox_pending: add(
                to,
                "outbox_pending",
                "Outbox rows that are due and not yet published",
                Gauge::default(),
            ),
            outbox_oldest_seconds: add(to, "outbox_oldest_seconds", "The age of the oldest of those", Gauge::default()),
            converged: add(
                to,
                "copy_converged_timestamp_seconds",
                "When a copy last converged, or 0",
                Family::default(),
            ),
            differences: add(
                to,
                "copy_differences",
                "What comparing a copy with its owner has found",
                Family::default(),
            ),
            items_served: add(
                to,
                "checkpoint_items_served",
                "Items whose bodies were sent to a consumer",
                Counter::default(),
            ),
            readiness: Readiness::default(),
            registry,
        }
    }

    /// `kind` is `None` for one that this build does not know.
    pub(crate) fn handled(&self, kind: Option<&Kind>, outcome: &'static str, took: Duration) {
        let kind = ("kind", kind.map_or("unknown", |kind| kind.key));
        self.handled.get_or_create(&[kind, ("outcome", outcome)]).inc();
        self.handling_seconds.get_or_create(&[kind]).observe(took.as_secs_f64());
    }

    pub(crate) fn subscribed(&self, name: &'static str, outcome: &'static str) {
        self.subscriptions.get_or_create(&[("subscription", name), ("outcome", outcome)]).inc();
    }

    pub(crate) fn refused(&self, reason: &'static str) {
        self.refused.get_or_create(&[("reason", reason)]).inc();
    }

    pub(crate) fn called(&self, kind: &Kind, result: &'static str) {
        self.calls.get_or_create(&[("kind", kind.key), ("result", result)]).inc();
    }

    pub(crate) fn converged(&self, view: &Kind, seconds: i64) {
        self.converged.get_or_create(&[("view", view.key)]).set(seconds);
    }

    pub(crate) fn differed(&self, view: &Kind, how: &'static str, count: u64) {
        self.differences.get_or_create(&[("view", view.key), ("how", how)]).inc_by(count);
    }

    pub(crate) fn relayed(&self, result: &'static str) {
        self.outbox_attempts.get_or_create(&[("result", result)]).inc();
    }

    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
