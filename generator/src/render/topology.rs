//! Exchanges, queues and bindings. Bindings are the authority: a context's exchange leads only to
//! what it was granted, whatever a topic permission lets through.

use serde_json::{Value, json};
use symbolon_wire::{Role, names};

use super::permissions::{self, Traffic};
use crate::diagnostics::{Code, Diagnostic, Diagnostics};
use crate::model::{Context, Model};
use symbolon_wire::plan::{self, Binding, Exchange, Plan, Queue, RuntimeBinding};

const WORK_QUEUE_BYTES: u64 = 1 << 30;
/// The guard against a message that kills its process.
const DELIVERY_LIMIT: u32 = 10;
/// `-1` means no limit on RabbitMQ 4, but drops a message at once on 3.10.
const NO_DELIVERY_LIMIT: i32 = i32::MAX;
const DEAD_QUERIES: u32 = 10_000;
const DEAD_QUERY_BYTES: u64 = 64 << 20;
const UUID_LENGTH: usize = 36;

pub(super) fn plan(model: &Model, diagnostics: &mut Diagnostics) -> Plan {
    let mut plan = Plan { system: model.system.clone(), gateway: model.gateway.clone(), ..Plan::default() };
    for context in &model.contexts {
        let traffic = Traffic::of(model, context);
        let queues_before = plan.queues.len();
        add_context(&mut plan, model, context, &traffic);
        let user = permissions::user(model, context, &traffic, diagnostics);

        let principal = names::principal(&model.system, &context.name);
        let settings = [("BROKER_URL", user.is_some()), ("DATABASE_URL", context.persisted)];
        plan.runtime_bindings.extend(settings.iter().filter(|(_, needed)| *needed).map(|(setting, _)| {
            RuntimeBinding {
                context: context.name.clone(),
                variable: names::variable(&context.name, setting),
                user: principal.clone(),
            }
        }));
        plan.users.extend(user);
        plan.contexts.push(plan::Context {
            name: context.name.clone(),
            path: context.path.clone(),
            persisted: context.persisted,
        });

        let queues = plan.queues[queues_before..].iter().map(|queue| (queue.name.clone(), 255));
        let addresses = traffic
            .awaits
            .iter()
            .map(|owner| (names::reply_family(&context.name, owner) + &"x".repeat(UUID_LENGTH), 255));
        let own = [(principal, if context.persisted { 63 } else { 255 }), (names::reply_exchange(&context.name), 255)];
        if let Some((name, limit)) =
            own.into_iter().chain(queues).chain(addresses).find(|(name, limit)| name.len() > *limit)
        {
            let message = format!("the name `{name}` is longer than the limit of {limit} bytes");
            diagnostics.push(Diagnostic::new(Code::NameTooLong, message).at(context.span.clone()));
        }
    }
    plan.exchanges.sort_by(|a, b| a.name.cmp(&b.name));
    plan.queues.sort_by(|a, b| a.name.cmp(&b.name));
    plan.bindings.sort();
    plan
}

fn add_context(plan: &mut Plan, model: &Model, context: &Context, traffic: &Traffic<'_>) {
    let name = &context.name;
    let exchanges = [
        (names::out_exchange(name), "topic", false, !traffic.sends.is_empty()),
        (names::reply_exchange(name), "topic", false, traffic.replies),
        (names::dead_exchange(name), "direct", true, !traffic.queues.is_empty()),
        (names::retry_exchange(name), "direct", false, traffic.retries()),
        (names::due_exchange(name), "direct", false, traffic.retries()),
        (names::replay_exchange(name), "direct", true, traffic.retries()),
    ];
    let needed = exchanges.into_iter().filter(|(.., needed)| *needed);
    plan.exchanges.extend(needed.map(|(name, kind, internal, _)| Exchange { name, r#type: kind.to_owned(), internal }));

    for (queue, role) in &traffic.queues {
        add_work_queue(plan, context, queue, *role);
    }
    for grant in context.calls.iter().chain(&context.subscriptions) {
        let owner = &model.units[grant.owner].name;
        for kind in model.kinds(grant) {
            let sender = if kind.role == Role::Event { owner } else { name };
            bind(plan, names::out_exchange(sender), &names::work_queue(name, owner, kind.role), &kind.key);
        }
    }
    for grant in context.subscriptions.iter().filter(|grant| context.gets_markers(grant.owner)) {
        let owner = &model.units[grant.owner].name;
        bind(
            plan,
            names::out_exchange(owner),
            &names::work_queue(name, owner, Role::Event),
            &names::marker_key(owner, name),
        );
    }
}

fn add_work_queue(plan: &mut Plan, context: &Context, work: &str, role: Role) {
    let name = &context.name;
    let dead = names::dead_queue(work);
    let limits = [("x-max-length-bytes", json!(WORK_QUEUE_BYTES)), ("x-delivery-limit", json!(DELIVERY_LIMIT))];
    add_queue(plan, name, work, limits.into_iter().chain(dead_letters(names::dead_exchange(name), &dead)));
    bind(plan, names::dead_exchange(name), &dead, &dead);

    let kept = ("x-delivery-limit", json!(NO_DELIVERY_LIMIT));
    if role.is_read() {
        // Nobody waits for a dead query, so the oldest may go.
        let bounds = [("x-max-length", json!(DEAD_QUERIES)), ("x-max-length-bytes", json!(DEAD_QUERY_BYTES))];
        return add_queue(plan, name, &dead, bounds.into_iter().chain([kept, ("x-overflow", json!("drop-head"))]));
    }
    // Rejecting a dead letter replays it, with its sender's identity intact.
    add_queue(plan, name, &dead, dead_letters(names::replay_exchange(name), work).chain([kept.clone()]));
    bind(plan, names::replay_exchange(name), work, work);
    bind(plan, names::retry_exchange(name), &dead, &dead);
    bind(plan, names::due_exchange(name), work, work);
    // A context with a database keeps its retries in its outbox. Any other consumes this queue itself, since a
    // queue that dead-letters on expiry can stall for minutes after the broker restarts.
    if !context.persisted {
        let delay = names::delay_queue(work);
        let bounds = [("x-max-length-bytes", json!(WORK_QUEUE_BYTES)), ("x-overflow", json!("reject-publish"))];
        add_queue(plan, name, &delay, bounds.into_iter().chain([kept]));
        bind(plan, names::retry_exchange(name), &delay, &delay);
    }
}

/// At-least-once silently falls back without `reject-publish`. The fixed key keeps a publisher's
/// `CC` header from being routed again.
fn dead_letters(exchange: String, key: &str) -> impl Iterator<Item = (&'static str, Value)> {
    [
        ("x-dead-letter-exchange", json!(exchange)),
        ("x-dead-letter-routing-key", json!(key)),
        ("x-dead-letter-strategy", json!("at-least-once")),
        ("x-overflow", json!("reject-publish")),
    ]
    .into_iter()
}

fn add_queue(plan: &mut Plan, context: &str, name: &str, arguments: impl Iterator<Item = (&'static str, Value)>) {
    let arguments = arguments.chain([("x-queue-type", json!("quorum"))]).map(|(key, value)| (key.to_owned(), value));
    plan.queues.push(Queue { name: name.to_owned(), context: context.to_owned(), arguments: arguments.collect() });
}

fn bind(plan: &mut Plan, source: String, queue: &str, key: &str) {
    plan.bindings.push(Binding { source, destination: queue.to_owned(), routing_key: key.to_owned() });
}
