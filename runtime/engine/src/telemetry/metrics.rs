//! Prometheus metrics. Every label's value comes from the contracts or the code, never from a message.

use std::fmt::{self, Write};
use std::sync::Mutex;
use std::time::Duration;

use prometheus_client::encoding::{EncodeLabelValue, LabelValueEncoder};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use super::handled::Handled;
use crate::manifest::Name;
use crate::mutex::locked;

/// A label's value. Neither form allocates when it is cloned.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Label {
    Fixed(&'static str),
    Named(Name),
}

impl EncodeLabelValue for Label {
    fn encode(&self, encoder: &mut LabelValueEncoder) -> fmt::Result {
        match self {
            Self::Fixed(text) => encoder.write_str(text),
            Self::Named(name) => encoder.write_str(name),
        }
    }
}

type Labels<const N: usize> = [(&'static str, Label); N];

/// The metrics of one replica.
pub struct Metrics {
    registry: Mutex<Registry>,
    messages: Family<Labels<2>, Counter>,
    message_seconds: Family<Labels<1>, Histogram>,
    messages_refused: Family<Labels<1>, Counter>,
    subscriptions: Family<Labels<2>, Counter>,
    calls: Family<Labels<2>, Counter>,
    outbox_attempts: Family<Labels<1>, Counter>,
    pub(crate) calls_in_flight: Gauge,
    pub(crate) consumers_lost: Counter,
    pub(crate) command_reruns: Counter,
    pub(crate) outbox_repeats: Counter,
    pub(crate) outbox_pending: Gauge,
    pub(crate) outbox_oldest_seconds: Gauge,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("symbolon");
        let new_histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.00025, 4.0, 9));
        let message_seconds = Family::new_with_constructor(new_histogram);
        registry.register("message_seconds", "From delivery to settlement", message_seconds.clone());
        let to = &mut registry;
        Self {
            message_seconds,
            messages: add(to, "messages", "Deliveries that passed the receiver's checks, by what became of them"),
            messages_refused: add(to, "messages_refused", "Deliveries that failed the receiver's checks"),
            subscriptions: add(to, "subscriptions", "Events, by what became of them in each subscription"),
            calls: add(to, "calls", "Calls that this service made, by their result"),
            calls_in_flight: add(to, "calls_in_flight", "Attempts that are waiting for a reply"),
            consumers_lost: add(to, "consumers_lost", "Times that a work queue or its connection went away"),
            command_reruns: add(to, "command_reruns", "Decisions that lost a race and were made again"),
            outbox_attempts: add(to, "outbox_attempts", "Attempts to publish an outbox row, by their result"),
            outbox_repeats: add(to, "outbox_repeats", "Attempts that may duplicate an earlier one"),
            outbox_pending: add(to, "outbox_pending", "Outbox rows that are due and not yet published"),
            outbox_oldest_seconds: add(to, "outbox_oldest_seconds", "The age of the oldest of those"),
            registry: Mutex::new(registry),
        }
    }

    /// Adds a metric of a feature that is built on the engine. Its name gets the prefix `symbolon_`.
    pub fn add<M: Metric + Clone + Default>(&self, name: &str, help: &str) -> M {
        add(&mut locked(&self.registry), name, help)
    }

    /// All of them, in the OpenMetrics format.
    pub fn text(&self) -> String {
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &locked(&self.registry));
        text
    }

    /// `key` is `None` for a kind that this replica does not know.
    pub(crate) fn count_message(&self, key: Option<Name>, handled: Handled, took: Duration) {
        let kind = ("kind", key.map_or(Label::Fixed("unknown"), Label::Named));
        self.messages.get_or_create(&[kind.clone(), ("outcome", Label::Fixed(handled.label()))]).inc();
        self.message_seconds.get_or_create(&[kind]).observe(took.as_secs_f64());
    }

    pub(crate) fn count_subscription(&self, name: Name, handled: Handled) {
        let labels = [("subscription", Label::Named(name)), ("outcome", Label::Fixed(handled.label()))];
        self.subscriptions.get_or_create(&labels).inc();
    }

    pub(crate) fn count_inadmissible(&self, reason: &'static str) {
        self.messages_refused.get_or_create(&[("reason", Label::Fixed(reason))]).inc();
    }

    pub(crate) fn count_call(&self, key: Name, result: &'static str) {
        self.calls.get_or_create(&[("kind", Label::Named(key)), ("result", Label::Fixed(result))]).inc();
    }

    pub(crate) fn count_outbox_attempt(&self, result: &'static str) {
        self.outbox_attempts.get_or_create(&[("result", Label::Fixed(result))]).inc();
    }
}
