//! A new owner or kind, with its entries in both configuration files.

use std::path::Path;

use symbolon_wire::{Role, Visibility};

use super::contexts::{check_name, consumer, gateway, owner};
use super::contract::NewKind;
use super::handlers::handlers;
use super::{Edits, refuse};
use crate::check::Kind;
use crate::config::{BROKER, CATALOGUE, is_name};
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Stop};
use crate::project::Project;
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
    let tree = Tree::Disk(root.to_owned());
    let mut earlier = Diagnostics::default();
    let project = Project::read(&tree, &mut earlier).inspect_err(|_| diagnostics.extend(earlier.finish()))?;
    let mut change = |write: &dyn Fn(&mut Edits<'_>) -> Result<(), Diagnostic>| {
        let mut edits = Edits::new(root);
        write(&mut edits).map_err(|problem| refuse(diagnostics, problem))?;
        edits.apply(diagnostics)
    };
    let mut make = |write: fn(&Project, &str, &mut Edits<'_>) -> Result<(), Diagnostic>, name: &str, next: String| {
        let changed = change(&|edits| check_name(name).and_then(|()| write(&project, name, edits)))?;
        Ok(format!("{changed}Next: symbolon add {next}"))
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
    let changed = change(&|edits| add_kind(&project, &kind, &granted, edits))?;
    let is_new = existing(&project, &kind).is_none();
    let next = if is_new { "Give the message its fields, and run `symbolon gen`." } else { "It is granted." };
    let actors = without_actors(&project, &kind, &granted).unwrap_or_default();
    let contexts = if role == Role::Event { granted } else { Vec::from_iter(is_new.then(|| owner.to_owned())) };
    Ok(changed + next + &actors + &handlers(&Project::read(&tree, &mut Diagnostics::default())?, &kind, &contexts))
}

fn existing<'a>(project: &'a Project, kind: &NewKind<'_>) -> Option<&'a Kind> {
    project.declarations.kinds.get(kind.owner)?.iter().find(|each| each.name == kind.name)
}

/// That is more authority than `--caller` names, so it is only pointed out.
fn without_actors(project: &Project, kind: &NewKind<'_>, granted: &[String]) -> Option<String> {
    let broker = &project.config.broker;
    let owner = kind.owner;
    let gateway = broker.gateway.as_ref().filter(|gateway| kind.role != Role::Event && granted.contains(gateway))?;
    let grant = broker.owners.get(owner).and_then(|grants| grants.callers.as_ref()?.get(gateway));
    let hint =
        format!("\n`{owner}` sees no actor until broker.json gives its caller `{gateway}` \"allow_actor\": true.");
    grant.is_none_or(|grant| !grant.allow_actor).then_some(hint)
}

fn add_kind(
    project: &Project,
    kind: &NewKind<'_>,
    granted: &[String],
    edits: &mut Edits<'_>,
) -> Result<(), Diagnostic> {
    let NewKind { owner, name, role, .. } = *kind;
    let catalogue = &project.config.catalogue;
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
    match existing(project, kind) {
        None => kind.write(project, edits)?,
        Some(existing) if kind.is_private && existing.declared.visibility != Visibility::Private => {
            let public = Diagnostic::new(Code::DuplicateKind, format!("`{owner}.{name}` exists, and is not private"));
            return Err(public.help("choose another name, or leave `--private` out"));
        }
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
        if !sent.into_iter().chain(heard).any(|kinds| kinds.contains(name)) {
            edits.list(BROKER, &["owners", owner, side, context], "kinds", name)?;
        }
        if context != owner && !declared.consumers.contains(context) {
            edits.list(CATALOGUE, &["owners", owner], "consumers", context)?;
        }
        let deployed = project.model.contexts.iter().find(|each| each.name == *context);
        deployed.map_or(Ok(()), |deployed| edits.depend(&deployed.path, owner))?;
    }
    Ok(())
}
