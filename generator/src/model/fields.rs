//! A message's fields: their types, their presence and the options that change their checks.

use prost_reflect::{Cardinality, DynamicMessage, ExtensionDescriptor, FieldDescriptor, Kind, MessageDescriptor};
use prost_types::field_options::JsType;

use super::index::Index;
use super::{Count, Field, Message, Oneof, Value, WellKnown, is_wide};
use crate::diagnostics::{Code, Diagnostic};
use crate::load::{Contracts, step};

pub(super) struct FieldReader<'a> {
    contracts: &'a Contracts,
    index: &'a Index<'a>,
    required: Option<ExtensionDescriptor>,
    one_required: Option<ExtensionDescriptor>,
}

fn is_set(flag: Option<&ExtensionDescriptor>, options: impl FnOnce() -> DynamicMessage) -> bool {
    flag.is_some_and(|flag| options().get_extension(flag).as_bool() == Some(true))
}

impl<'a> FieldReader<'a> {
    pub(super) fn new(contracts: &'a Contracts, index: &'a Index<'a>) -> Self {
        let option = |name| contracts.pool.get_extension_by_name(name);
        Self {
            contracts,
            index,
            required: option("symbolon.v1.required"),
            one_required: option("symbolon.v1.one_required"),
        }
    }

    pub(super) fn message(&self, message: &MessageDescriptor, problems: &mut Vec<Diagnostic>) -> Message {
        let comment = self.contracts.comments(&message.parent_file());
        let mut read = |field: FieldDescriptor, in_oneof| {
            self.field(&field, in_oneof, comment(field.path()))
                .map_err(|problem| {
                    problems.push(problem.at(self.contracts.span(&field.parent_file(), field.path(), &[step::NAME])))
                })
                .ok()
        };
        let outside_oneofs =
            message.fields().filter(|field| field.containing_oneof().is_none_or(|oneof| oneof.is_synthetic()));
        let fields = outside_oneofs.filter_map(|field| read(field, false)).collect();
        let oneofs = message.oneofs().filter(|oneof| !oneof.is_synthetic()).map(|oneof| {
            let mut members: Vec<Field> = oneof.fields().filter_map(|field| read(field, true)).collect();
            members.sort_by_key(|member| member.number);
            let required = is_set(self.one_required.as_ref(), || oneof.options());
            Oneof { name: oneof.name().to_owned(), comment: comment(oneof.path()), required, members }
        });
        Message { fields, oneofs: oneofs.collect(), has_default: false }
    }

    fn field(&self, field: &FieldDescriptor, in_oneof: bool, mut comment: String) -> Result<Field, Diagnostic> {
        let written = field.field_descriptor_proto();
        let options = written.options.as_ref();
        let required = options.is_some() && is_set(self.required.as_ref(), || field.options());
        if required && (in_oneof || !field.supports_presence()) {
            let problem = Diagnostic::new(
                Code::RequiredWithoutPresence,
                format!("`{}` is `required`, but has no presence of its own", field.name()),
            );
            return Err(match field.cardinality() {
                _ if in_oneof => {
                    problem.help("remove it, and give the oneof `option (symbolon.v1.one_required) = true;`")
                }
                Cardinality::Repeated => {
                    problem.help("remove it: an empty list or map looks like an absent one, and cannot be `optional`")
                }
                _ => problem,
            });
        }
        let (count, value) = match field.kind() {
            Kind::Message(entry) if entry.is_map_entry() => {
                // Only a hand-written `option map_entry` gives any other shape.
                let by_hand = || {
                    Diagnostic::new(Code::InvalidContract, "`map_entry` is set by hand").help("write `map<key, value>`")
                };
                let (key, value) =
                    entry.get_field(1).zip(entry.get_field(2)).filter(|_| field.is_map()).ok_or_else(by_hand)?;
                let key =
                    Some(key.field_descriptor_proto().r#type()).filter(|key| is_map_key(*key)).ok_or_else(by_hand)?;
                (Count::Map { key }, self.value(&value)?)
            }
            _ if field.is_list() => (Count::List { packed: field.is_packed() }, self.value(field)?),
            _ if required || field.cardinality() == Cardinality::Required => (Count::Required, self.value(field)?),
            _ if field.supports_presence() && !in_oneof => (Count::Optional, self.value(field)?),
            _ => (Count::One, self.value(field)?),
        };
        let whole_range = options.is_some_and(|options| options.jstype() == JsType::JsString);
        if whole_range && !is_wide(written.r#type()) {
            let problem =
                Diagnostic::new(Code::InvalidOption, "`jstype` is allowed only on a field of a 64-bit integer type");
            return Err(problem.help("for a map or a wrapper, put the integer in a message of its own"));
        }
        if options.is_some_and(|options| options.deprecated()) {
            comment.push_str("\n\n Deprecated in the contract.");
        }
        Ok(Field {
            name: field.name().to_owned(),
            json_name: field.json_name().to_owned(),
            number: field.number(),
            comment,
            value,
            count,
            whole_range,
            recursive: false,
            default: written.default_value.as_ref().filter(|_| count == Count::Optional).map(|_| field.default_value()),
        })
    }

    fn value(&self, field: &FieldDescriptor) -> Result<Value, Diagnostic> {
        match field.kind() {
            _ if field.is_group() => Err(Diagnostic::new(Code::Group, "groups are not supported")),
            Kind::Message(message) => self.index.message(&message).ok_or_else(|| {
                Diagnostic::new(
                    Code::EnvelopeAsValue,
                    format!("the envelope `{}` is used as a field's type", message.name()),
                )
            }),
            Kind::Enum(declared) => {
                Ok(self.index.id(declared.full_name()).map_or(Value::WellKnown(WellKnown::NullValue), Value::Enum))
            }
            _ => Ok(Value::Scalar(field.field_descriptor_proto().r#type())),
        }
    }
}

fn is_map_key(ty: super::Scalar) -> bool {
    use super::Scalar::{Bytes, Double, Enum, Float, Group, Message};
    !matches!(ty, Bytes | Double | Enum | Float | Group | Message)
}
