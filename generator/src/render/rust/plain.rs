//! A model crate's structs and enums.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use askama::Template;
use prost_reflect::Value as Literal;
use rayon::prelude::*;

use super::docs::doc_comment;
use super::idents::{Scope, camel, snake, unescape};
use super::layout::{Item, Layout, Module, Package};
use super::spelling::Spelling;
use super::{Rendered, indent};
use crate::model::{Count, EnumValue, Field, Message, Shape, Type, TypeId, UnitId, Value};

const MEMBER: &str = "    ";

/// Packages nest as modules, and each includes its own file.
pub(super) fn module_tree(packages: &[Package]) -> String {
    let mut tree = String::new();
    let mut open: Vec<&String> = Vec::new();
    let mut line = |depth: usize, text: &str| tree.extend([&MEMBER.repeat(depth), text, "\n"]);
    for package in packages.iter().map(Some).chain([None]) {
        let path = package.map_or(&[][..], |package| &package.path);
        let shared = open.iter().zip(path).take_while(|(open, word)| **open == *word).count();
        while open.len() > shared {
            open.pop();
            line(open.len(), "}");
        }
        for word in &path[shared..] {
            line(open.len(), &format!("pub mod {word} {{"));
            open.push(word);
        }
        if let Some(package) = package {
            line(open.len(), &format!("include!(\"{}\");", package.plain_file()));
        }
    }
    tree
}

pub(super) fn package(layout: &Layout<'_>, package: &Package) -> Rendered<Vec<String>> {
    package.module.items.par_iter().map(|each| item(layout, package.unit, &package.module, each)).collect()
}

fn item(layout: &Layout<'_>, unit: UnitId, module: &Module, declared: &Item) -> Rendered<String> {
    let here = Spelling { layout, model_of: Some(unit), module: Some(module) };
    let mut text = match declared.id.map(|id| (id, &layout.model.types[id].shape)) {
        Some((id, Shape::Message(shape))) => message(here, id, shape).render()?,
        Some((id, Shape::Enum(values))) => {
            enumeration(&layout.model.types[id], &layout.types[id].ident, values).render()?
        }
        None => String::new(),
    };
    if let Some((ident, inner)) = &declared.inner {
        let mut parts =
            declared.id.map_or(Ok(Vec::new()), |id| oneofs(Spelling { module: Some(inner), ..here }, id))?;
        for nested in &inner.items {
            parts.push(item(layout, unit, inner, nested)?);
        }
        let gap = if text.is_empty() { "" } else { "\n\n" };
        text.extend([
            gap,
            "/// Types declared inside the message of this name.\npub mod ",
            ident,
            " {\n",
            &indent(&parts.join("\n\n")),
            "}",
        ]);
    }
    Ok(text)
}

fn type_docs(ty: &Type) -> String {
    Some(doc_comment(&ty.comment, ""))
        .filter(|docs| !docs.is_empty())
        .unwrap_or_else(|| format!("/// `{}`\n", ty.full_name))
}

struct Member<'a> {
    docs: String,
    ident: &'a str,
    ty: Cow<'static, str>,
    presence: &'static str,
    json: String,
    is_oneof: bool,
}

fn member<'a>(here: Spelling<'_>, field: &Field, ident: &'a str, json_names: &HashSet<&str>) -> Member<'a> {
    let presence = match field.count {
        Count::Optional => "optional",
        Count::Required => "required",
        Count::One | Count::List { .. } | Count::Map { .. } => "implicit",
    };
    // JSON may use the contract's own name too, unless that is some field's JSON name.
    let json = match json_names.contains(field.name.as_str()) {
        true => format!("{:?}", field.json_name),
        false => format!("{:?} | \"{}\"", field.json_name, field.name),
    };
    Member { docs: doc_comment(&field.comment, MEMBER), ident, ty: here.field(field), presence, json, is_oneof: false }
}

fn json_names(message: &Message) -> HashSet<&str> {
    message.all_fields().map(|field| field.json_name.as_str()).collect()
}

#[derive(Template)]
#[template(path = "message.txt")]
struct MessageText<'a> {
    docs: String,
    name: &'a str,
    has_default: bool,
    members: Vec<Member<'a>>,
    defaults: Vec<DefaultText<'a>>,
}

