//! How a type is written from where it is used.

use std::borrow::Cow;

use prost_types::field_descriptor_proto::Type as Scalar;

use super::layout::{Layout, Module};
use crate::model::{Count, Field, TypeId, UnitId, Value, WellKnown};

/// A place in generated code.
#[derive(Clone, Copy)]
pub(super) struct Spelling<'a> {
    pub(super) layout: &'a Layout<'a>,
    /// The unit whose model crate this is, if it is one.
    pub(super) model_of: Option<UnitId>,
    /// The module of plain types that this is, whose names may shadow the prelude's.
    pub(super) module: Option<&'a Module>,
}

impl Spelling<'_> {
    fn prelude(&self, path: &'static str) -> &'static str {
        let name = path.rsplit("::").next().unwrap_or(path);
        if self.module.is_some_and(|module| module.scope.has(name)) { path } else { name }
    }

    pub(super) fn optional(&self, inner: &str) -> String {
        format!("{}<{inner}>", self.prelude("::std::option::Option"))
    }

    pub(super) fn path(&self, unit: UnitId, prefix: &str, ident: &str) -> String {
        if self.model_of != Some(unit) {
            return format!("::{}_model::{prefix}{ident}", self.layout.model.units[unit].name);
        }
        match self.module.and_then(|module| prefix.strip_prefix(module.prefix.as_str())) {
            Some(below) => format!("{below}{ident}"),
            None => format!("crate::{prefix}{ident}"),
        }
    }

    pub(super) fn named(&self, id: TypeId) -> String {
        let names = &self.layout.types[id];
        self.path(self.layout.model.types[id].unit, &names.prefix, &names.ident)
    }

    pub(super) fn scalar(&self, scalar: Scalar) -> Cow<'static, str> {
        Cow::Borrowed(match scalar {
            Scalar::Double => "f64",
            Scalar::Float => "f32",
            Scalar::Int64 | Scalar::Sint64 | Scalar::Sfixed64 => "i64",
            Scalar::Uint64 | Scalar::Fixed64 => "u64",
            Scalar::Uint32 | Scalar::Fixed32 => "u32",
            Scalar::Bool => "bool",
            Scalar::String => self.prelude("::std::string::String"),
            Scalar::Bytes => return format!("{}<u8>", self.prelude("::std::vec::Vec")).into(),
            _ => "i32",
        })
    }

    pub(super) fn value(&self, value: Value) -> Cow<'static, str> {
        match value {
            Value::Scalar(scalar) | Value::WellKnown(WellKnown::Wrapper(scalar)) => self.scalar(scalar),
            Value::Enum(id) | Value::Message(id) => self.named(id).into(),
            Value::WellKnown(WellKnown::ListValue) => {
                format!("{}<::symbolon_core::Value>", self.prelude("::std::vec::Vec")).into()
            }
            Value::WellKnown(other) => format!("::symbolon_core::{other:?}").into(),
        }
    }

    pub(super) fn field(&self, field: &Field) -> Cow<'static, str> {
        let mut value = self.value(field.value);
        if field.recursive {
            value = format!("{}<{value}>", self.prelude("::std::boxed::Box")).into();
        }
        match field.count {
            Count::One | Count::Required => value,
            Count::Optional => self.optional(&value).into(),
            Count::List { .. } => format!("{}<{value}>", self.prelude("::std::vec::Vec")).into(),
            Count::Map { key } => format!("::std::collections::BTreeMap<{}, {value}>", self.scalar(key)).into(),
        }
    }
}

/// A value's wire type, as the messaging crate of `from` writes it.
pub(super) fn wire_type(layout: &Layout<'_>, from: UnitId, value: Value) -> String {
    match value {
        Value::Enum(_) | Value::WellKnown(WellKnown::NullValue) => "i32".to_owned(),
        Value::Message(id) => {
            let names = &layout.types[id];
            let unit = layout.model.types[id].unit;
            match unit == from {
                true => format!("crate::wire::{}::{}", names.wire_module, names.wire_ident),
                false => format!(
                    "::{}_messaging::wire::{}::{}",
                    layout.model.units[unit].name, names.wire_module, names.wire_ident
                ),
            }
        }
        Value::WellKnown(WellKnown::Empty) => "()".to_owned(),
        Value::WellKnown(WellKnown::Wrapper(Scalar::String)) => "::std::string::String".to_owned(),
        Value::WellKnown(WellKnown::Wrapper(Scalar::Bytes)) => "::std::vec::Vec<u8>".to_owned(),
        Value::Scalar(scalar) | Value::WellKnown(WellKnown::Wrapper(scalar)) => {
            Spelling { layout, model_of: None, module: None }.scalar(scalar).into()
        }
        Value::WellKnown(other) => format!("::symbolon_wire::prost_types::{other:?}"),
    }
}
