//! Wire types, by prost-build.
//!
//! It is given descriptors made from the model, not the contracts' own. They encode the same bytes,
//! but have safe names, no nesting, enums as `int32`, and a stand-in for each field's message type.
//! So packages are generated apart, no name makes it panic, and its search for `Copy` types, which
//! is exponential on shared substructure, ends at once.

use std::collections::HashMap;

use prost_build::{Config, Module};
use prost_types::field_descriptor_proto::{Label, Type as Scalar};
use prost_types::{
    DescriptorProto, FieldDescriptorProto, FieldOptions, FileDescriptorProto, MessageOptions, OneofDescriptorProto,
};
use rayon::prelude::*;

use super::Rendered;
use super::idents::unescape;
use super::layout::{Layout, Package, TypeNames};
use super::rules::{entry_name, is_entry_list};
use super::spelling::wire_type;
use crate::model::{Count, Field, Message, TypeId, UnitId, Value, WellKnown};

/// Small enough to keep every core busy on one large package.
const TYPES_PER_REQUEST: usize = 64;

pub(super) fn package(layout: &Layout<'_>, package: &Package) -> Rendered<String> {
    package.types.par_chunks(TYPES_PER_REQUEST).map(|types| generate(layout, package.unit, types)).collect()
}

fn generate(layout: &Layout<'_>, unit: UnitId, types: &[TypeId]) -> Rendered<String> {
    let mut request = Request { layout, unit, stand_ins: HashMap::new() };
    let messages = types.iter().filter_map(|id| Some((layout.model.types[*id].message()?, &layout.types[*id])));
    let messages = messages.map(|(message, names)| request.message(message, names)).collect();

    let mut config = Config::new();
    config.btree_map(["."]).skip_debug(["."]).compile_well_known_types();
    config.format(false);
    let stand_in = |(rust, name): (String, String)| {
        config.extern_path(format!(".stand_in.{name}"), rust);
        // A list of floats is neither `Copy` nor `Eq`, so nothing is derived that the real type lacks.
        let list = FieldDescriptorProto {
            label: Some(Label::Repeated.into()),
            r#type: Some(Scalar::Double.into()),
            ..Default::default()
        };
        DescriptorProto { name: Some(name), field: vec![list], ..Default::default() }
    };
    let stand_ins = request.stand_ins.into_iter().map(stand_in).collect();
    let file = |package: &str, message_type| {
        let name = Some(package.to_owned());
        let syntax = Some("proto3".to_owned());
        (
            Module::from_parts([package]),
            FileDescriptorProto { package: name.clone(), name, syntax, message_type, ..Default::default() },
        )
    };
    let text = config
        .generate(vec![file("wire", messages), file("stand_in", stand_ins)])?
        .remove(&Module::from_parts(["wire"]));
    // The first line is prost-build's own mark.
    Ok(text.as_deref().and_then(|text| text.split_once('\n')).map_or("", |(_, code)| code).to_owned())
}

struct Request<'a> {
    layout: &'a Layout<'a>,
    unit: UnitId,
    /// By the Rust type that each stands for.
    stand_ins: HashMap<String, String>,
}

impl Request<'_> {
    fn message(&mut self, message: &Message, names: &TypeNames) -> DescriptorProto {
        let name = unescape(&names.wire_ident);
        let mut descriptor = DescriptorProto { name: Some(name.to_owned()), ..Default::default() };
        for (field, ident) in message.fields.iter().zip(&names.fields) {
            let mut wire = self.field(field, ident, field.number);
            match field.count {
                Count::One => {}
                Count::Optional | Count::Required => wire.proto3_optional = Some(true),
                Count::List { packed } => {
                    wire.set_label(Label::Repeated);
                    wire.options = Some(FieldOptions { packed: Some(packed), ..Default::default() });
                }
                Count::Map { key } => {
                    let entry = entry_name(field);
                    let is_list = is_entry_list(field);
                    wire.set_label(Label::Repeated);
                    wire.set_type(Scalar::Message);
                    wire.type_name = Some(format!(".wire.{name}.{entry}"));
                    let mut value = self.field(field, "value", 2);
                    if is_list && value.r#type() == Scalar::Message {
                        // An entry without a value has the default one.
                        value.set_label(Label::Required);
                    }
                    descriptor.nested_type.push(DescriptorProto {
                        name: Some(entry),
                        field: vec![scalar_field("key", 1, key), value],
                        options: Some(MessageOptions { map_entry: Some(!is_list), ..Default::default() }),
                        ..Default::default()
                    });
                }
            }
            descriptor.field.push(wire);
        }
        for (index, (oneof, names)) in (0..).zip(message.oneofs.iter().zip(&names.oneofs)) {
            descriptor
                .oneof_decl
                .push(OneofDescriptorProto { name: Some(unescape(&names.field).to_owned()), options: None });
            for (member, variant) in oneof.members.iter().zip(&names.variants) {
                descriptor.field.push(FieldDescriptorProto {
                    oneof_index: Some(index),
                    ..self.field(member, variant, member.number)
                });
            }
        }
        descriptor
    }

    fn field(&mut self, field: &Field, ident: &str, number: u32) -> FieldDescriptorProto {
        match field.value {
            Value::Scalar(scalar) => scalar_field(ident, number, scalar),
            Value::Enum(_) | Value::WellKnown(WellKnown::NullValue) => scalar_field(ident, number, Scalar::Int32),
            Value::Message(_) | Value::WellKnown(_) => {
                let mut rust = wire_type(self.layout, self.unit, field.value);
                if field.recursive {
                    rust = format!("::std::boxed::Box<{rust}>");
                }
                let count = self.stand_ins.len();
                let stand_in = self.stand_ins.entry(rust).or_insert_with(|| format!("T{count}"));
                FieldDescriptorProto {
                    type_name: Some(format!(".stand_in.{stand_in}")),
                    ..scalar_field(ident, number, Scalar::Message)
                }
            }
        }
    }
}

fn scalar_field(ident: &str, number: u32, ty: Scalar) -> FieldDescriptorProto {
    FieldDescriptorProto {
        name: Some(unescape(ident).to_owned()),
        number: Some(number.cast_signed()),
        label: Some(Label::Optional.into()),
        r#type: Some(ty.into()),
        ..Default::default()
    }
}
