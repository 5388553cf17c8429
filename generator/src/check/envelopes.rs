//! The shape of an envelope, and the text that would complete one.

use heck::ToUpperCamelCase;
use prost_reflect::{FieldDescriptor, MessageDescriptor};
use symbolon_wire::Role;

use super::resolve::relative;
use crate::diagnostics::{Code, Diagnostic, Diagnostics};
use crate::load::{Contracts, step};

const FIRST_MEMBER: u32 = 10;
const PROTOBUF_RESERVES: std::ops::Range<u32> = 19_000..20_000;

/// Which part of an owner's traffic an envelope carries.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Carries {
    Kinds(Role),
    Replies,
}

impl Carries {
    /// From a `symbolon.v1.Role`.
    pub(super) fn from_number(number: i32) -> Option<Self> {
        match number {
            1 => Some(Self::Kinds(Role::Query)),
            2 => Some(Self::Kinds(Role::Command)),
            3 => Some(Self::Replies),
            4 => Some(Self::Kinds(Role::Event)),
            _ => None,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Kinds(role) => role.name(),
            Self::Replies => "reply",
        }
    }

    fn metadata(self) -> String {
        format!("symbolon.v1.{}Metadata", self.name().to_upper_camel_case())
    }

    /// A whole envelope around one member.
    pub(crate) fn declaration(self, owner: &str, kind: &str, message: &str) -> String {
        let title = format!("{owner}_{}", self.name()).to_upper_camel_case();
        let role = self.name().to_uppercase();
        let fields = self.fields(true, &format!("{message} {kind} = {FIRST_MEMBER};"));
        format!(
            "message {title} {{\n  option (symbolon.v1.envelope) = {{owner: \"{owner}\", role: {role}}};\n\n{fields}\n}}"
        )
    }

    pub(crate) fn fields(self, with_metadata: bool, member: &str) -> String {
        let metadata = if with_metadata { format!("  {} metadata = 1;\n", self.metadata()) } else { String::new() };
        let error = if self == Self::Replies { "    symbolon.v1.RequestError error = 2;\n" } else { "" };
        format!("{metadata}  oneof payload {{\n{error}    {member}\n  }}")
    }
}

/// The first number after `last` that a new member may have.
pub(crate) fn next_number(envelope: &MessageDescriptor, last: u32) -> u32 {
    let mut number = FIRST_MEMBER.max(last + 1);
    while let Some(range) = envelope.reserved_ranges().chain([PROTOBUF_RESERVES]).find(|range| range.contains(&number))
    {
        number = range.end;
    }
    number
}

pub(super) struct Envelope {
    pub(super) message: MessageDescriptor,
    /// The payload's fields, without a reply's `error`.
    pub(super) members: Vec<FieldDescriptor>,
    last_number: u32,
}

impl Envelope {
    pub(super) fn read(
        carries: Carries,
        message: MessageDescriptor,
        contracts: &Contracts,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let mut misshapen = |path: &[i32], problem: &str, help: String| {
            let diagnostic =
                Diagnostic::new(Code::EnvelopeShape, format!("the envelope `{}` {problem}", message.name()));
            diagnostics.push(diagnostic.at(contracts.span(&message.parent_file(), path, &[step::NAME])).help(help));
        };
        let is = |field: &FieldDescriptor, name: &str, number: u32, ty: &str| {
            let typed = field.kind().as_message().is_some_and(|message| message.full_name() == ty);
            field.name() == name && field.number() == number && typed && !field.is_list()
        };
        let in_payload =
            |field: &FieldDescriptor| field.containing_oneof().is_some_and(|oneof| oneof.name() == "payload");
        let (mut members, outside): (Vec<_>, Vec<_>) = message.fields().partition(in_payload);
        let metadata = format!("write `{} metadata = 1;`", carries.metadata());

        for field in outside.iter().filter(|field| !is(field, "metadata", 1, &carries.metadata())) {
            match field.name() == "metadata" || field.number() == 1 {
                true => misshapen(field.path(), "has the wrong metadata", metadata.clone()),
                false => misshapen(
                    field.path(),
                    "has a field outside `oneof payload`",
                    "move it into `oneof payload`".to_owned(),
                ),
            }
        }
        // An envelope whose members have all been retired may keep only its reservations.
        if !members.is_empty() && !outside.iter().any(|field| field.name() == "metadata" || field.number() == 1) {
            misshapen(message.path(), "has no metadata", metadata);
        }
        if carries == Carries::Replies && !members.is_empty() {
            if !members.iter().any(|field| is(field, "error", 2, "symbolon.v1.RequestError")) {
                misshapen(
                    message.path(),
                    "has no `error`",
                    "write `symbolon.v1.RequestError error = 2;` in `oneof payload`".to_owned(),
                );
            }
            members.retain(|field| field.name() != "error");
        }
        let nested = message.child_messages().filter(|child| !child.is_map_entry()).map(|child| child.path().to_vec());
        for path in nested.chain(message.child_enums().map(|child| child.path().to_vec())) {
            misshapen(&path, "declares a type", "move it out of the envelope".to_owned());
        }
        let last_number = message.fields().map(|field| field.number()).fold(FIRST_MEMBER - 1, u32::max);
        Self { message, members, last_number }
    }

    /// The line that adds a member. Each call takes the next free number.
    pub(super) fn line_for(&mut self, kind: &str, ty: &MessageDescriptor) -> String {
        self.last_number = next_number(&self.message, self.last_number);
        let file = self.message.parent_file();
        let home = ty.parent_file();
        let import = match super::resolve::visible_files(&file).contains(&home) {
            true => String::new(),
            false => format!(", with `import \"{}\";`", home.name()),
        };
        let ty = relative(ty.full_name(), self.message.package_name());
        format!(
            "add `{ty} {kind} = {};` to `oneof payload` of `{}` in {}{import}",
            self.last_number,
            self.message.name(),
            file.name()
        )
    }
}
