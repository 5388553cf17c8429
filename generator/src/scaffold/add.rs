//! A new owner or kind, with its entries in both configuration files.

use std::path::Path;

use askama::Template;
use heck::ToUpperCamelCase;
use symbolon_wire::Role;

use super::contract::NewKind;
use super::{Edits, refuse, render, service};
use crate::Mode;
use crate::config::{BROKER, CATALOGUE, Language, is_name};
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Stop};
use crate::model::Value;
use crate::project::Project;
use crate::render::rust::{Layout, snake, spelled};
use crate::tree::Tree;

#[derive(clap::Subcommand)]
pub(crate) enum Addition {
    /// A deployed owner, with its first contract file and its service's crate
    Owner {
        /// Such as orders
        name: String,
    },
    /// A read, with its response
    Query {
        #[arg(value_name = "OWNER.KIND")]
        kind: String,
        /// A context that may send it. It may be repeated
        #[arg(long, value_name = "CONTEXT")]
        caller: Vec<String>,
    },
    /// A write to one aggregate, with its response
    Command {
        #[arg(value_name = "OWNER.KIND")]
        kind: String,
        /// A context that may send it. It may be repeated
        #[arg(long, value_name = "CONTEXT")]
        caller: Vec<String>,
        /// Only its owner sends it, as from a reaction or a timer, and it has no response
        #[arg(long, conflicts_with = "caller")]
        private: bool,
    },
    /// A fact that its owner records
    Event {
        #[arg(value_name = "OWNER.KIND")]
        kind: String,
        /// A context that receives it. It may be repeated
        #[arg(long, value_name = "CONTEXT")]
        subscriber: Vec<String>,
        /// It never leaves its owner
        #[arg(long)]
        private: bool,
    },
}

/// Gives what to do next.
pub(crate) fn add(root: &Path, addition: Addition, diagnostics: &mut Diagnostics) -> Result<String, Stop> {
    let (tree, mut edits, mut earlier) = (Tree::Disk(root.to_owned()), Edits::new(root), Diagnostics::default());
    let project = Project::read(&tree, &mut earlier).inspect_err(|_| diagnostics.extend(earlier.finish()))?;
    let (kind, role, mut granted, is_private) = match addition {
        Addition::Owner { name } => {
            add_owner(&project, &name, &mut edits).map_err(|problem| refuse(diagnostics, problem))?;
            edits.apply(diagnostics, |diagnostics| crate::pipeline(root, Mode::Write, diagnostics))?;
            return Ok(changed(&edits) + &format!("Next: symbolon add command {name}.KIND --caller CONTEXT"));
        }
        Addition::Query { kind, caller } => (kind, Role::Query, caller, false),
        Addition::Command { kind, caller, private } => (kind, Role::Command, caller, private),
        Addition::Event { kind, subscriber, private } => (kind, Role::Event, subscriber, private),
    };
    granted.sort();
    granted.dedup();
    let (owner, name) = kind.split_once('.').unwrap_or((&kind, ""));
    let kind = NewKind { owner, name, role, is_private };
    add_kind(&project, &kind, &granted, &mut edits).map_err(|problem| refuse(diagnostics, problem))?;
    edits.apply(diagnostics, |diagnostics| crate::pipeline(root, Mode::Write, diagnostics))?;
    let handlers = handlers(&Project::read(&tree, &mut Diagnostics::default())?, &kind, &granted);
    Ok(changed(&edits) + "Give the message its fields, and run `symbolon gen`." + &handlers)
}

fn changed(edits: &Edits<'_>) -> String {
    let files = edits.files.iter().filter(|(_, (before, text))| before.as_ref() != Some(text));
    files
        .map(|(path, (before, _))| format!("{} {path}\n", if before.is_some() { "changed" } else { "created" }))
        .collect()
}

