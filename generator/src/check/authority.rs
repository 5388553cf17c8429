//! The rules of `broker.json`. All authority is explicit, and fails closed.

use std::collections::BTreeSet;

use symbolon_wire::{Role, Visibility};

use super::Kind;
use crate::config::{Config, Language, Messaging};
use crate::diagnostics::{Code, Diagnostic, Diagnostics, closest};
use crate::load::{Contracts, step};

const CALLERS: &str = "callers";
const READERS: &str = "readers";
const SUBSCRIBERS: &str = "subscribers";

fn wildcard_or(code: Code, name: &str, message: String) -> Diagnostic {
    match name.contains(['*', '#', '?']) {
        true => Diagnostic::new(Code::Wildcard, format!("`{name}` is a wildcard")),
        false => Diagnostic::new(code, message),
    }
}

fn owners_and_consumers(config: &Config) -> impl Iterator<Item = &String> {
    let owners = &config.catalogue.owners;
    owners.keys().chain(owners.values().flat_map(|owner| &owner.consumers))
}

fn is_known(config: &Config, name: &str) -> bool {
    config.catalogue.contexts.contains_key(name) || owners_and_consumers(config).any(|known| known == name)
}

/// The gateway and the owners that `broker.json` names must exist.
pub(super) fn check_names(config: &Config, diagnostics: &mut Diagnostics) {
    let Config { catalogue, broker } = config;
    for owner in broker.owners.keys().filter(|owner| !catalogue.owners.contains_key(*owner)) {
        let unknown = wildcard_or(Code::UnknownOwner, owner, format!("unknown owner `{owner}`"));
        diagnostics.push(unknown.at(broker.span(&["owners", owner])).suggest(owner, catalogue.owners.keys()));
    }
    let undeployed = || owners_and_consumers(config).filter(|name| !catalogue.contexts.contains_key(*name));
    for context in
        catalogue.contexts.keys().filter(|context| !owners_and_consumers(config).any(|name| name == *context))
    {
        if let Some(meant) = closest(context, undeployed()) {
            let message = format!("`{context}` is no owner or consumer, and `{meant}` is not deployed");
            diagnostics.push(
                Diagnostic::new(Code::MisspeltContext, message)
                    .at(catalogue.span(&["contexts", context]))
                    .suggest(context, [meant]),
            );
        }
    }
    if let Some(gateway) = broker.gateway.as_ref().filter(|gateway| !is_known(config, gateway)) {
        let known = catalogue.contexts.keys().chain(owners_and_consumers(config));
        let unknown = wildcard_or(Code::UnknownContext, gateway, format!("unknown context `{gateway}`"));
        diagnostics.push(unknown.at(broker.span(&["gateway", gateway])).suggest(gateway, known));
    }
}

/// `kinds` is `None` where the owner's contracts have errors.
pub(super) fn check_owner(
    config: &Config,
    contracts: &Contracts,
    owner: &str,
    kinds: Option<&[Kind]>,
    has_envelope: bool,
    diagnostics: &mut Diagnostics,
) {
    let mut check = Check { config, owner, kinds, diagnostics };
    let grants = config.broker.owners.get(owner);
    let callers = grants.and_then(|grants| grants.callers.as_ref());
    for (context, caller) in callers.into_iter().flatten() {
        check.grant(CALLERS, context, &caller.kinds);
        if caller.allow_actor && !check.is_gateway(context) {
            let message = format!("`{context}` is not the gateway, so it cannot vouch for an actor");
            check.report(Diagnostic::new(Code::GatewayOnly, message), &[CALLERS, context, "allow_actor"]);
        }
    }
    let mut heard = BTreeSet::new();
    for (context, subscriber) in grants.into_iter().flat_map(|grants| &grants.subscribers) {
        check.grant(SUBSCRIBERS, context, &subscriber.kinds);
        let is_deployed = |name| config.catalogue.contexts.contains_key(name);
        if is_deployed(context.as_str()) || !is_deployed(owner) {
            heard.extend(&subscriber.kinds);
        }
    }
    for (context, views) in grants.into_iter().flat_map(|grants| &grants.readers) {
        check.grant(READERS, context, &views.keys().cloned().collect());
        for (view, reading) in views.iter().filter(|(_, reading)| reading.id_prefix().is_none()) {
            let invalid = Diagnostic::new(Code::InvalidValue, "this is no scope")
                .help("write `all`, or `prefix:` and what the ids begin with");
            check.report(invalid, &[READERS, context, view, "scope", &reading.scope]);
        }
    }

    if has_envelope {
        check.needs_messaging(owner, "has an envelope or a view");
    }

    let kinds = kinds.unwrap_or_default();
    if let Some(kind) = kinds.iter().find(|kind| kind.declared.role != Role::Query) {
        check.needs_persistence(owner, &format!("owns the {} `{}`", kind.declared.role.name(), kind.name));
    }
    if callers.is_none() && kinds.iter().any(|kind| kind.declared.is_answered()) {
        let missing = Diagnostic::new(Code::MissingCallers, format!("`{owner}` offers requests, but has no `callers`"));
        check.report(
            missing.help(format!(
                "under `owners`, write `\"{owner}\": {{ \"callers\": {{}} }}`, and list who may call it"
            )),
            &[],
        );
    }
    for Kind { name, declared, .. } in
        kinds.iter().filter(|kind| kind.declared.role == Role::Event && !heard.contains(&kind.name))
    {
        let span = contracts.span(&declared.message.parent_file(), declared.message.path(), &[step::NAME]);
        let message = format!("no deployed context subscribes to `{name}`, so it would wait in the outbox for ever");
        diagnostics.push(Diagnostic::new(Code::UnheardEvent, message).at(span));
    }
}