fn message<'a>(here: Spelling<'a>, id: TypeId, message: &Message) -> MessageText<'a> {
    let ty = &here.layout.model.types[id];
    let names = &here.layout.types[id];
    let json_names = json_names(message);
    let fields = || message.fields.iter().zip(&names.fields);
    let oneofs = message.oneofs.iter().zip(&names.oneofs).map(|(oneof, names)| {
        let path = here.path(ty.unit, &names.prefix, &names.ident);
        let (ty, presence) = if oneof.required { (path, "required") } else { (here.optional(&path), "optional") };
        Member {
            docs: doc_comment(&oneof.comment, MEMBER),
            ident: &names.field,
            ty: ty.into(),
            presence,
            json: format!("{:?}", oneof.name),
            is_oneof: true,
        }
    });
    MessageText {
        docs: type_docs(ty),
        name: &names.ident,
        has_default: message.has_default,
        members: fields().map(|(field, ident)| member(here, field, ident, &json_names)).chain(oneofs).collect(),
        defaults: fields().filter_map(|(field, ident)| default(here, field, ident)).collect(),
    }
}

struct DefaultText<'a> {
    field: &'a str,
    method: String,
    ty: Cow<'static, str>,
    borrowed: bool,
    value: String,
}

fn default<'a>(here: Spelling<'_>, field: &Field, ident: &'a str) -> Option<DefaultText<'a>> {
    let literal = field.default.as_ref()?;
    let ty = here.value(field.value);
    let float = |text: String| match text.as_str() {
        "NaN" => format!("<{ty}>::NAN"),
        "inf" => format!("<{ty}>::INFINITY"),
        "-inf" => format!("<{ty}>::NEG_INFINITY"),
        _ => text,
    };
    let (value, borrowed) = match (literal, field.value) {
        (Literal::String(text), _) => (format!("{text:?}"), Some("&str")),
        (Literal::Bytes(bytes), _) => {
            (format!("b\"{}\"", bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>()), Some("&[u8]"))
        }
        (Literal::EnumNumber(number), Value::Enum(_)) => (format!("::core::convert::From::from({number})"), None),
        (Literal::F32(number), _) => (float(format!("{number:?}")), None),
        (Literal::F64(number), _) => (float(format!("{number:?}")), None),
        (Literal::Bool(_) | Literal::I32(_) | Literal::I64(_) | Literal::U32(_) | Literal::U64(_), _) => {
            (literal.to_string(), None)
        }
        _ => return None,
    };
    let method = format!("{}_or_default", unescape(ident));
    Some(DefaultText {
        field: ident,
        method,
        ty: borrowed.map_or(ty, Cow::Borrowed),
        borrowed: borrowed.is_some(),
        value,
    })
}

#[derive(Template)]
#[template(path = "oneof.txt")]
struct OneofText<'a> {
    docs: String,
    name: &'a str,
    members: Vec<Member<'a>>,
}

fn oneofs(here: Spelling<'_>, id: TypeId) -> Rendered<Vec<String>> {
    let ty = &here.layout.model.types[id];
    let Some(message) = ty.message() else { return Ok(Vec::new()) };
    let json_names = json_names(message);
    let texts = message.oneofs.iter().zip(&here.layout.types[id].oneofs).map(|(oneof, names)| OneofText {
        docs: format!("/// The members of `{}.{}`.\n", ty.local_name(), oneof.name),
        name: &names.ident,
        members: oneof
            .members
            .iter()
            .zip(&names.variants)
            .map(|(field, ident)| member(here, field, ident, &json_names))
            .collect(),
    });
    texts.map(|text| Ok(text.render()?)).collect()
}

#[derive(Template)]
#[template(path = "enum.txt")]
struct EnumText<'a> {
    docs: String,
    name: &'a str,
    variants: Vec<Variant<'a>>,
    aliases: Vec<Alias>,
}

struct Variant<'a> {
    docs: String,
    ident: String,
    number: i32,
    names: Vec<&'a str>,
}

struct Alias {
    docs: String,
    ident: String,
    variant: String,
}

fn enumeration<'a>(ty: &Type, name: &'a str, values: &'a [EnumValue]) -> EnumText<'a> {
    let mut text = EnumText { docs: type_docs(ty), name, variants: Vec::new(), aliases: Vec::new() };
    let mut scope = Scope::with(&["Unrecognized"]);
    let mut by_number = HashMap::new();
    for value in values {
        let docs = doc_comment(&value.comment, MEMBER);
        let index = *by_number.entry(value.number).or_insert(text.variants.len());
        match text.variants.get_mut(index) {
            Some(variant) => {
                variant.names.push(&value.name);
                text.aliases.push(Alias {
                    docs,
                    ident: scope.claim(snake(&value.short_name).to_uppercase()),
                    variant: variant.ident.clone(),
                });
            }
            None => text.variants.push(Variant {
                docs,
                ident: scope.claim(camel(&value.short_name)),
                number: value.number,
                names: vec![&value.name],
            }),
        }
    }
    text
}