fn add_owner(project: &Project, name: &str, edits: &mut Edits<'_>) -> Result<(), Diagnostic> {
    let catalogue = &project.config.catalogue;
    // Its name is also its crate's.
    if !is_name(name) || snake(name) != name || syn::parse_str::<syn::Ident>(name).is_err() {
        return Err(Diagnostic::new(Code::InvalidName, format!("`{name}` cannot be an owner's name")));
    } else if catalogue.owners.contains_key(name) {
        return Err(Diagnostic::new(Code::Usage, format!("`{name}` is an owner already")).help("choose another name"));
    }
    let include = catalogue.include.first().map_or("contracts", String::as_str);
    edits
        .create(&format!("{include}/{name}/v1/{name}.proto"), &format!("syntax = \"proto3\";\n\npackage {name}.v1;"))?;
    edits.list(CATALOGUE, &["owners", name], "files", &format!("{name}/v1/*.proto"))?;
    if let Some(context) = project.model.contexts.iter().find(|context| context.name == name) {
        return edits.depend(&context.path, name);
    }
    edits.json(CATALOGUE, &["contexts", name], drop)?;
    let root = format!(
        "//! The composition root of `{name}`.\n\npub mod application;\npub mod domain;\n\nuse symbolon_runtime::{{Builder, Service}};\n\n\
         pub fn service() -> Builder {{\n    Service::builder({name}_context::MANIFEST)\n}}"
    );
    service(edits, name, [&root, "//! The handlers.", &format!("//! What `{name}` keeps.")])
}

fn add_kind(
    project: &Project,
    kind: &NewKind<'_>,
    granted: &[String],
    edits: &mut Edits<'_>,
) -> Result<(), Diagnostic> {
    let (NewKind { owner, name, role, .. }, catalogue) = (*kind, &project.config.catalogue);
    let Some(declared) = catalogue.owners.get(owner) else {
        let unknown = Diagnostic::new(Code::UnknownOwner, format!("unknown owner `{owner}`"));
        return Err(unknown
            .help("write OWNER.KIND, after `symbolon add owner`")
            .suggest(owner, catalogue.owners.keys()));
    };
    if !is_name(name) {
        let invalid = Diagnostic::new(Code::InvalidName, format!("`{name}` cannot be a kind's name"));
        return Err(invalid.help(format!("write it like `{owner}.place_order`")));
    } else if project.declarations.kinds.get(owner).is_some_and(|kinds| kinds.iter().any(|kind| kind.name == name)) {
        return Err(Diagnostic::new(Code::DuplicateKind, format!("`{owner}` has a kind named `{name}` already")));
    }
    kind.write(project, edits)?;

    let side = if role == Role::Event { "subscribers" } else { "callers" };
    if role != Role::Event && !kind.is_private {
        edits.json(BROKER, &["owners", owner, side], drop)?;
    }
    let consumers = catalogue.owners.values().flat_map(|owner| &owner.consumers);
    let known = Vec::from_iter(catalogue.contexts.keys().chain(catalogue.owners.keys()).chain(consumers));
    for context in granted {
        if !known.contains(&context) {
            let unknown = Diagnostic::new(Code::UnknownContext, format!("unknown context `{context}`"));
            return Err(unknown.help("add it to `contexts` in catalogue.json first").suggest(context, known));
        }
        edits.list(BROKER, &["owners", owner, side, context], "kinds", name)?;
        if context != owner && !declared.consumers.contains(context) {
            edits.list(CATALOGUE, &["owners", owner], "consumers", context)?;
            let deployed = project.model.contexts.iter().find(|each| each.name == *context);
            deployed.map_or(Ok(()), |deployed| edits.depend(&deployed.path, owner))?;
        }
    }
    Ok(())
}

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
fn handlers(Project { model, .. }: &Project, kind: &NewKind<'_>, granted: &[String]) -> String {
    let (layout, NewKind { owner, name, role, .. }) = (Layout::new(model), *kind);
    let handler = |context| {
        let unit = model.units.iter().position(|unit| unit.name == owner)?;
        let at = model.units[unit].kinds.iter().position(|kind| kind.name == name)?;
        let (kind, names) = (&model.units[unit].kinds[at], &layout.units[unit].kinds[at]);
        let (handler, function) = (&*names.handler, &*names.function);
        let [message, response] = [Some(kind.message), kind.response.and_then(Value::type_id)]
            .map(|id| id.map_or_else(|| "()".to_owned(), |id| spelled(&layout, id)));
        let title = (if role == Role::Event { format!("on_{name}") } else { name.to_owned() }).to_upper_camel_case();
        render(&Handler { context, owner, kind: name, role, title, handler, function, message, response }).ok()
    };
    let is_foreign =
        |name: &str| model.contexts.iter().any(|each| each.name == name && each.language != Language::Rust);
    let contexts = if role == Role::Event { granted.iter().map(String::as_str).collect() } else { vec![owner] };
    contexts
        .into_iter()
        .filter(|context| !is_foreign(context))
        .filter_map(handler)
        .map(|text| format!("\n\n{text}"))
        .collect()
}
