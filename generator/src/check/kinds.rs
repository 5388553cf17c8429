//! Matches an owner's declarations with its envelopes' members, both ways.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};

use heck::ToSnakeCase;
use prost_reflect::{FieldDescriptor, MessageDescriptor};
use symbolon_wire::checkpoint::MEMBER;
use symbolon_wire::names;

use super::declarations::Owned;
use super::envelopes::{Carries, Envelope};
use super::resolve::relative;
use super::{Declared, Kind};
use crate::config::is_name;
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Span};
use crate::load::{Contracts, step};

struct Matcher<'a> {
    owner: &'a str,
    contracts: &'a Contracts,
    diagnostics: &'a mut Diagnostics,
    envelopes: BTreeMap<Carries, Envelope>,
    /// A missing envelope is reported once, not for each member that it would hold.
    reported_missing: Vec<Carries>,
    kinds: BTreeMap<String, Kind>,
}

pub(super) fn match_members(
    owner: &str,
    owned: Owned,
    contracts: &Contracts,
    diagnostics: &mut Diagnostics,
) -> Vec<Kind> {
    let mut matcher = Matcher {
        owner,
        contracts,
        diagnostics,
        envelopes: BTreeMap::new(),
        reported_missing: Vec::new(),
        kinds: BTreeMap::new(),
    };
    for (carries, message) in owned.envelopes {
        matcher.add_envelope(carries, message);
    }
    let (views, declared): (Vec<_>, Vec<_>) = owned.declared.into_iter().partition(|declared| declared.view.is_some());
    let declared = declared.into_iter().map(|declared| (declared.message.full_name().to_owned(), declared));
    let homeless = matcher.match_requests_and_events(declared.collect());
    matcher.match_replies(&homeless);
    views.into_iter().for_each(|view| matcher.add_view(view));
    matcher.kinds.into_values().collect()
}

