//! The fields of one message.

use prost_reflect::{Cardinality, DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, OneofDescriptor};
use prost_types::field_options::JsType;

use super::Comparison;
use super::reserved::Reserved;
use super::usage::Usage;
use crate::diagnostics::Code;

/// What the rules compare, each as a reviewer would read it.
type Aspect = fn(&FieldDescriptor) -> String;

const RULES: [(Code, &str, Aspect); 6] = [
    (Code::CardinalityChanged, "shape", |field| {
        (if field.is_map() {
            "a map"
        } else if field.is_list() {
            "a list"
        } else {
            "one value"
        })
        .to_owned()
    }),
    (Code::FieldTypeChanged, "type", type_name),
    (Code::FieldRenamed, "name", |field| field.name().to_owned()),
    (Code::FieldRenamed, "JSON name", |field| field.json_name().to_owned()),
    (Code::OneofChanged, "oneof", |field| real_oneof(field).map_or("none".to_owned(), |oneof| oneof.name().to_owned())),
    (Code::DefaultChanged, "default", |field| match field.kind() {
        Kind::Message(_) => String::new(),
        _ => field.default_value().to_string(),
    }),
];

fn type_name(field: &FieldDescriptor) -> String {
    match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            Vec::from_iter(entry.fields().map(|part| type_name(&part))).join(" to ")
        }
        Kind::Message(message) => message.full_name().to_owned(),
        Kind::Enum(declared) => declared.full_name().to_owned(),
        scalar => format!("{scalar:?}"),
    }
}

fn real_oneof(field: &FieldDescriptor) -> Option<OneofDescriptor> {
    field.containing_oneof().filter(|oneof| !oneof.is_synthetic())
}

fn has_flag(options: &DynamicMessage, name: &str) -> bool {
    options.extensions().any(|(option, value)| option.full_name() == name && value.as_bool() == Some(true))
}

fn is_required(field: &FieldDescriptor) -> bool {
    field.cardinality() == Cardinality::Required
        || (field.field_descriptor_proto().options.is_some() && has_flag(&field.options(), "symbolon.v1.required"))
}

fn needs_a_member(oneof: &OneofDescriptor) -> bool {
    has_flag(&oneof.options(), "symbolon.v1.one_required")
}

/// The values that a checked codec accepts.
fn range(field: &FieldDescriptor) -> Option<(i128, i128)> {
    const SAFE: i128 = (1 << 53) - 1;
    let is_whole =
        field.field_descriptor_proto().options.as_ref().is_some_and(|options| options.jstype() == JsType::JsString);
    Some(match field.kind() {
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => (i32::MIN.into(), i32::MAX.into()),
        Kind::Uint32 | Kind::Fixed32 => (0, u32::MAX.into()),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => {
            if is_whole {
                (i64::MIN.into(), i64::MAX.into())
            } else {
                (-SAFE, SAFE)
            }
        }
        Kind::Uint64 | Kind::Fixed64 => (0, if is_whole { u64::MAX.into() } else { SAFE }),
        _ => return None,
    })
}

impl Comparison<'_> {
    pub(super) fn message(&mut self, before: &MessageDescriptor, after: &MessageDescriptor, usage: &Usage) {
        let file = after.parent_file();
        let reserved = Reserved::of_message(after);
        let whole = self.span(&file, after.path());
        for old in before.fields() {
            let subject = old.full_name();
            let number = old.number();
            let moved = after.get_field_by_name(old.name()).filter(|new| new.number() != number);
            let new = moved.clone().or_else(|| after.get_field(number));
            let mut found = match &new {
                Some(new) => changed(&old, new, usage),
                None if reserved.covers(old.name(), number.into()) => vec![removed(&old, usage)],
                None => vec![(
                    Code::FieldRemoved,
                    format!("is gone, and `{number}` and `{}` are not both reserved", old.name()),
                )],
            };
            found.extend(
                moved.map(|new| {
                    (Code::FieldRenumbered, format!("was field {number} and is now field {}", new.number()))
                }),
            );
            // Each break is reported, so that accepting one hides no other.
            found.sort_by_key(|(code, _)| *code == Code::SafeChange);
            found.dedup_by(|later, earlier| later.0 == earlier.0 || later.0 == Code::SafeChange);
            for (code, what) in found {
                self.report(
                    code,
                    subject,
                    &what,
                    new.as_ref().map_or(whole.clone(), |new| self.span(&file, new.path())),
                    usage,
                );
            }
        }
        for new in after
            .fields()
            .filter(|new| before.get_field(new.number()).is_none() && before.get_field_by_name(new.name()).is_none())
        {
            let (code, what) = added(before, &new, usage);
            self.report(code, new.full_name(), &what, self.span(&file, new.path()), usage);
        }
        self.oneofs(before, after, usage);
        self.reservations(before.full_name(), &Reserved::of_message(before), &reserved, &whole, usage);
    }

    fn oneofs(&mut self, before: &MessageDescriptor, after: &MessageDescriptor, usage: &Usage) {
        for (from, other, is_new) in [(after, before, true), (before, after, false)] {
            let twin =
                |of: &MessageDescriptor, oneof: &OneofDescriptor| of.oneofs().find(|twin| twin.name() == oneof.name());
            for oneof in from
                .oneofs()
                .filter(|oneof| needs_a_member(oneof) && !twin(other, oneof).is_some_and(|twin| needs_a_member(&twin)))
            {
                let span = self
                    .span(&after.parent_file(), twin(after, &oneof).as_ref().map_or(after.path(), |twin| twin.path()));
                let (code, what) = required_change(is_new, false, usage);
                self.report(code, oneof.full_name(), &what, span, usage);
            }
        }
    }

    fn report(&mut self, code: Code, subject: &str, what: &str, span: crate::diagnostics::Span, usage: &Usage) {
        match code {
            Code::SafeChange => self.safe(format!("`{subject}` {what}"), span),
            _ => self.breaks(code, subject, format!("`{subject}` {what}"), span, usage),
        }
    }
}

