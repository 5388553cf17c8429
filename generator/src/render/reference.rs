//! The contracts as Markdown: a map of the system, and a page for each owner.

use askama::Template;
use symbolon_wire::{Role, Visibility};

use super::bindings::scalar_word;
use super::{MARK, Output, Rendered};
use crate::markdown::inline;
use crate::model::{Count, Field, Grant, Kind, Model, Shape, TypeId, UnitId, Value, WellKnown};

#[derive(Template)]
#[template(path = "docs/index.txt")]
struct Index<'a> {
    system: &'a str,
    /// With whether each has a database.
    contexts: Vec<(&'a str, bool)>,
    /// From, arrow, kinds, to.
    edges: Vec<(&'a str, &'static str, String, &'a str)>,
    owners: Vec<&'a str>,
}

#[derive(Template)]
#[template(path = "docs/owner.txt")]
struct Page<'a> {
    owner: &'a str,
    sections: Vec<(&'static str, Vec<Entry>)>,
}

struct Entry {
    title: String,
    comment: String,
    head: &'static str,
    rows: Vec<Vec<String>>,
}

pub(super) fn pages(model: &Model) -> Rendered<Vec<Output>> {
    let page = |name: &str, text: String| Output {
        path: format!("generated/docs/{name}.md"),
        text: format!("<!-- {MARK} -->\n\n{}\n", text.trim_end()),
    };
    let owners = || model.units.iter().enumerate().filter(|(_, unit)| !unit.kinds.is_empty());
    let mut pages = vec![page("README", index(model, owners().map(|(_, unit)| &*unit.name).collect()).render()?)];
    for (id, unit) in owners() {
        let of_role = |role| {
            (0..)
                .zip(&unit.kinds)
                .filter(|(_, kind)| kind.role == role)
                .map(|(index, kind)| kind_entry(model, id, index, kind))
                .collect()
        };
        let types = model
            .reached(unit.kinds.iter().flat_map(Kind::types))
            .into_iter()
            .map(|ty| type_entry(model, ty))
            .collect();
        let mut sections: Vec<(_, Vec<_>)> = vec![
            ("Queries", of_role(Role::Query)),
            ("Commands", of_role(Role::Command)),
            ("Events", of_role(Role::Event)),
            ("Views", of_role(Role::View)),
            ("Types", types),
        ];
        sections.retain(|(_, entries)| !entries.is_empty());
        pages.push(page(&unit.name, Page { owner: &unit.name, sections }.render()?));
    }
    Ok(pages)
}

/// Only checked names reach the diagram, and no comment does.
fn index<'a>(model: &'a Model, owners: Vec<&'a str>) -> Index<'a> {
    let mut edges = Vec::new();
    for context in &model.contexts {
        let owner = |grant: &Grant| model.units[grant.owner].name.as_str();
        let label = |grant| match Vec::from_iter(model.kinds(grant).map(|kind| &*kind.name)) {
            kinds if kinds.len() > 6 => format!("{} kinds", kinds.len()),
            kinds => kinds.join("<br>"),
        };
        edges.extend(context.calls.iter().map(|grant| (&*context.name, "-->", label(grant), owner(grant))));
        edges.extend(context.subscriptions.iter().map(|grant| (owner(grant), "-.->", label(grant), &*context.name)));
    }
    Index {
        system: &model.system,
        contexts: model.contexts.iter().map(|context| (&*context.name, context.persisted)).collect(),
        edges,
        owners,
    }
}

fn kind_entry(model: &Model, unit: UnitId, index: usize, kind: &Kind) -> Entry {
    let users = model.users(unit, index).map(|(context, with_actor)| {
        let terms = match context.scopes.iter().find(|(owner, view, _)| (*owner, *view) == (unit, index)) {
            Some((.., prefix)) if prefix.is_empty() => ", all of it".to_owned(),
            Some((.., prefix)) => format!(", ids that begin with \"{}\"", inline(prefix)),
            None if with_actor => ", with an actor".to_owned(),
            None => String::new(),
        };
        format!("`{}`{terms}", context.name)
    });
    let users = Some(users.collect::<Vec<_>>().join("; "))
        .filter(|users| !users.is_empty())
        .unwrap_or_else(|| "Nobody".to_owned());
    let visibility = match kind.visibility {
        Visibility::Public => None,
        Visibility::Gateway => Some("The gateway alone".to_owned()),
        Visibility::Private => Some("Private to its owner".to_owned()),
    };
    let routes = model.routes.iter().filter(|route| (route.owner, route.kind) == (unit, index));
    let routes = Vec::from_iter(routes.map(|route| format!("`{} {}`", route.method, route.path)));
    let who = match kind.role {
        Role::Event => "Who listens",
        Role::View => "Who may read it",
        Role::Query | Role::Command => "Who may send it",
    };
    let rows = [
        ("Routing key", Some(format!("`{}`", kind.key))),
        ("Message", Some(spelled(model, Value::Message(kind.message)))),
        ("Response", kind.response.map(|response| spelled(model, response))),
        ("Rejections", kind.rejection.map(|rejection| spelled(model, Value::Enum(rejection)))),
        ("Visibility", visibility),
        ("HTTP", Some(routes.join("; ")).filter(|routes| !routes.is_empty())),
        ("Streams", (!kind.streams.is_empty()).then(|| inline(&kind.streams.join(", ")))),
        (who, Some(users)),
    ];
    let rows = rows.into_iter().filter_map(|(what, value)| Some(vec![what.to_owned(), value?])).collect();
    Entry {
        title: kind.name.clone(),
        comment: inline(&model.types[kind.message].comment),
        head: "| | |\n|---|---|",
        rows,
    }
}

fn type_entry(model: &Model, id: TypeId) -> Entry {
    let ty = &model.types[id];
    let row = |field: &Field, oneof: String| {
        let value = spelled(model, field.value);
        let value = match field.count {
            Count::One => value + &oneof,
            Count::Optional => format!("{value}, optional"),
            Count::Required => format!("{value}, required"),
            Count::List { .. } => format!("list of {value}"),
            Count::Map { key } => format!("map from {} to {value}", spelled(model, Value::Scalar(key))),
        };
        vec![format!("`{}`", field.name), field.number.to_string(), value, inline(&field.comment)]
    };
    let (head, rows) = match &ty.shape {
        Shape::Message(message) => {
            let members = message.oneofs.iter().flat_map(|oneof| {
                oneof.members.iter().map(|member| {
                    row(
                        member,
                        format!(", one of `{}`{}", oneof.name, if oneof.required { ", which is required" } else { "" }),
                    )
                })
            });
            (
                "| Field | Number | Type | Meaning |\n|---|---|---|---|",
                message.fields.iter().map(|field| row(field, String::new())).chain(members).collect(),
            )
        }
        Shape::Enum(values) => {
            let rows = values
                .iter()
                .map(|value| vec![format!("`{}`", value.name), value.number.to_string(), inline(&value.comment)]);
            ("| Value | Number | Meaning |\n|---|---|---|", rows.collect())
        }
    };
    Entry { title: ty.full_name.clone(), comment: inline(&ty.comment), head, rows }
}

fn spelled(model: &Model, value: Value) -> String {
    match value {
        Value::Scalar(scalar) => format!("`{}`", scalar_word(scalar)),
        Value::WellKnown(WellKnown::Wrapper(scalar)) => format!("wrapped `{}`", scalar_word(scalar)),
        Value::WellKnown(other) => format!("`google.protobuf.{other:?}`"),
        Value::Enum(id) | Value::Message(id) => {
            let ty = &model.types[id];
            format!("[`{}`](#{})", ty.local_name(), ty.full_name.replace('.', "").to_lowercase())
        }
    }
}
