//! Reads the `query`, `command`, `event`, `view` and `envelope` options.

use std::collections::{BTreeMap, HashSet};

use prost_reflect::{DynamicMessage, FileDescriptor, MessageDescriptor};
use symbolon_wire::{Role, Visibility};

use super::envelopes::Carries;
use super::{Declared, resolve};
use crate::config::Config;
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Span};
use crate::load::Contracts;

const OPTIONS: [(&str, Option<Role>); 5] = [
    ("query", Some(Role::Query)),
    ("command", Some(Role::Command)),
    ("event", Some(Role::Event)),
    ("view", Some(Role::View)),
    ("envelope", None),
];

#[derive(Default)]
pub(super) struct Found {
    pub(super) owners: BTreeMap<String, Owned>,
    pub(super) envelopes: HashSet<String>,
}

#[derive(Default)]
pub(super) struct Owned {
    pub(super) declared: Vec<Declared>,
    pub(super) envelopes: Vec<(Carries, MessageDescriptor)>,
    pub(super) has_errors: bool,
}

pub(super) fn collect(config: &Config, contracts: &Contracts, diagnostics: &mut Diagnostics) -> Found {
    let extensions: Vec<_> = (OPTIONS.iter())
        .filter_map(|(name, role)| {
            Some((*name, *role, contracts.pool.get_extension_by_name(&format!("symbolon.v1.{name}"))?))
        })
        .collect();
    let mut found = Found::default();
    let messages = contracts
        .pool
        .all_messages()
        .filter(|message| !extensions.is_empty() && message.descriptor_proto().options.is_some());
    for message in messages {
        let options = message.options();
        let mut set = extensions.iter().filter(|(.., extension)| options.has_extension(extension));
        let Some((name, role, extension)) = set.next() else { continue };
        let Some(value) = options.get_extension(extension).as_message().cloned() else { continue };
        let mut option = Declaration { contracts, message: &message, name, value, problems: Vec::new() };
        if let Some((second, ..)) = set.next() {
            let conflict = format!("`{}` has both the `{name}` and the `{second}` option", message.name());
            let span = contracts.option_span(&message.parent_file(), message.path(), second, "");
            option.problems.push(Diagnostic::new(Code::ConflictingRoles, conflict).at(span));
        }
        if message.is_map_entry() {
            let by_hand = option.problem(Code::InvalidContract, "", "`map_entry` is set by hand".to_owned());
            option.problems.push(by_hand.help("remove it"));
        }
        option.check_owner(config);

        let named = option.text("owner");
        let owned = found.owners.entry(named.clone()).or_default();
        match role {
            Some(role) => owned.declared.push(option.declared(*role)),
            None => {
                found.envelopes.insert(message.full_name().to_owned());
                owned.envelopes.extend(option.carries().map(|carries| (carries, message.clone())));
            }
        }
        if !option.problems.is_empty() {
            for owner in [Some(&*named), contracts.owner_of(&message.parent_file())].into_iter().flatten() {
                found.owners.entry(owner.to_owned()).or_default().has_errors = true;
            }
            diagnostics.extend(option.problems);
        }
    }
    found
}

/// One option on one message.
struct Declaration<'a> {
    contracts: &'a Contracts,
    message: &'a MessageDescriptor,
    name: &'a str,
    value: DynamicMessage,
    problems: Vec<Diagnostic>,
}