type Found = (Code, String);

fn removed(old: &FieldDescriptor, usage: &Usage) -> Found {
    match requirement(Some(old), None, usage) {
        Some(broken) if broken.0 != Code::SafeChange => broken,
        _ if usage.is_routed => {
            (Code::RouteChanged, "is gone, so the gateway refuses a page that still sends it".to_owned())
        }
        _ => (Code::SafeChange, "is removed and reserved".to_owned()),
    }
}

fn changed(old: &FieldDescriptor, new: &FieldDescriptor, usage: &Usage) -> Vec<Found> {
    let ranges = range(old).zip(range(new)).filter(|(old, new)| old != new);
    let narrowed = ranges.filter(|((low, high), (new_low, new_high))| new_low > low || new_high < high);
    let narrowed = narrowed.map(|((low, high), (new_low, new_high))| {
        (Code::IntegerNarrowed, format!("held {low} to {high}, and now holds {new_low} to {new_high}"))
    });
    let differing = |(code, what, aspect): &(Code, &str, Aspect)| {
        let [was, is] = [old, new].map(aspect);
        (was != is).then(|| (*code, format!("has another {what}: it was `{was}` and is now `{is}`")))
    };
    let [shape, ty, name, json_name, oneof, default] = RULES.each_ref().map(differing);
    let widened = ranges.map(|_| match usage.has_old_readers {
        true => (Code::IntegerNarrowed, "may now hold values that earlier readers refuse".to_owned()),
        false => (Code::SafeChange, "now holds its whole range".to_owned()),
    });
    let presence = match (old.supports_presence(), new.supports_presence()) {
        (true, false) => Some((Code::PresenceLost, "can no longer tell an absent value from zero".to_owned())),
        (false, true) => Some((Code::SafeChange, "is now `optional`".to_owned())),
        _ => None,
    };
    // Its default, its presence and its range follow from these.
    let of_value = match shape.or(narrowed).or(ty) {
        None => [default, presence.filter(|_| oneof.is_none()), widened],
        broken => [broken, None, None],
    };
    of_value
        .into_iter()
        .chain([name.or(json_name), oneof, requirement(Some(old), Some(new), usage)])
        .flatten()
        .collect()
}

fn added(before: &MessageDescriptor, new: &FieldDescriptor, usage: &Usage) -> Found {
    let was_required =
        |oneof: OneofDescriptor| before.oneofs().any(|old| old.name() == oneof.name() && needs_a_member(&old));
    if usage.has_old_readers && real_oneof(new).is_some_and(was_required) {
        return (
            Code::RequiredRemoved,
            "is a new member of a required oneof, which earlier readers will find empty".to_owned(),
        );
    }
    requirement(None, Some(new), usage).unwrap_or((Code::SafeChange, "is new".to_owned()))
}

fn requirement(old: Option<&FieldDescriptor>, new: Option<&FieldDescriptor>, usage: &Usage) -> Option<Found> {
    let [was, is] = [old, new].map(|field| field.is_some_and(is_required));
    // Every stock parser enforces proto2's own label.
    let [was_labelled, is_labelled] =
        [old, new].map(|field| field.is_some_and(|field| field.cardinality() == Cardinality::Required));
    match was_labelled != is_labelled {
        true => Some(required_change(is_labelled, true, usage)),
        false => (was != is).then(|| required_change(is, false, usage)),
    }
}

fn required_change(is_added: bool, always_breaks: bool, usage: &Usage) -> Found {
    let (code, what) = match is_added {
        true if always_breaks || usage.has_old_writers => {
            (Code::RequiredAdded, "is now required, and earlier senders or stored messages may lack it")
        }
        true => (Code::SafeChange, "is now required, which only its owner must meet"),
        false if always_breaks || usage.has_old_readers => {
            (Code::RequiredRemoved, "is no longer required, and earlier readers refuse a message without it")
        }
        false => (Code::SafeChange, "is no longer required, and only its owner reads it"),
    };
    (code, what.to_owned())
}