struct Check<'a> {
    config: &'a Config,
    owner: &'a str,
    kinds: Option<&'a [Kind]>,
    diagnostics: &'a mut Diagnostics,
}

impl Check<'_> {
    /// `path` leads from the owner's entry in `broker.json`.
    fn report(&mut self, diagnostic: Diagnostic, path: &[&str]) {
        self.diagnostics.push(diagnostic.at(self.config.broker.span(&[&["owners", self.owner], path].concat())));
    }

    fn is_gateway(&self, context: &str) -> bool {
        // A misspelt gateway is reported once, not at each of its grants.
        self.config.broker.gateway.as_ref().is_some_and(|gateway| gateway == context || !is_known(self.config, gateway))
    }

    fn grant(&mut self, side: &str, context: &str, granted: &BTreeSet<String>) {
        let owner = self.owner;
        let consumers = self.config.catalogue.owners.get(owner).map(|owner| &owner.consumers);
        if context != owner && !consumers.is_some_and(|consumers| consumers.contains(context)) {
            let stranger =
                wildcard_or(Code::NotAConsumer, context, format!("`{context}` is not a consumer of `{owner}`"));
            self.report(stranger.suggest(context, consumers.into_iter().flatten()), &[side, context]);
        }
        self.needs_messaging(context, &format!("is among the {side} of `{owner}`"));
        if side == SUBSCRIBERS && !granted.is_empty() {
            self.needs_persistence(context, &format!("subscribes to `{owner}`"));
        }
        for name in granted {
            if let Some(problem) = self.kinds.and_then(|kinds| self.judge(side, context, name, kinds)) {
                let list = if side == READERS { &[][..] } else { &["kinds"] };
                self.report(problem, &[&[side, context], list, &[name]].concat());
            }
        }
    }

    fn judge(&self, side: &str, context: &str, name: &str, kinds: &[Kind]) -> Option<Diagnostic> {
        let owner = self.owner;
        let Ok(index) = kinds.binary_search_by(|kind| kind.name.as_str().cmp(name)) else {
            let unknown = wildcard_or(Code::UnknownKind, name, format!("`{owner}` has no kind `{name}`"));
            let hint = closest(name, kinds.iter().map(|kind| &kind.name)).filter(|_| unknown.code == Code::UnknownKind);
            return Some(unknown.suggest(name, hint));
        };
        let declared = &kinds[index].declared;
        let right_side = match declared.role {
            Role::Query | Role::Command => CALLERS,
            Role::Event => SUBSCRIBERS,
            Role::View => READERS,
        };
        let (code, message) = if side != right_side {
            (Code::WrongRole, format!("the {} `{name}` cannot be granted to {side}", declared.role.name()))
        } else if declared.visibility == Visibility::Private && context != owner {
            (Code::PrivateKind, format!("`{name}` is private to `{owner}`"))
        } else if declared.visibility == Visibility::Gateway && !self.is_gateway(context) {
            (Code::GatewayOnly, format!("`{name}` is for the gateway alone, and `{context}` is not the gateway"))
        } else {
            return None;
        };
        Some(Diagnostic::new(code, message))
    }

    fn needs_messaging(&mut self, context: &str, because: &str) {
        if self.config.catalogue.contexts.get(context).is_some_and(|context| context.messaging == Messaging::None) {
            self.lacks(Code::NeedsMessaging, context, "messaging", because);
        }
    }

    fn needs_persistence(&mut self, context: &str, because: &str) {
        if self
            .config
            .catalogue
            .contexts
            .get(context)
            .is_some_and(|context| context.language == Language::Rust && !context.is_persisted())
        {
            self.lacks(Code::NeedsPersistence, context, "persistence", because);
        }
    }

    fn lacks(&mut self, code: Code, context: &str, key: &str, because: &str) {
        let span = self.config.catalogue.span(&["contexts", context, key, "none"]);
        self.diagnostics.push(Diagnostic::new(code, format!("`{context}` {because}, so it needs {key}")).at(span));
    }
}