impl Declaration<'_> {
    fn text(&self, key: &str) -> String {
        self.value.get_field_by_name(key).and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
    }

    fn number(&self, key: &str) -> i32 {
        self.value.get_field_by_name(key).and_then(|value| value.as_enum_number()).unwrap_or_default()
    }

    /// A string's content, any other value's key, or the whole option if `key` is not written.
    fn span(&self, key: &str) -> Span {
        let option = self.contracts.option_span(&self.message.parent_file(), self.message.path(), self.name, key);
        match self.text(key) {
            text if text.is_empty() => option.narrow_to(key),
            text => option.after(key).narrow_to(&text),
        }
    }

    fn problem(&self, code: Code, key: &str, message: String) -> Diagnostic {
        Diagnostic::new(code, message).at(self.span(key))
    }

    fn check_owner(&mut self, config: &Config) {
        let named = self.text("owner");
        let file = self.message.parent_file();
        let actual = self.contracts.owner_of(&file);
        let problem = if named.is_empty() {
            let unnamed =
                self.problem(Code::UnknownOwner, "owner", format!("`{}` names no owner", self.message.name()));
            unnamed.help(format!("add `owner: \"{}\"`", actual.unwrap_or("...")))
        } else if !config.catalogue.owners.contains_key(&named) {
            self.problem(Code::UnknownOwner, "owner", format!("unknown owner `{named}`"))
                .suggest(&named, config.catalogue.owners.keys())
        } else if actual != Some(&named) {
            let actual =
                actual.map_or("is shared: no owner lists it".to_owned(), |actual| format!("belongs to `{actual}`"));
            self.problem(
                Code::WrongOwner,
                "owner",
                format!("`{}` is owned by `{named}`, but its file {actual}", self.message.name()),
            )
        } else {
            return;
        };
        self.problems.push(problem);
    }

    fn carries(&mut self) -> Option<Carries> {
        let carries = Carries::from_number(self.number("role"));
        if carries.is_none() {
            let no_role = self.problem(
                Code::EnvelopeShape,
                "role",
                format!("the envelope `{}` has no role", self.message.name()),
            );
            self.problems.push(no_role.help("write `role: QUERY`, `COMMAND`, `REPLY` or `EVENT`"));
        }
        carries
    }

    fn declared(&mut self, role: Role) -> Declared {
        let visibility = match (role, self.number("visibility")) {
            (_, 0) => Visibility::Public,
            (Role::Query | Role::Command, 1) => Visibility::Gateway,
            (Role::Command | Role::Event, 2) => Visibility::Private,
            _ => {
                let message = format!("the {} `{}` cannot have this visibility", role.name(), self.message.name());
                self.problems.push(self.problem(Code::InvalidVisibility, "visibility", message));
                Visibility::Public
            }
        };
        let mut declared = Declared {
            message: self.message.clone(),
            role,
            visibility,
            response: None,
            rejection: None,
            view: (role == Role::View).then(|| self.view()),
        };
        let name = self.message.name();
        if !declared.is_answered() {
            for key in ["response", "rejection"] {
                if !self.text(key).is_empty() {
                    self.problems.push(self.problem(
                        Code::PrivateWithAnswer,
                        key,
                        format!("the private command `{name}` names a {key}"),
                    ));
                }
            }
            return declared;
        }
        if self.text("response").is_empty() {
            self.problems.push(self.problem(Code::MissingResponse, "response", format!("`{name}` names no response")));
        }
        let pool = &self.contracts.pool;
        declared.response = self.resolve(
            ("response", "message"),
            |name| {
                pool.get_message_by_name(name)
                    .filter(|found| !found.is_map_entry())
                    .map(|found| (found.parent_file(), found))
            },
            |file| file.messages().map(|message| message.full_name().to_owned()).collect(),
        );
        declared.rejection = self.resolve(
            ("rejection", "enum"),
            |name| {
                pool.get_enum_by_name(name)
                    .filter(|_| name != "google.protobuf.NullValue")
                    .map(|found| (found.parent_file(), found))
            },
            |file| file.enums().map(|declared| declared.full_name().to_owned()).collect(),
        );
        declared
    }

    fn view(&mut self) -> (String, Vec<String>) {
        let name = self.text("name");
        let listed = self.value.get_field_by_name("streams");
        let listed = listed.as_ref().and_then(|streams| streams.as_list()).unwrap_or_default();
        let streams: std::collections::BTreeSet<String> =
            listed.iter().filter_map(|stream| stream.as_str()).map(str::to_owned).collect();
        if !crate::config::is_name(&name) || name.len() > 100 {
            self.problems.push(self.problem(Code::InvalidName, "name", format!("`{name}` cannot be a view's name")));
        }
        if streams.is_empty() || streams.iter().any(|stream| stream.is_empty() || stream.contains(char::is_control)) {
            let unnamed = self.problem(
                Code::InvalidOption,
                "streams",
                format!("the view `{name}` needs the names of its streams"),
            );
            self.problems.push(unnamed.help("write `streams: [\"...\"]`, with the `NAME` of each aggregate type"));
        }
        (name, streams.into_iter().collect())
    }

    fn resolve<T>(
        &mut self,
        (key, sort): (&str, &str),
        find: impl Fn(&str) -> Option<(FileDescriptor, T)>,
        names_in: impl Fn(&FileDescriptor) -> Vec<String>,
    ) -> Option<T> {
        let name = Some(self.text(key)).filter(|name| !name.is_empty())?;
        let visible = resolve::visible_files(&self.message.parent_file());
        let matches = resolve::candidates(self.message, &name).into_iter().filter_map(|candidate| find(&candidate));
        let (seen, unseen): (Vec<_>, Vec<_>) = matches.partition(|(file, _)| visible.contains(file));
        if let Some((_, found)) = seen.into_iter().next() {
            return Some(found);
        }
        let unknown =
            self.problem(Code::UnknownType, key, format!("the {key} `{name}` is no {sort} that this file can see"));
        self.problems.push(match unseen.first() {
            Some((file, _)) => unknown.help(format!("add `import \"{}\";`", file.name())),
            None => {
                let names: Vec<String> = visible.iter().flat_map(names_in).collect();
                unknown.suggest(&name, names.iter().map(|full| resolve::relative(full, self.message.package_name())))
            }
        });
        None
    }
}
