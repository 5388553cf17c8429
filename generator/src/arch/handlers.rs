//! What a handler may hold and do, and who may have a `Repository`.

use std::collections::{HashMap, HashSet};

use symbolon_wire::Role;

use super::items::{Mention, Place};
use super::modules::{Layer, ModuleId};
use super::names::Meaning;
use super::names::Service;
use super::vocabulary::Sort;
use crate::diagnostics::{Code, Diagnostic};

/// One of the context's own types.
type Own = (ModuleId, String);
/// A handler trait's role, and the name of its method.
type Duty = (Role, String);

const TRANSACTION_WORDS: [&str; 6] = ["transaction", "transactional", "transact", "tx", "txn", "atomically"];

fn own(meaning: &Meaning<'_>) -> Option<Own> {
    if let Meaning::Own(module, words) = meaning { Some((*module, words[0].clone())) } else { None }
}

impl Service<'_> {
    /// If the path is, or goes through, a generated handler trait.
    fn duty(&self, meaning: &Meaning<'_>) -> Option<Duty> {
        let Meaning::Foreign(foreign) = meaning else { return None };
        let Sort::Model(unit) = foreign.sort else { return None };
        let (kind, names) =
            self.vocabulary.kinds(unit).find(|(_, names)| foreign.words.get(1) == Some(&names.handler))?;
        Some((kind.role, names.function.trim_start_matches("r#").to_owned()))
    }

    fn sends_commands(&self, meaning: &Meaning<'_>) -> bool {
        matches!(meaning, Meaning::Foreign(port) if matches!(port.sort, Sort::Model(unit) if port.has(self.vocabulary.commands_port(unit))))
    }

    /// The type that an `impl` is for, and the duty that it takes on there.
    fn subject(&self, id: ModuleId, within: Option<usize>) -> (Option<Own>, Option<Duty>) {
        let Some(block) = within.map(|within| &self.modules.all[id].facts.impls[within]) else { return (None, None) };
        let duty =
            block.implements.iter().flat_map(|path| self.resolve(id, path)).find_map(|meaning| self.duty(&meaning));
        (self.resolve(id, &block.of).iter().filter_map(own).next(), duty)
    }

    pub(super) fn handlers(&self) -> Vec<Diagnostic> {
        let mut duties: HashMap<Own, Vec<Duty>> = HashMap::new();
        for (id, module) in self.modules.all.iter().enumerate() {
            for (of, duty) in (0..module.facts.impls.len()).filter_map(|block| {
                let (of, duty) = self.subject(id, Some(block));
                of.zip(duty)
            }) {
                duties.entry(of).or_default().push(duty);
            }
        }
        let mut found = self.holdings(&duties);
        for (id, module) in self.modules.all.iter().enumerate() {
            for mention in
                module.facts.mentions.iter().filter(|mention| !matches!(mention.place, Place::Use | Place::Alias))
            {
                let broken =
                    self.meanings(id, mention).iter().find_map(|meaning| self.misuse(id, mention, meaning, &duties));
                found.extend(broken.map(|(code, message)| module.finding(code, message, mention.span)));
            }
            for call in module.facts.calls.iter().filter(|_| module.layer != Layer::Root) {
                let (of, duty) = self.subject(id, call.within);
                let called =
                    if call.receiver == ["self"] { of } else { self.resolve(id, &call.receiver).iter().find_map(own) };
                let is_a_duty = called
                    .and_then(|called| duties.get(&called))
                    .is_some_and(|duties| duties.iter().any(|(_, method)| *method == call.method));
                if is_a_duty && (call.receiver != ["self"] || duty.is_none_or(|(_, method)| method != call.method)) {
                    found.push(module.finding(
                        Code::NestedHandler,
                        format!("the handler `{}` is called directly", call.method),
                        call.span,
                    ));
                }
            }
            let is_transaction = |name: &str| {
                name.contains("unit_of_work") || name.split('_').any(|word| TRANSACTION_WORDS.contains(&word))
            };
            let may_hold_one = matches!(module.layer, Layer::Persistence | Layer::Adaptors);
            for (name, at) in module.facts.callbacks.iter().filter(|(name, _)| !may_hold_one && is_transaction(name)) {
                found.push(module.finding(
                    Code::TransactionCallback,
                    format!("`{name}` runs a closure in a transaction"),
                    *at,
                ));
            }
        }
        found
    }

    /// What each handler's fields lead to, through any of the context's own types.
    fn holdings(&self, duties: &HashMap<Own, Vec<Duty>>) -> Vec<Diagnostic> {
        let mut fields: HashMap<Own, Vec<(&Mention, Meaning<'_>)>> = HashMap::new();
        for (id, module) in self.modules.all.iter().enumerate() {
            for mention in &module.facts.mentions {
                if let Place::Field(ty) = mention.place {
                    let held = self.meanings(id, mention).into_iter().map(|meaning| (mention, meaning));
                    fields.entry((id, module.facts.types[ty].name.clone())).or_default().extend(held);
                }
            }
        }
        let mut found = Vec::new();
        for (handler, own_duties) in duties {
            let mut pending = vec![handler.clone()];
            let mut seen = HashSet::from([handler.clone()]);
            while let Some(holder) = pending.pop() {
                for (mention, meaning) in fields.get(&holder).into_iter().flatten() {
                    let held = own(meaning).filter(|held| held != handler);
                    let what = if self.duty(meaning).is_some()
                        || held.as_ref().is_some_and(|held| duties.contains_key(held))
                    {
                        "another handler"
                    } else if self.sends_commands(meaning) && own_duties.iter().any(|(role, _)| *role == Role::Command)
                    {
                        "a port that sends commands, though it may run more than once"
                    } else {
                        pending.extend(held.filter(|held| seen.insert(held.clone())));
                        continue;
                    };
                    found.push(self.modules.all[holder.0].finding(
                        Code::NestedHandler,
                        format!("`{}` holds {what}", handler.1),
                        mention.span,
                    ));
                }
            }
        }
        found
    }

    fn misuse(
        &self,
        id: ModuleId,
        mention: &Mention,
        meaning: &Meaning<'_>,
        duties: &HashMap<Own, Vec<Duty>>,
    ) -> Option<(Code, String)> {
        let layer = self.modules.all[id].layer;
        let name = mention.words.join("::");
        if let Meaning::Foreign(core) = meaning
            && core.sort == Sort::Core
            && core.has("Repository")
        {
            let (of, duty) = self.subject(id, mention.within);
            let roles = duty.map(|duty| vec![duty]).or_else(|| duties.get(&of?).cloned());
            let is_at_home = roles.map_or(matches!(layer, Layer::Application | Layer::Other), |roles| {
                roles.iter().any(|(role, _)| *role == Role::Command)
            });
            let what = match mention.place {
                Place::Field(_) => "is kept in a field",
                _ if core.ends_with(&["Repository", "new"]) => "is made by hand, so nothing commits it",
                _ if is_at_home => return None,
                _ => "is used outside a command handler",
            };
            return Some((Code::StrayRepository, format!("a `Repository` {what}")));
        }
        let is_trait = self.duty(meaning).is_some();
        let other = own(meaning).filter(|other| duties.contains_key(other));
        if matches!(mention.place, Place::Implemented | Place::Field(_)) || (!is_trait && other.is_none()) {
            return None;
        }
        let user = self.subject(id, mention.within).0.filter(|user| duties.contains_key(user));
        let is_called = match meaning {
            Meaning::Own(_, words) => {
                other.iter().flat_map(|other| &duties[other]).any(|(_, method)| words.get(1) == Some(method))
            }
            _ => mention.place == Place::Value,
        };
        ((user.is_some() && user != other) || (is_called && layer != Layer::Root))
            .then(|| (Code::NestedHandler, format!("`{name}` is another handler")))
    }
}
