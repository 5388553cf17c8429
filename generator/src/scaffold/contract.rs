//! Writing a new kind into its owner's contracts, and leaving all else in them as it is.

use std::collections::{BTreeMap, BTreeSet};

use heck::ToUpperCamelCase;
use prost_reflect::{FileDescriptor, MessageDescriptor};
use symbolon_wire::Role;

use super::Edits;
use crate::check::{Carries, next_number, relative, visible_files};
use crate::diagnostics::Diagnostic;
use crate::load::step;
use crate::project::Project;

const ENVELOPES: &str = "symbolon/v1/envelope.proto";
const OPTIONS: &str = "symbolon/v1/options.proto";

#[derive(Clone, Copy)]
pub(super) struct NewKind<'a> {
    pub(super) owner: &'a str,
    pub(super) name: &'a str,
    pub(super) role: Role,
    pub(super) is_private: bool,
}

#[derive(Default)]
struct Changes {
    /// With their offsets.
    insertions: Vec<(usize, String)>,
    imports: BTreeSet<String>,
}

struct Writer<'a> {
    project: &'a Project,
    kind: &'a NewKind<'a>,
    /// Where its messages go.
    home: FileDescriptor,
    files: BTreeMap<String, Changes>,
}

impl NewKind<'_> {
    pub(super) fn write(&self, project: &Project, edits: &mut Edits<'_>) -> Result<(), Diagnostic> {
        let siblings = project.declarations.kinds.get(self.owner).into_iter().flatten().map(|kind| &kind.declared);
        let nearest = siblings.max_by_key(|sibling| (sibling.role == self.role, sibling.is_answered()));
        let owned = || project.contracts.pool.files().find(|file| project.contracts.owner_of(file) == Some(self.owner));
        let Some(home) = nearest.map(|sibling| sibling.message.parent_file()).or_else(owned) else { return Ok(()) };
        let mut writer = Writer { project, kind: self, home, files: BTreeMap::new() };

        let title = self.name.to_upper_camel_case();
        let response = (self.role != Role::Event && !self.is_private).then(|| format!("{title}Response"));
        let terms = match &response {
            Some(response) => format!(", response: \"{response}\""),
            None if self.is_private => ", visibility: PRIVATE".to_owned(),
            None => String::new(),
        };
        let role = self.role.name();
        let owner = self.owner;
        let message = format!("message {title} {{\n  option (symbolon.v1.{role}) = {{owner: \"{owner}\"{terms}}};\n}}");
        writer.declare(&message);
        response.iter().for_each(|response| writer.declare(&format!("message {response} {{}}")));
        writer.enclose(Carries::Kinds(self.role), &title);
        response.iter().for_each(|response| writer.enclose(Carries::Replies, response));
        writer.save(edits)
    }
}

impl Writer<'_> {
    fn insert(&mut self, file: &FileDescriptor, at: usize, text: String, import: &str) {
        let changes = self.files.entry(file.name().to_owned()).or_default();
        changes.insertions.push((at, text));
        changes.imports.extend(visible_files(file).iter().all(|seen| seen.name() != import).then(|| import.to_owned()));
    }

    /// After the last message that is no envelope.
    fn declare(&mut self, message: &str) {
        let Project { contracts, declarations, .. } = self.project;
        let home = self.home.clone();
        match home.messages().filter(|each| declarations.carriers.values().all(|envelope| envelope != each)).last() {
            Some(last) => self.insert(
                &home,
                contracts.span(&home, last.path(), &[]).range().end,
                format!("\n\n{message}"),
                OPTIONS,
            ),
            None => self.append(message, OPTIONS),
        }
    }

    fn append(&mut self, declaration: &str, import: &str) {
        self.insert(&self.home.clone(), usize::MAX, format!("\n{declaration}\n"), import);
    }

    fn enclose(&mut self, carries: Carries, message: &str) {
        let NewKind { owner, name, .. } = *self.kind;
        match self.project.declarations.carriers.get(&(owner.to_owned(), carries)) {
            Some(envelope) => self.add_member(carries, envelope, message),
            None => self.append(&carries.declaration(owner, name, message), ENVELOPES),
        }
    }

    fn add_member(&mut self, carries: Carries, envelope: &MessageDescriptor, message: &str) {
        let file = envelope.parent_file();
        let payload = envelope.oneofs().find(|oneof| oneof.name() == "payload");
        let full_name = format!("{}.{message}", self.home.package_name());
        let last_number = envelope.fields().map(|field| field.number()).max().unwrap_or(0);
        let member = format!(
            "{} {} = {};",
            relative(&full_name, file.package_name()),
            self.kind.name,
            next_number(envelope, last_number)
        );
        let body =
            self.project.contracts.span(&file, payload.as_ref().map_or(envelope.path(), |oneof| oneof.path()), &[]);
        let inside = body.text().strip_suffix('}').unwrap_or_default().trim_end();
        let last_line = inside.rsplit('\n').next().unwrap_or_default();
        let indent = &last_line[..last_line.len() - last_line.trim_start().len()];
        let at = body.range().start + inside.len();
        if payload.is_some() {
            return self.insert(&file, at, format!("\n{indent}{member}"), self.home.clone().name());
        }
        // All of its members have been retired.
        let fields = carries.fields(envelope.get_field(1).is_none(), &member);
        self.insert(&file, at, format!("\n{fields}"), self.home.clone().name());
        self.insert(&file, at, String::new(), ENVELOPES);
    }

    fn save(self, edits: &mut Edits<'_>) -> Result<(), Diagnostic> {
        let contracts = &self.project.contracts;
        for (import, Changes { mut insertions, imports }) in self.files {
            let Some((file, read)) = contracts.pool.get_file_by_name(&import).zip(contracts.files.get(&import)) else {
                continue;
            };
            let text = edits.text(&read.source.path)?;
            let count = file.file_descriptor_proto().dependency.len();
            let (before, gap) = match i32::try_from(count).unwrap_or(0) {
                0 if file.package_name().is_empty() => (vec![step::SYNTAX], "\n"),
                0 => (vec![step::PACKAGE], "\n"),
                count => (vec![step::IMPORT, count - 1], ""),
            };
            let end = contracts.span(&file, &before, &[]).range().end;
            let lines = String::from_iter(
                imports.iter().map(|import| format!("\nimport {};", serde_json::Value::from(&**import))),
            );
            insertions.extend((!lines.is_empty()).then(|| (end, gap.to_owned() + &lines)));
            text.extend((!text.ends_with('\n')).then_some('\n'));
            for (at, _) in &mut insertions {
                // A comment stays beside what it follows.
                let rest = text.get(*at..).and_then(|rest| rest.lines().next());
                *at = text.len().min(*at) + rest.filter(|rest| rest.trim_start().starts_with("//")).map_or(0, str::len);
            }
            insertions.sort_by_key(|(at, _)| *at);
            insertions.iter().rev().for_each(|(at, addition)| text.insert_str(*at, addition));
        }
        Ok(())
    }
}
