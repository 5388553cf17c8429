//! The handlers that a new kind or grant calls for, as text to paste.

use askama::Template;
use heck::ToUpperCamelCase;
use symbolon_wire::Role;

use super::contract::NewKind;
use super::render;
use crate::config::Language;
use crate::model::Value;
use crate::project::Project;
use crate::render::rust::{Layout, spelled};

#[derive(Template)]
#[template(path = "scaffold/handler.txt")]
struct Handler<'a> {
    context: &'a str,
    owner: &'a str,
    kind: &'a str,
    role: Role,
    title: String,
    handler: &'a str,
    function: &'a str,
    message: String,
    response: String,
}

/// What each context in Rust must now implement.
pub(super) fn handlers(Project { model, .. }: &Project, kind: &NewKind<'_>, contexts: &[String]) -> String {
    let layout = Layout::new(model);
    let NewKind { owner, name, role, .. } = *kind;
    let handler = |context| {
        let unit = model.units.iter().position(|unit| unit.name == owner)?;
        let at = model.units[unit].kinds.iter().position(|kind| kind.name == name)?;
        let kind = &model.units[unit].kinds[at];
        let names = &layout.units[unit].kinds[at];
        let handler = &*names.handler;
        let function = &*names.function;
        let [message, response] = [Some(kind.message), kind.response.and_then(Value::type_id)]
            .map(|id| id.map_or_else(|| "symbolon_core::Empty".to_owned(), |id| spelled(&layout, id)));
        let title = (if role == Role::Event { format!("on_{name}") } else { name.to_owned() }).to_upper_camel_case();
        render(&Handler { context, owner, kind: name, role, title, handler, function, message, response }).ok()
    };
    let is_foreign =
        |name: &str| model.contexts.iter().any(|each| each.name == name && each.language != Language::Rust);
    contexts
        .iter()
        .map(String::as_str)
        .filter(|context| !is_foreign(context))
        .filter_map(handler)
        .map(|text| format!("\n\n{text}"))
        .collect()
}
