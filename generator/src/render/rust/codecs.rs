//! The tables from which `symbolon-wire`'s macros make checked conversions.

use std::borrow::Cow;

use askama::Template;
use heck::ToUpperCamelCase;

use rayon::prelude::*;

use super::Rendered;
use super::idents::{escape, snake, unescape};
use super::layout::{Layout, Package, TypeNames};
use super::rules::{entry_name, is_entry_list, rule};
use super::spelling::{Spelling, wire_type};
use crate::model::{Count, Field, Message, TypeId, Value};

#[derive(Template)]
#[template(path = "codec.txt")]
struct Table<'a> {
    sort: &'static str,
    wire: String,
    plain: String,
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    prefix: &'static str,
    ident: &'a str,
    name: &'a str,
    rule: Cow<'static, str>,
}

pub(super) fn package(layout: &Layout<'_>, package: &Package) -> Rendered<Vec<String>> {
    let messages = package.types.par_iter().filter_map(|id| Some((*id, layout.model.types[*id].message()?)));
    let texts = messages.flat_map_iter(|(id, message)| {
        tables(layout, id, message)
            .into_iter()
            .map(|table| Ok(table.render()?))
            .chain(entries(layout, id, message).map(Ok))
    });
    texts.collect()
}

/// Where prost-build puts what a wire message declares.
fn inner_module(names: &TypeNames) -> String {
    format!("crate::wire::{}::{}", names.wire_module, escape(snake(&names.wire_ident)))
}

fn entries<'a>(layout: &'a Layout<'a>, id: TypeId, message: &'a Message) -> impl Iterator<Item = String> {
    message.fields.iter().filter(|field| is_entry_list(field)).filter_map(move |field| {
        let Count::Map { key } = field.count else { return None };
        let [key, value] =
            [Value::Scalar(key), field.value].map(|value| wire_type(layout, layout.model.types[id].unit, value));
        Some(format!(
            "symbolon_wire::map_entry!({}::{}: {key} => {value});",
            inner_module(&layout.types[id]),
            entry_name(field)
        ))
    })
}

fn tables<'a>(layout: &'a Layout<'a>, id: TypeId, message: &'a Message) -> Vec<Table<'a>> {
    let unit = layout.model.types[id].unit;
    let names = &layout.types[id];
    let here = Spelling { layout, model_of: None, module: None };
    let rows = |fields: &'a [Field], idents: &'a [String]| {
        fields.iter().zip(idents).map(|(field, ident)| Row { prefix: "", ident, name: &field.name, rule: rule(field) })
    };
    let oneofs = || message.oneofs.iter().zip(&names.oneofs);
    let oneof_rows = oneofs().map(|(oneof, names)| {
        let rule = if oneof.required { "Required<Oneof>" } else { "Optional<Oneof>" };
        Row { prefix: "..", ident: &names.field, name: &oneof.name, rule: rule.into() }
    });
    let own = Table {
        sort: "message",
        wire: wire_type(layout, unit, Value::Message(id)),
        plain: here.named(id),
        rows: rows(&message.fields, &names.fields).chain(oneof_rows).collect(),
    };
    let of_oneofs = oneofs().map(|(oneof, own_names)| {
        let ident = escape(unescape(&own_names.field).to_upper_camel_case());
        Table {
            sort: "oneof",
            wire: format!("{}::{ident}", inner_module(names)),
            plain: here.path(unit, &own_names.prefix, &own_names.ident),
            rows: rows(&oneof.members, &own_names.variants).collect(),
        }
    });
    [own].into_iter().chain(of_oneofs).collect()
}
