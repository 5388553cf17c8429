//! Judging the policies that are in effect on the plan's queues and exchanges.
//!
//! Only settings that are known to be harmless pass, so that one which a later RabbitMQ adds is reported too.

use std::collections::BTreeSet;

use fancy_regex::Regex;
use serde_json::Value;
use symbolon_wire::plan::Plan;

use super::definitions::{Live, Policy};

/// A quorum queue has no use for these. Some versions then pass over the whole policy, and apply the next one.
const CLASSIC_KEYS: [&str; 10] = [
    "ha-mode",
    "ha-params",
    "ha-promote-on-failure",
    "ha-promote-on-shutdown",
    "ha-sync-batch-size",
    "ha-sync-mode",
    "max-priority",
    "queue-master-locator",
    "queue-mode",
    "queue-version",
];
/// These place a queue or bound it. A queue that is full refuses its publishers, which loses nothing.
const HARMLESS_KEYS: [&str; 7] = [
    "initial-cluster-size",
    "max-in-memory-bytes",
    "max-in-memory-length",
    "max-length",
    "max-length-bytes",
    "queue-leader-locator",
    "target-group-size",
];
/// These can lose or reroute a queue's messages, and mean nothing to an exchange.
const LOSSY_QUEUE_KEYS: [&str; 8] = [
    "consumer-timeout",
    "dead-letter-exchange",
    "dead-letter-routing-key",
    "dead-letter-strategy",
    "delivery-limit",
    "expires",
    "message-ttl",
    "overflow",
];
/// A shorter one could take back a delivery that is being handled, and each time counts against that message.
const SHORTEST_CONSUMER_TIMEOUT_MS: u64 = 5 * 60 * 1000;

/// A setting that is in effect, and is not known to be harmless.
pub struct UnsafeSetting {
    /// Such as `the operator policy "limits"`.
    pub(super) policy: String,
    pub(super) key: String,
    /// One queue or exchange that it applies to.
    pub(super) example: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Resource {
    Queue,
    Exchange,
}

pub(super) fn unsafe_settings(plan: &Plan, live: &Live) -> Vec<UnsafeSetting> {
    let queues = plan.queues.iter().map(|queue| (Resource::Queue, &queue.name));
    let exchanges = plan.exchanges.iter().map(|exchange| (Resource::Exchange, &exchange.name));
    let resources: Vec<_> = queues.chain(exchanges).collect();
    let mut reported = BTreeSet::new();
    let mut found = Vec::new();
    for (sort, policies) in [("policy", &live.policies), ("operator policy", &live.operator_policies)] {
        let mut ranked: Vec<_> = policies.iter().map(|policy| (policy, Regex::new(&policy.pattern).ok())).collect();
        ranked.sort_by_key(|(policy, _)| std::cmp::Reverse(policy.priority));
        for &(resource, name) in &resources {
            for policy in in_effect(&ranked, resource, name) {
                for (key, _) in policy.definition.iter().filter(|(key, value)| !is_harmless(resource, key, value)) {
                    if reported.insert((sort, &policy.name, key)) {
                        let policy = format!("the {sort} {:?}", policy.name);
                        found.push(UnsafeSetting { policy, key: key.clone(), example: name.clone() });
                    }
                }
            }
        }
    }
    found
}

/// The matching policy of the highest priority, and every other that the broker might choose in its place.
fn in_effect<'a>(ranked: &[(&'a Policy, Option<Regex>)], resource: Resource, name: &str) -> Vec<&'a Policy> {
    let mut candidates = Vec::new();
    let mut winning_priority = None;
    for (policy, pattern) in ranked.iter().filter(|(policy, _)| applies_to(policy, resource)) {
        // A pattern that cannot be read here may match.
        let matches = pattern.as_ref().and_then(|pattern| pattern.is_match(name).ok());
        if matches == Some(false) || winning_priority.is_some_and(|priority| policy.priority < priority) {
            continue;
        }
        candidates.push(*policy);
        let may_be_passed_over = policy.definition.keys().any(|key| CLASSIC_KEYS.contains(&key.as_str()));
        if matches.is_some() && !may_be_passed_over {
            winning_priority = Some(policy.priority);
        }
    }
    candidates
}

fn applies_to(policy: &Policy, resource: Resource) -> bool {
    match policy.apply_to.as_str() {
        "classic_queues" | "streams" => false,
        "queues" | "quorum_queues" => resource == Resource::Queue,
        "exchanges" => resource == Resource::Exchange,
        _ => true,
    }
}

fn is_harmless(resource: Resource, key: &str, value: &Value) -> bool {
    match (resource, key) {
        _ if CLASSIC_KEYS.contains(&key) || HARMLESS_KEYS.contains(&key) => true,
        (Resource::Exchange, _) => LOSSY_QUEUE_KEYS.contains(&key),
        (Resource::Queue, "alternate-exchange") => true,
        (Resource::Queue, "overflow") => value == "reject-publish",
        (Resource::Queue, "dead-letter-strategy") => value == "at-least-once",
        (Resource::Queue, "consumer-timeout") => value.as_u64().is_some_and(|ms| ms >= SHORTEST_CONSUMER_TIMEOUT_MS),
        (Resource::Queue, _) => false,
    }
}
