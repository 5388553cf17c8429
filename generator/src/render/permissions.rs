//! Each context's broker user, with patterns that match exactly what it needs.

use std::collections::{BTreeMap, BTreeSet};

use symbolon_wire::{Role, names};

use crate::diagnostics::{Code, Diagnostic, Diagnostics};
use crate::model::{Context, Grant, Kind, Model};
use symbolon_wire::plan::{Permissions, TopicPermissions, User};

const UUID: &str = "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}";
/// RabbitMQ compiles a pattern into at most 64 KiB, at about two bytes for each of its own.
const MAX_PATTERN_BYTES: usize = 30_000;

/// All that one context does in the broker.
pub(super) struct Traffic<'a> {
    /// The keys that it publishes.
    pub(super) sends: Vec<String>,
    /// The owners whose replies it waits for.
    pub(super) awaits: Vec<&'a str>,
    /// Whether it offers a request that is answered.
    pub(super) replies: bool,
    /// The queues that it consumes.
    pub(super) queues: BTreeSet<(String, Role)>,
}

fn is_answered(model: &Model, grant: &Grant) -> bool {
    model.kinds(grant).any(|kind| kind.is_answered())
}

impl<'a> Traffic<'a> {
    pub(super) fn of(model: &'a Model, context: &'a Context) -> Self {
        let name = &context.name;
        let own: &[Kind] = context.unit.map_or(&[], |unit| &model.units[unit].kinds);
        let (events, requests): (Vec<&Kind>, Vec<&Kind>) = own.iter().partition(|kind| kind.role == Role::Event);
        let owner = |grant: &Grant| model.units[grant.owner].name.as_str();
        let served = requests.iter().map(|kind| (name.as_str(), kind.role));
        let marked =
            model.contexts.iter().filter(|consumer| context.unit.is_some_and(|unit| consumer.gets_markers(unit)));
        let heard = context.subscriptions.iter().map(|grant| (owner(grant), Role::Event));
        Self {
            sends: context
                .calls
                .iter()
                .flat_map(|grant| model.kinds(grant))
                .chain(events)
                .map(|kind| kind.key.clone())
                .chain(marked.map(|consumer| names::marker_key(name, &consumer.name)))
                .collect(),
            awaits: context.calls.iter().filter(|grant| is_answered(model, grant)).map(owner).collect(),
            replies: own.iter().any(|kind| kind.is_answered()),
            queues: served.chain(heard).map(|(owner, role)| (names::work_queue(name, owner, role), role)).collect(),
        }
    }

    pub(super) fn retries(&self) -> bool {
        self.queues.iter().any(|(_, role)| !role.is_read())
    }
}

/// A context with no traffic has no user.
pub(super) fn user(
    model: &Model,
    context: &Context,
    traffic: &Traffic<'_>,
    diagnostics: &mut Diagnostics,
) -> Option<User> {
    if traffic.sends.is_empty() && traffic.queues.is_empty() {
        return None;
    }
    let name = &context.name;
    let own_family = |owner: &&str| names::reply_family(name, owner);
    let families: Vec<String> = traffic.awaits.iter().map(own_family).collect();
    let callers = model.contexts.iter().filter(|caller| {
        caller.calls.iter().any(|grant| Some(grant.owner) == context.unit && is_answered(model, grant))
    });
    let callers: Vec<String> = callers.map(|caller| names::reply_family(&caller.name, name)).collect();

    // An exchange with no topic entry allows every key, so each one within reach gets an entry.
    let mut topics: BTreeMap<String, [String; 2]> = BTreeMap::new();
    let nothing = || [pattern::<&str>(&[], &[]), pattern::<&str>(&[], &[])];
    let mut writes =
        if traffic.retries() { vec![names::retry_exchange(name), names::due_exchange(name)] } else { Vec::new() };
    for (exchange, keys, used) in [
        (names::out_exchange(name), pattern(&traffic.sends, &[]), !traffic.sends.is_empty()),
        (names::reply_exchange(name), pattern::<&str>(&[], &callers), traffic.replies),
    ] {
        if used {
            topics.entry(exchange.clone()).or_insert_with(nothing)[0] = keys;
            writes.push(exchange);
        }
    }
    let mut reads: Vec<String> = traffic.queues.iter().map(|(queue, _)| queue.clone()).collect();
    let delayed = traffic.queues.iter().filter(|(_, role)| !context.persisted && !role.is_read());
    reads.extend(delayed.map(|(queue, _)| names::delay_queue(queue)));
    for owner in &traffic.awaits {
        topics.entry(names::reply_exchange(owner)).or_insert_with(nothing)[1] =
            pattern::<&str>(&[], &[own_family(owner)]);
        reads.push(names::reply_exchange(owner));
    }

    let permissions = Permissions {
        configure: pattern::<&str>(&[], &families),
        write: pattern(&writes, &families),
        read: pattern(&reads, &families),
    };
    if topics.values().flatten().chain([&permissions.read]).any(|pattern| pattern.len() > MAX_PATTERN_BYTES) {
        let message =
            format!("the permissions of `{name}` need a pattern larger than the limit of {MAX_PATTERN_BYTES} bytes");
        diagnostics.push(Diagnostic::new(Code::TooManyGrants, message).at(context.span.clone()));
    }
    Some(User {
        name: names::principal(&model.system, name),
        context: name.clone(),
        permissions,
        topic_permissions: topics
            .into_iter()
            .map(|(exchange, [write, read])| TopicPermissions { exchange, write, read })
            .collect(),
    })
}

/// Matches `exact` names, and reply addresses of `families`. Names hold only letters, digits,
/// underscores and dots. `$` would let a newline follow, and an empty pattern the empty key.
fn pattern<S: AsRef<str>>(exact: &[S], families: &[String]) -> String {
    let mut choices = factored(exact.iter().map(AsRef::as_ref));
    if !families.is_empty() {
        let families = factored(families.iter().map(|family| family.trim_end_matches('.')));
        choices.push(format!(r"{}\.{UUID}", any_of(&families)));
    }
    if choices.is_empty() { "(?!)".to_owned() } else { format!(r"\A{}\z", any_of(&choices)) }
}

/// Names that differ only in their last word share the rest, which keeps a pattern small.
fn factored<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut by_stem: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for (stem, last) in names.filter_map(|name| name.rsplit_once('.')) {
        by_stem.entry(stem).or_default().insert(last.to_owned());
    }
    by_stem
        .into_iter()
        .map(|(stem, last)| format!(r"{}\.{}", stem.replace('.', r"\."), any_of(&Vec::from_iter(last))))
        .collect()
}

fn any_of(choices: &[String]) -> String {
    match choices {
        [only] => only.clone(),
        _ => format!("(?:{})", choices.join("|")),
    }
}
