//! A new deployed context, and its service's crate.

use askama::Template;
use jsonc_parser::cst::CstInputValue;

use super::{Edits, render};
use crate::config::{BROKER, CATALOGUE, is_name};
use crate::diagnostics::{Code, Diagnostic};
use crate::project::Project;
use crate::render::rust::snake;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sort {
    Owner,
    Consumer,
    Gateway,
}

#[derive(Template)]
#[template(path = "scaffold/service.txt")]
struct Manifest<'a> {
    name: &'a str,
    sort: Sort,
}

#[derive(Template)]
#[template(path = "scaffold/root.txt")]
struct Root<'a> {
    name: &'a str,
    sort: Sort,
}

/// Cargo's own folders, Rust's own crates, and those that a new service depends on.
const TAKEN_BY_RUST: [&str; 11] =
    ["alloc", "build", "core", "deps", "examples", "incremental", "proc_macro", "serde", "std", "test", "tokio"];

/// A context's name is also its crate's.
pub(super) fn check_name(name: &str) -> Result<(), Diagnostic> {
    let is_fit = is_name(name) && snake(name) == name && syn::parse_str::<syn::Ident>(name).is_ok();
    let invalid = Diagnostic::new(Code::InvalidName, format!("`{name}` cannot be a context's name"));
    if TAKEN_BY_RUST.contains(&name) || name.starts_with("symbolon_") {
        return Err(invalid.help("its service's crate could not have that name; choose another"));
    }
    if is_fit { Ok(()) } else { Err(invalid) }
}

fn taken(what: String) -> Diagnostic {
    Diagnostic::new(Code::Usage, format!("{what} already")).help("nothing was changed")
}

pub(super) fn owner(project: &Project, name: &str, edits: &mut Edits<'_>) -> Result<(), Diagnostic> {
    let catalogue = &project.config.catalogue;
    if catalogue.owners.contains_key(name) {
        return Err(taken(format!("`{name}` is an owner")));
    }
    let usual = catalogue.include.iter().find(|root| *root == "contracts");
    let include = usual.or(catalogue.include.first()).map_or("contracts", String::as_str);
    edits
        .create(&format!("{include}/{name}/v1/{name}.proto"), &format!("syntax = \"proto3\";\n\npackage {name}.v1;"))?;
    edits.list(CATALOGUE, &["owners", name], "files", &format!("{name}/v1/*.proto"))?;
    match project.model.contexts.iter().find(|context| context.name == name) {
        Some(deployed) => edits.depend(&deployed.path, name),
        None => deploy(project, name, Sort::Owner, edits),
    }
}

pub(super) fn consumer(project: &Project, name: &str, edits: &mut Edits<'_>) -> Result<(), Diagnostic> {
    deploy(project, name, Sort::Consumer, edits)
}

pub(super) fn gateway(project: &Project, name: &str, edits: &mut Edits<'_>) -> Result<(), Diagnostic> {
    if let Some(gateway) = &project.config.broker.gateway {
        return Err(taken(format!("`{gateway}` is the gateway")));
    }
    deploy(project, name, Sort::Gateway, edits)?;
    let text = |text: &str| CstInputValue::String(text.to_owned());
    edits.json(CATALOGUE, &["contexts", name], |context| drop(context.append("persistence", text("none"))))?;
    edits.json(BROKER, &[], |broker| drop(broker.append("gateway", text(name))))
}

fn deploy(project: &Project, name: &str, sort: Sort, edits: &mut Edits<'_>) -> Result<(), Diagnostic> {
    if project.config.catalogue.contexts.contains_key(name) {
        return Err(taken(format!("`{name}` is deployed")));
    }
    edits.json(CATALOGUE, &["contexts", name], drop)?;
    edits.add_member(name)?;
    let root = render(&Root { name, sort })?;
    let domain = format!("//! What `{name}` keeps.");
    let sources = [("lib", &*root), ("application", "//! The handlers."), ("domain", &domain)];
    service(edits, name, sort, &sources[..if sort == Sort::Gateway { 1 } else { 3 }])
}

pub(super) fn service(
    edits: &mut Edits<'_>,
    name: &str,
    sort: Sort,
    sources: &[(&str, &str)],
) -> Result<(), Diagnostic> {
    let made = if sort == Sort::Gateway { "service()?" } else { "service()" };
    let main = format!(
        "#[tokio::main]\nasync fn main() -> Result<(), symbolon_runtime::StartError> {{\n    {name}::{made}.run().await\n}}"
    );
    edits.create(&format!("services/{name}/Cargo.toml"), &render(&Manifest { name, sort })?)?;
    let mut files = sources.iter().copied().chain([("main", &*main)]);
    files.try_for_each(|(module, text)| edits.create(&format!("services/{name}/src/{module}.rs"), text))
}
