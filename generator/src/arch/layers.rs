//! Which layer may use what, and where registrations belong.

use std::collections::HashSet;

use super::items::{Mention, Place};
use super::modules::{Layer, Module, ModuleId, shown, span};
use super::names::{Foreign, Meaning, Service};
use super::vocabulary::Sort;
use crate::diagnostics::{Code, Diagnostic, Source};

type Crossing = (Code, String);

impl Module {
    pub(super) fn finding(&self, code: Code, message: String, at: proc_macro2::Span) -> Diagnostic {
        Diagnostic::new(code, message).at(span(&self.source, at))
    }
}

impl<'a> Service<'a> {
    pub(super) fn meanings(&self, id: ModuleId, mention: &Mention) -> Vec<Meaning<'a>> {
        let is_variable = matches!(&mention.words[..], [name] if mention.place == Place::Value && self.modules.all[id].facts.variables.contains(name));
        let mut meanings = if is_variable { Vec::new() } else { self.resolve(id, &mention.words) };
        // Outside a `use`, one word is never a crate or a module.
        let is_item = |meaning: &Meaning<'_>| match meaning {
            Meaning::Module(_) => false,
            Meaning::Foreign(foreign) => foreign.words.len() > 1,
            Meaning::Own(..) => true,
        };
        meanings.retain(|meaning| mention.place == Place::Use || is_item(meaning));
        meanings
    }

    pub(super) fn layers(&self) -> Vec<Diagnostic> {
        let mut found = self.dependencies();
        for (id, module) in self.modules.all.iter().enumerate() {
            let of_parent = |parent: ModuleId| {
                self.vocabulary.context_at(&self.modules.all[parent].file.0).map(|context| &context.name)
            };
            if let (Some(other), Some(at)) = (self.vocabulary.context_at(&module.file.0), &module.file.1)
                && other.name != self.context.name
                && module.parent.and_then(of_parent) != Some(&other.name)
            {
                found.push(
                    Diagnostic::new(Code::ForeignContext, format!("this is a file of `{}`", other.name)).at(at.clone()),
                );
            }
            // One import is reported once, and not again at each use of its name.
            let mut reported = HashSet::new();
            let (imports, rest): (Vec<_>, Vec<_>) =
                module.facts.mentions.iter().partition(|mention| mention.place == Place::Use);
            for mention in imports.into_iter().chain(rest) {
                let crossing =
                    self.meanings(id, mention).iter().find_map(|meaning| self.judge(module.layer, mention, meaning));
                let crossing = crossing.filter(|crossing| reported.insert(crossing.clone()));
                found.extend(crossing.map(|(code, message)| module.finding(code, message, mention.span)));
            }
            for (key, at) in
                module.facts.strings.iter().filter(|(text, _)| self.vocabulary.keys.contains(text.as_str()))
            {
                found.push(module.finding(
                    Code::HandWrittenRegistration,
                    format!("the identifier of `{key}` is written by hand"),
                    *at,
                ));
            }
            for call in module
                .facts
                .calls
                .iter()
                .filter(|call| ["query", "command", "subscription", "view"].contains(&&*call.method))
            {
                let is_kind = |meaning: &Meaning<'_>| matches!(meaning, Meaning::Foreign(of) if matches!(of.sort, Sort::Messaging(_)) && of.has("kinds"));
                if self.resolve(id, &call.receiver).iter().any(is_kind) {
                    found.push(module.finding(
                        Code::HandWrittenRegistration,
                        "this registration is written by hand".to_owned(),
                        call.span,
                    ));
                }
            }
        }
        found
    }

    fn dependencies(&self) -> Vec<Diagnostic> {
        let mut found = Vec::new();
        for package in self.packages {
            let Ok(manifest) = Source::read(self.vocabulary.root, &shown(self.vocabulary.root, &package.manifest_path))
            else {
                continue;
            };
            for dependency in package.dependencies() {
                if let Some(what) = self.foreign(self.vocabulary.sort_of(dependency)) {
                    let at = manifest.span(0..manifest.text.len()).after("dependencies").narrow_to(&dependency.name);
                    found
                        .push(Diagnostic::new(Code::ForeignContext, format!("`{}` is {what}", dependency.name)).at(at));
                }
            }
        }
        found
    }

    fn foreign(&self, sort: Sort<'_>) -> Option<String> {
        match sort {
            Sort::Code(other) | Sort::Manifest(other) if other != self.context.name => {
                Some(format!("code of `{other}`"))
            }
            Sort::Model(unit) | Sort::Messaging(unit) if !self.units.contains(&unit) => Some(format!(
                "a contract of `{}`, which `{}` does not consume",
                self.vocabulary.model.units[unit].name, self.context.name
            )),
            _ => None,
        }
    }

    fn judge(&self, layer: Layer, mention: &Mention, meaning: &Meaning<'_>) -> Option<Crossing> {
        let (used, name) = match meaning {
            Meaning::Foreign(foreign) => {
                return self.by_hand(layer, mention, foreign).or_else(|| self.crossed(layer, foreign));
            }
            Meaning::Module(id) => (&self.modules.all[*id], &self.modules.all[*id].name),
            Meaning::Own(id, words) => (&self.modules.all[*id], &words[0]),
        };
        let (code, here) = inner(layer).filter(|_| used.layer.is_adaptor())?;
        Some((code, format!("{here} uses `{name}`, an adaptor")))
    }

    fn crossed(&self, layer: Layer, foreign: &Foreign<'_>) -> Option<Crossing> {
        if foreign.is_guess {
            return None;
        }
        let package = &foreign.words[0];
        if let Some(what) = self.foreign(foreign.sort) {
            return Some((Code::ForeignContext, format!("`{package}` is {what}")));
        }
        let sort =
            if foreign.sort == Sort::Runtime && foreign.has("postgres") { Sort::DatabaseDriver } else { foreign.sort };
        let what = match sort {
            Sort::Model(_) if layer == Layer::Domain => "a contract",
            Sort::Messaging(_) | Sort::Manifest(_) | Sort::Wire => "which belongs to the wire",
            Sort::Runtime => "the runtime",
            Sort::DatabaseDriver => "a database driver",
            Sort::NetworkDriver => "a broker or HTTP driver",
            _ => return None,
        };
        let (code, here) = match (layer, sort) {
            (Layer::Messaging, Sort::DatabaseDriver) => (Code::AdaptorBoundary, "a messaging adaptor"),
            (Layer::Persistence, Sort::NetworkDriver) => (Code::AdaptorBoundary, "a persistence adaptor"),
            _ => inner(layer)?,
        };
        Some((code, format!("{here} uses `{package}`, {what}")))
    }

    fn by_hand(&self, layer: Layer, mention: &Mention, foreign: &Foreign<'_>) -> Option<Crossing> {
        let last = foreign.words.last()?.as_str();
        let is_by_hand = match (foreign.sort, mention.place) {
            (Sort::Wire, Place::Literal) => ["Kind", "Owner", "Manifest", "Caller"].contains(&last),
            (Sort::Wire, Place::Value) => foreign.ends_with(&["Typed", "new"]),
            (Sort::Wire, Place::Implemented) => ["Respond", "Decide", "React"].contains(&last),
            (Sort::Runtime, Place::Implemented) => last == "Registration",
            (Sort::Core, Place::Implemented) => ["Command", "Event"].contains(&last),
            _ => false,
        };
        if is_by_hand {
            return Some((
                Code::HandWrittenRegistration,
                format!("`{}` is the generator's to write", mention.words.join("::")),
            ));
        }
        let registers = match foreign.sort {
            Sort::Messaging(unit) => {
                foreign.words.len() == 2
                    && self.vocabulary.kinds(unit).any(|(_, names)| names.function.trim_start_matches("r#") == last)
            }
            Sort::Runtime => foreign.ends_with(&["Service", "builder"]),
            _ => false,
        };
        (registers && mention.place == Place::Value && layer != Layer::Root).then(|| {
            (Code::StrayRegistration, format!("`{}` is called outside the composition root", mention.words.join("::")))
        })
    }
}

/// The layers that must stay clear of the outside.
fn inner(layer: Layer) -> Option<(Code, &'static str)> {
    match layer {
        Layer::Domain => Some((Code::DomainBoundary, "`domain`")),
        Layer::Application => Some((Code::ApplicationBoundary, "`application`")),
        _ => None,
    }
}
