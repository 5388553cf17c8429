//! What the two configuration files now say, as sentences.

use std::collections::BTreeMap;

use super::Comparison;
use super::usage::Usage;
use crate::config::{Config, Messaging};
use crate::diagnostics::{Code, Diagnostic, Span};

/// A context, and what it may do.
type Right = (String, String);

/// Each right's place in `broker.json`, and whether it comes with an actor.
fn rights(Config { broker, .. }: &Config) -> BTreeMap<Right, (Span, bool)> {
    let mut rights = BTreeMap::new();
    for gateway in broker.gateway.iter() {
        rights.insert(
            (gateway.clone(), "authenticate people, as the gateway".to_owned()),
            (broker.span(&["gateway"]), false),
        );
    }
    for (owner, grants) in &broker.owners {
        let callers = grants
            .callers
            .iter()
            .flatten()
            .map(|(context, caller)| ("callers", "send", context, &caller.kinds, caller.allow_actor));
        let subscribers = grants
            .subscribers
            .iter()
            .map(|(context, subscriber)| ("subscribers", "receive", context, &subscriber.kinds, false));
        for (side, verb, context, kinds, with_actor) in callers.chain(subscribers) {
            for kind in kinds {
                let span = broker.span(&["owners", owner, side, context, "kinds", kind]);
                rights.insert((context.clone(), format!("{verb} {owner}.{kind}")), (span, with_actor));
            }
        }
        for (context, views) in &grants.readers {
            for (view, reading) in views {
                let span = broker.span(&["owners", owner, "readers", context, view]);
                rights.insert(
                    (context.clone(), format!("read {owner}.{view} with the scope \"{}\"", reading.scope)),
                    (span, false),
                );
            }
        }
    }
    rights
}

/// What is so, and where the catalogue says it.
fn facts(Config { catalogue, .. }: &Config) -> BTreeMap<String, Span> {
    let mut facts = BTreeMap::new();
    for (name, owner) in &catalogue.owners {
        facts.insert(format!("`{name}` is an owner"), catalogue.span(&["owners", name]));
        for consumer in &owner.consumers {
            facts.insert(
                format!("`{consumer}` gets the bindings of `{name}`"),
                catalogue.span(&["owners", name, "consumers", consumer]),
            );
        }
    }
    for (name, context) in &catalogue.contexts {
        let said = [
            Some("is deployed".to_owned()),
            context.is_persisted().then(|| "has a database".to_owned()),
            (context.messaging == Messaging::Amqp).then(|| "uses the broker".to_owned()),
            Some(format!("retries after {:?} seconds", context.retry_seconds)),
        ];
        facts.extend(
            said.into_iter().flatten().map(|fact| (format!("`{name}` {fact}"), catalogue.span(&["contexts", name]))),
        );
    }
    facts
}

impl Comparison<'_> {
    /// Its grants stay in `broker.json`, but nothing routes their requests any more.
    pub(super) fn undeployed_owners(&mut self) {
        let old = &self.old.model;
        let catalogue = &self.new.config.catalogue;
        for owner in catalogue.owners.keys().filter(|owner| !catalogue.contexts.contains_key(*owner)) {
            let callers = old.contexts.iter().filter(|context| {
                catalogue.contexts.contains_key(&context.name)
                    && context.calls.iter().any(|grant| old.units[grant.owner].name == *owner)
            });
            let usage = Usage { consumers: callers.map(|context| context.name.clone()).collect(), ..Usage::default() };
            if !usage.consumers.is_empty() {
                let message = format!("`{owner}` is no longer deployed");
                self.breaks(Code::OwnerUndeployed, owner, message, catalogue.span(&["owners", owner]), &usage);
            }
        }
    }

    pub(super) fn configuration(&mut self) {
        let old = &self.old.config;
        let new = &self.new.config;
        if let [was, is] = [old, new].map(|config| &config.catalogue.system)
            && was != is
        {
            let everyone = Usage { consumers: old.catalogue.contexts.keys().cloned().collect(), ..Usage::default() };
            self.breaks(
                Code::SystemRenamed,
                was,
                format!("the system `{was}` is now named `{is}`"),
                new.catalogue.span(&["system", is]),
                &everyone,
            );
        }

        let [before, after] = [old, new].map(rights);
        for (right @ (context, deed), (span, with_actor)) in &after {
            let (code, says) = match (before.get(right).map(|(_, with_actor)| *with_actor), with_actor) {
                (None, false) => (Code::AuthorityGained, format!("{context} may now {deed}")),
                (None | Some(false), true) => {
                    (Code::AuthorityGained, format!("{context} may now {deed}, with an actor"))
                }
                (Some(true), false) => {
                    (Code::AuthorityLost, format!("{context} may still {deed}, but no longer with an actor"))
                }
                (Some(_), _) => continue,
            };
            self.found.push(Diagnostic::new(code, says).at(span.clone()));
        }
        for (context, deed) in before.keys().filter(|right| !after.contains_key(right)) {
            self.found.push(
                Diagnostic::new(Code::AuthorityLost, format!("{context} may no longer {deed}"))
                    .at(new.broker.span(&["owners"])),
            );
        }

        let [before, after] = [old, new].map(facts);
        for (fact, span) in after.iter().filter(|(fact, _)| !before.contains_key(*fact)) {
            self.safe(format!("now {fact}"), span.clone());
        }
        for fact in before.keys().filter(|fact| !after.contains_key(*fact)) {
            self.safe(format!("no longer so: {fact}"), new.catalogue.span(&[]));
        }
    }
}
