//! A new owner or kind, with its entries in both configuration files.

use std::path::Path;

use askama::Template;
use heck::ToUpperCamelCase;
use symbolon_wire::Role;

use super::contexts::{check_name, consumer, gateway, owner};
use super::contract::NewKind;
use super::{Edits, refuse, render};
use crate::Mode;
use crate::config::{BROKER, CATALOGUE, Language, is_name};
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Stop};
use crate::model::Value;
use crate::project::Project;
use crate::render::rust::{Layout, spelled};
use crate::tree::Tree;

#[derive(clap::Subcommand)]
pub(crate) enum Addition {
    /// A deployed owner, with its first contract file and its service's crate
    Owner {
        /// Such as orders
        name: String,
    },
    /// A deployed context that owns no contracts, with its service's crate
    Context {
        /// Such as mailer
        name: String,
    },
    /// The context that serves HTTP routes and vouches for actors, with its service's crate
    Gateway {
        /// Such as api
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
    let mut make = |write: fn(&Project, &str, &mut Edits<'_>) -> Result<(), Diagnostic>, name: &str, next: String| {
        check_name(name)
            .and_then(|()| write(&project, name, &mut edits))
            .map_err(|problem| refuse(diagnostics, problem))?;
        edits.apply(diagnostics, |diagnostics| crate::pipeline(root, Mode::Write, diagnostics))?;
        Ok(format!("{}Next: symbolon add {next}", changed(&edits)))
    };
    let (kind, role, mut granted, is_private) = match addition {
        Addition::Owner { name } => return make(owner, &name, format!("command {name}.KIND --caller CONTEXT")),
        Addition::Context { name } => return make(consumer, &name, format!("event OWNER.KIND --subscriber {name}")),
        Addition::Gateway { name } => {
            return make(gateway, &name, format!("query OWNER.KIND --caller {name}, and a route in catalogue.json"));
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
    let is_new = project.declarations.kinds.get(owner).is_none_or(|kinds| kinds.iter().all(|kind| kind.name != name));
    let next = if is_new { "Give the message its fields, and run `symbolon gen`." } else { "It is granted." };
    let contexts = if role == Role::Event { granted } else { Vec::from_iter(is_new.then(|| owner.to_owned())) };
    Ok(changed(&edits) + next + &handlers(&Project::read(&tree, &mut Diagnostics::default())?, &kind, &contexts))
}

fn changed(edits: &Edits<'_>) -> String {
    let files = edits.files.iter().filter(|(_, (before, text))| before.as_ref() != Some(text));
    files
        .map(|(path, (before, _))| format!("{} {path}\n", if before.is_some() { "changed" } else { "created" }))
        .collect()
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
    }
    match project.declarations.kinds.get(owner).and_then(|kinds| kinds.iter().find(|kind| kind.name == name)) {
        None => kind.write(project, edits)?,
        Some(existing) if existing.declared.role == role && !granted.is_empty() => {}
        Some(existing) => {
            let taken = format!("`{owner}` has the {} `{name}` already", existing.declared.role.name());
            return Err(Diagnostic::new(Code::DuplicateKind, taken)
                .help("choose another name, or name a context to grant it to"));
        }
    }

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
        let grants = project.config.broker.owners.get(owner);
        let sent = grants.and_then(|grants| Some(&grants.callers.as_ref()?.get(context)?.kinds));
        let heard = grants.and_then(|grants| Some(&grants.subscribers.get(context)?.kinds));
        if sent.into_iter().chain(heard).any(|kinds| kinds.contains(name)) {
            continue;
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
fn handlers(Project { model, .. }: &Project, kind: &NewKind<'_>, contexts: &[String]) -> String {
    let (layout, NewKind { owner, name, role, .. }) = (Layout::new(model), *kind);
    let handler = |context| {
        let unit = model.units.iter().position(|unit| unit.name == owner)?;
        let at = model.units[unit].kinds.iter().position(|kind| kind.name == name)?;
        let (kind, names) = (&model.units[unit].kinds[at], &layout.units[unit].kinds[at]);
        let (handler, function) = (&*names.handler, &*names.function);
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
