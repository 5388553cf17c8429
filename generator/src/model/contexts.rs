//! The deployed contexts, and what each may send and receive.

use std::collections::BTreeSet;

use symbolon_wire::{Role, Visibility};

use super::{Context, Grant, Unit};
use crate::config::{self, Config};

pub(super) fn build(config: &Config, units: &[Unit]) -> Vec<Context> {
    config.catalogue.contexts.iter().map(|(name, written)| context(config, units, name, written)).collect()
}

fn context(config: &Config, units: &[Unit], name: &str, written: &config::Context) -> Context {
    let Config { catalogue, broker } = config;
    let mut calls = Vec::new();
    let mut scopes = Vec::new();
    let mut subscriptions = Vec::new();
    for (owner, unit) in units.iter().enumerate().filter(|(_, unit)| catalogue.contexts.contains_key(&unit.name)) {
        let grant = |listed: Option<&BTreeSet<String>>, with_private_commands: bool, allow_actor| {
            let granted = unit.kinds.iter().enumerate().filter(|(_, kind)| {
                let is_private_command = kind.role == Role::Command && kind.visibility == Visibility::Private;
                listed.is_some_and(|listed| listed.contains(&kind.name))
                    || (with_private_commands && is_private_command)
            });
            let kinds: Vec<usize> = granted.map(|(index, _)| index).collect();
            (!kinds.is_empty()).then_some(Grant { owner, kinds, allow_actor })
        };
        let grants = broker.owners.get(&unit.name);
        let caller = grants.and_then(|grants| grants.callers.as_ref()?.get(name));
        let subscriber = grants.and_then(|grants| grants.subscribers.get(name));
        let views = grants.and_then(|grants| grants.readers.get(name));
        let scope = |(index, kind): (usize, &super::Kind)| {
            Some((owner, index, views?.get(&kind.name)?.id_prefix()?.to_owned()))
        };
        scopes.extend(unit.kinds.iter().enumerate().filter_map(scope));
        let asked = caller.iter().flat_map(|caller| &caller.kinds).chain(views.iter().flat_map(|views| views.keys()));
        calls.extend(grant(
            Some(&asked.cloned().collect()),
            unit.name == name,
            caller.is_some_and(|caller| caller.allow_actor),
        ));
        subscriptions.extend(grant(subscriber.map(|subscriber| &subscriber.kinds), false, false));
    }
    Context {
        name: name.to_owned(),
        span: catalogue.span(&["contexts", name]),
        path: if written.path.is_empty() { format!("services/{name}") } else { written.path.clone() },
        language: written.language,
        persisted: written.is_persisted(),
        retry_seconds: written.retry_seconds.clone(),
        unit: catalogue.owners.keys().position(|owner| owner == name),
        consumes: (catalogue.owners.values().enumerate())
            .filter(|(_, owner)| owner.consumers.contains(name))
            .map(|(id, _)| id)
            .collect(),
        calls,
        scopes,
        subscriptions,
    }
}
