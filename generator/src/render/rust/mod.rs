//! The Rust crates.
//!
//! What grows with the contracts (plain types and codec tables) is printed from templates. What is
//! written once for each kind goes through quote, syn and prettyplease.

mod codecs;
mod context;
mod docs;
mod idents;
mod layout;
mod messaging;
mod plain;
mod ports;
mod routes;
mod rules;
mod spelling;
mod wire;

use std::collections::BTreeSet;

use askama::Template;
use proc_macro2::TokenStream;
use rayon::prelude::*;

use super::{Output, Rendered, rust_file, toml};
use crate::config::{Language, SHARED};
use crate::model::{Model, UnitId};
pub(super) use docs::is_invisible;
pub(crate) use idents::{Scope, camel, snake};
pub(crate) use layout::{KindNames, Layout};

pub(super) fn crates(model: &Model) -> Rendered<Vec<Output>> {
    let layout = Layout::new(model);
    let units = (0..model.units.len()).into_par_iter().map(|unit| {
        let (plain, messaging) = rayon::join(|| model_crate(&layout, unit), || messaging_crate(&layout, unit));
        Ok(plain?.into_iter().chain(messaging?).collect())
    });
    let contexts = model.contexts.par_iter().filter(|context| context.language == Language::Rust);
    let crates: Vec<Vec<Output>> =
        units.chain(contexts.map(|context| context::render(&layout, context))).collect::<Rendered<_>>()?;
    Ok(crates.into_iter().flatten().chain([toml("generated/rustfmt.toml".to_owned(), &Rustfmt)?]).collect())
}

fn model_crate(layout: &Layout<'_>, id: UnitId) -> Rendered<Vec<Output>> {
    let unit = &layout.model.units[id];
    let packages = &layout.units[id].packages;
    let dependencies = unit.dependencies.iter().map(|other| format!("{}-model", layout.model.units[*other].name));
    let manifest = Manifest {
        name: format!("{}-model", unit.name),
        runtime: &["core"],
        prost: false,
        checkpoints: false,
        siblings: dependencies.collect(),
    };
    let src = format!("{}/src", manifest.folder());
    let package_file = |package: &layout::Package| {
        Ok(rust_file(format!("{src}/{}", package.plain_file()), plain::package(layout, package)?))
    };
    let mut outputs: Vec<Output> = packages.par_iter().map(package_file).collect::<Rendered<_>>()?;

    let head =
        CrateHead { summary: format!("Plain values, handler traits and client ports of {}.", describe(&unit.name)) }
            .render()?;
    let mut parts = vec![head, plain::module_tree(packages)];
    if !unit.kinds.is_empty() {
        parts.push("mod ports;\npub use self::ports::*;".to_owned());
        outputs.push(rust_file(format!("{src}/ports.rs"), ports::render(layout, id)?));
    }
    outputs.extend([rust_file(format!("{src}/lib.rs"), parts), manifest.output()?]);
    Ok(outputs)
}

fn messaging_crate(layout: &Layout<'_>, id: UnitId) -> Rendered<Vec<Output>> {
    let unit = &layout.model.units[id];
    let packages = &layout.units[id].packages;
    let others = unit.dependencies.iter().map(|other| &layout.model.units[*other].name);
    let siblings = others
        .flat_map(|other| [format!("{other}-model"), format!("{other}-messaging")])
        .chain([format!("{}-model", unit.name)]);
    let manifest = Manifest {
        name: format!("{}-messaging", unit.name),
        runtime: &["core", "wire"],
        prost: true,
        checkpoints: false,
        siblings: siblings.collect(),
    };
    let src = format!("{}/src", manifest.folder());
    let package_files = |package: &layout::Package| {
        let (wire, codecs) = rayon::join(|| wire::package(layout, package), || codecs::package(layout, package));
        let file = &package.wire_module;
        Ok([rust_file(format!("{src}/wire/{file}.rs"), [wire?]), rust_file(format!("{src}/codec/{file}.rs"), codecs?)])
    };
    let packages: Vec<_> = packages.iter().filter(|package| package.has_messages(layout.model)).collect();
    let files: Vec<[Output; 2]> = packages.par_iter().map(|package| package_files(package)).collect::<Rendered<_>>()?;

    let head =
        CrateHead { summary: format!("Checked codecs, registrations and the client of {}.", describe(&unit.name)) }
            .render()?;
    let modules: Vec<&str> = packages.iter().map(|package| package.wire_module.as_str()).collect();
    let mut outputs: Vec<Output> = files.into_iter().flatten().collect();
    let mut lib = vec![head, "pub mod codec;\npub mod wire;".to_owned()];
    let mut add_file = |name: &str, items: Vec<String>| outputs.push(rust_file(format!("{src}/{name}.rs"), items));
    add_file("codec", vec![CodecModule { modules: &modules }.render()?]);
    add_file("wire", vec![WireModule { modules: &modules }.render()?]);
    if !unit.kinds.is_empty() {
        add_file("kinds", messaging::kinds(layout, id)?);
        add_file("registrations", messaging::registrations(layout, id)?);
        lib.push("pub mod kinds;\nmod registrations;\npub use self::registrations::*;".to_owned());
        let client = messaging::client(layout, id)?;
        if !client.is_empty() {
            add_file("client", client);
            lib.push("mod client;\npub use self::client::Client;".to_owned());
        }
        lib.push(messaging::owner(layout, id)?);
    }
    add_file("lib", lib);
    outputs.push(manifest.output()?);
    Ok(outputs)
}

/// A model type's path, from any other crate.
pub(crate) fn spelled(layout: &Layout<'_>, id: crate::model::TypeId) -> String {
    spelling::Spelling { layout, model_of: None, module: None }.named(id).trim_start_matches("::").to_owned()
}

fn describe(unit: &str) -> String {
    if unit == SHARED { "the files that no owner lists".to_owned() } else { format!("`{unit}`") }
}

/// Formats one item, or a few that belong together.
fn pretty(tokens: TokenStream) -> Rendered<String> {
    Ok(prettyplease::unparse(&syn::parse2(tokens).map_err(|error| error.to_string())?))
}

/// A name, path or type that the layout has spelled.
fn code(text: &str) -> TokenStream {
    text.parse().unwrap_or_default()
}

fn indent(text: &str) -> String {
    let mut indented = String::with_capacity(text.len() + text.len() / 8);
    for line in text.lines() {
        indented.extend([if line.is_empty() { "" } else { "    " }, line, "\n"]);
    }
    indented
}

#[derive(Template)]
#[template(path = "manifest.txt")]
struct Manifest {
    name: String,
    runtime: &'static [&'static str],
    prost: bool,
    /// Whether it turns on the feature of symbolon-wire that makes the runtime compile checkpoints.
    checkpoints: bool,
    siblings: BTreeSet<String>,
}

impl Manifest {
    fn folder(&self) -> String {
        format!("generated/rust/{}", self.name)
    }

    fn output(&self) -> Rendered<Output> {
        toml(format!("{}/Cargo.toml", self.folder()), self)
    }
}

#[derive(Template)]
#[template(path = "crate_head.txt")]
struct CrateHead {
    summary: String,
}

#[derive(Template)]
#[template(path = "codec_module.txt")]
struct CodecModule<'a> {
    modules: &'a [&'a str],
}

#[derive(Template)]
#[template(path = "wire_module.txt")]
struct WireModule<'a> {
    modules: &'a [&'a str],
}

#[derive(Template)]
#[template(path = "rustfmt.txt")]
struct Rustfmt;