impl Matcher<'_> {
    fn message_span(&self, message: &MessageDescriptor) -> Span {
        self.contracts.span(&message.parent_file(), message.path(), &[step::NAME])
    }

    fn at_member(&self, code: Code, member: &FieldDescriptor, message: String) -> Diagnostic {
        Diagnostic::new(code, message).at(self.contracts.span(&member.parent_file(), member.path(), &[step::NAME]))
    }

    fn add_view(&mut self, declared: Declared) {
        let name = declared.view.clone().unwrap_or_default().0;
        let span = self.message_span(&declared.message);
        if self
            .kinds
            .insert(name.clone(), Kind { name: name.clone(), number: MEMBER, reply_number: MEMBER, declared })
            .is_some()
        {
            self.diagnostics.push(
                Diagnostic::new(Code::DuplicateKind, format!("`{}` has two kinds named `{name}`", self.owner)).at(span),
            );
        }
    }

    fn add_envelope(&mut self, carries: Carries, message: MessageDescriptor) {
        let span = self.message_span(&message);
        match self.envelopes.entry(carries) {
            Entry::Vacant(slot) => {
                slot.insert(Envelope::read(carries, message, self.contracts, self.diagnostics));
            }
            Entry::Occupied(first) => {
                let message = format!(
                    "`{}` already has the {} envelope `{}`",
                    self.owner,
                    carries.name(),
                    first.get().message.full_name()
                );
                self.diagnostics.push(Diagnostic::new(Code::DuplicateEnvelope, message).at(span));
            }
        }
    }

    /// Returns the declarations that have no member, under the kinds proposed for them.
    fn match_requests_and_events(&mut self, mut waiting: BTreeMap<String, Declared>) -> BTreeMap<String, Declared> {
        let mut placed = HashSet::new();
        for (carries, envelope) in &self.envelopes {
            let Carries::Kinds(role) = *carries else { continue };
            for member in &envelope.members {
                let name = member.name();
                let ty = member.kind().as_message().map(|message| message.full_name().to_owned()).unwrap_or_default();
                let problem = match waiting.entry(ty) {
                    Entry::Occupied(entry) if entry.get().role == role => {
                        let (ty, declared) = entry.remove_entry();
                        placed.insert((role, ty));
                        let kind = Kind { name: name.to_owned(), number: member.number(), reply_number: 0, declared };
                        match self.kinds.insert(name.to_owned(), kind) {
                            Some(_) => self.at_member(
                                Code::DuplicateKind,
                                member,
                                format!("`{}` has two kinds named `{name}`", self.owner),
                            ),
                            None if !is_name(name) || name == "error" => {
                                self.at_member(Code::InvalidName, member, format!("`{name}` cannot be a kind's name"))
                            }
                            None if names::key(self.owner, role, name).len() > 255 => self.at_member(
                                Code::NameTooLong,
                                member,
                                "this kind's routing key is longer than the limit of 255 bytes".to_owned(),
                            ),
                            None => continue,
                        }
                    }
                    entry if placed.contains(&(role, entry.key().clone())) => self.at_member(
                        Code::DuplicateKind,
                        member,
                        format!("`{}` is already a member under another name", entry.key()),
                    ),
                    _ => {
                        let role = role.name();
                        let owner = self.owner;
                        let undeclared = self.at_member(
                            Code::UndeclaredMember,
                            member,
                            format!("the type of `{name}` is no {role} of `{owner}`"),
                        );
                        undeclared.help(format!("give it `option (symbolon.v1.{role}) = {{owner: \"{owner}\"}}`, or remove the member and reserve its number"))
                    }
                };
                self.diagnostics.push(problem);
            }
        }

        let mut homeless = BTreeMap::new();
        for declared in waiting.into_values() {
            let mut kind = declared.message.name().to_snake_case();
            let retired = |kind: &str| {
                self.envelopes.values().any(|envelope| envelope.message.reserved_names().any(|name| name == kind))
            };
            while self.kinds.contains_key(&kind)
                || homeless.contains_key(&kind)
                || retired(&kind)
                || ["error", "metadata", "payload"].contains(&&*kind)
            {
                kind.push_str("_v2");
            }
            self.report_missing(Carries::Kinds(declared.role), &kind, &declared.message, &declared.message);
            homeless.insert(kind, declared);
        }
        homeless
    }

    fn match_replies(&mut self, homeless: &BTreeMap<String, Declared>) {
        let members =
            self.envelopes.get(&Carries::Replies).map(|envelope| envelope.members.clone()).unwrap_or_default();
        for member in members.iter().filter(|member| !homeless.contains_key(member.name())) {
            let name = member.name();
            let request = self.kinds.get_mut(name).and_then(|kind| Some((kind.declared.response.clone()?, kind)));
            let Some((response, kind)) = request else {
                let stray = self.at_member(
                    Code::UndeclaredMember,
                    member,
                    format!("`{name}` answers no request of `{}`", self.owner),
                );
                let answered = self.kinds.values().filter(|kind| kind.declared.is_answered());
                self.diagnostics.push(stray.suggest(name, answered.map(|kind| &kind.name)));
                continue;
            };
            kind.reply_number = member.number();
            if member.kind().as_message() != Some(&response) {
                let ty = relative(response.full_name(), member.parent_message().package_name());
                let span = self.contracts.span(&member.parent_file(), member.path(), &[step::FIELD_TYPE_NAME]);
                let wrong = Diagnostic::new(
                    Code::WrongResponse,
                    format!("`{name}` declares the response `{ty}`, but this is another type"),
                );
                self.diagnostics.push(
                    wrong.at(span).help(format!(
                        "write `{ty} {name} = {};`, or change the request's `response`",
                        member.number()
                    )),
                );
            }
        }
        let present: HashSet<&str> = members.iter().map(FieldDescriptor::name).collect();
        let requests = self.kinds.iter().map(|(name, kind)| (name, &kind.declared)).chain(homeless);
        let unanswered: Vec<_> = (requests.filter(|(name, _)| !present.contains(name.as_str())))
            .filter_map(|(name, declared)| Some((name.clone(), declared.response.clone()?, declared.message.clone())))
            .collect();
        for (name, response, request) in unanswered {
            self.report_missing(Carries::Replies, &name, &response, &request);
        }
    }

    fn report_missing(&mut self, carries: Carries, kind: &str, ty: &MessageDescriptor, declared: &MessageDescriptor) {
        let owner = self.owner;
        let role = carries.name();
        let name = declared.name();
        let diagnostic = match self.envelopes.get_mut(&carries) {
            Some(envelope) => Diagnostic::new(
                Code::MissingMember,
                format!("`{name}` has no member in the {role} envelope of `{owner}`"),
            )
            .help(envelope.line_for(kind, ty)),
            None if self.reported_missing.contains(&carries) => return,
            None => {
                self.reported_missing.push(carries);
                let text = carries.declaration(owner, kind, relative(ty.full_name(), declared.package_name()));
                Diagnostic::new(
                    Code::MissingEnvelope,
                    format!("`{name}` needs a {role} envelope, and `{owner}` has none"),
                )
                .help(format!("add to one of its files:\n\nimport \"symbolon/v1/envelope.proto\";\n\n{text}"))
            }
        };
        self.diagnostics.push(diagnostic.at(self.message_span(declared)));
    }
}
