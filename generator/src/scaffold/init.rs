//! A new workspace with one small owner.

use std::path::Path;

use askama::Template;

use super::contexts::{Sort, service};
use super::runtime::Runtime;
use super::{Edits, refuse, render};
use crate::diagnostics::{Diagnostic, Diagnostics, Stop};

#[derive(Template)]
#[template(path = "starter/workspace.txt")]
struct Workspace {
    dependencies: String,
}

#[derive(Template)]
#[template(path = "starter/catalogue.txt")]
struct Catalogue<'a> {
    system: &'a str,
}

#[derive(Template)]
#[template(path = "starter/readme.txt")]
struct Readme<'a> {
    system: &'a str,
}

#[derive(Template)]
#[template(path = "starter/workflow.txt")]
struct Workflow {
    install: String,
}

macro_rules! starter {
    ($name:literal) => {
        include_str!(concat!("../../templates/starter/", $name))
    };
}

/// Gives what to do next.
pub(crate) fn init(root: &Path, runtime: Option<&str>, diagnostics: &mut Diagnostics) -> Result<String, Stop> {
    files(root, runtime).map_err(|problem| refuse(diagnostics, problem))?.apply(diagnostics)?;
    Ok(format!("Made a system in {}. Its README.md says how to test and run it.", root.display()))
}

fn files<'a>(root: &'a Path, runtime: Option<&str>) -> Result<Edits<'a>, Diagnostic> {
    let runtime = runtime.map_or_else(Runtime::installed, Runtime::named)?;
    let mut edits = Edits::new(root);
    let folder = root.canonicalize().unwrap_or_else(|_| root.to_owned());
    let letters = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let letters = String::from_iter(letters.chars().filter(char::is_ascii_alphanumeric).take(24));
    let system = if letters.is_empty() || letters == "pg" { "app" } else { &letters };
    edits.create("Cargo.toml", &render(&Workspace { dependencies: runtime.dependencies() })?)?;
    edits.create("catalogue.json", &render(&Catalogue { system })?)?;
    edits.create("broker.json", starter!("broker.json"))?;
    edits.create("contracts/notes/v1/notes.proto", starter!("notes.proto"))?;
    let sources =
        [("lib", starter!("lib.rs")), ("application", starter!("application.rs")), ("domain", starter!("domain.rs"))];
    service(&mut edits, "notes", Sort::Owner, &sources)?;
    edits.create("services/notes/tests/notes.rs", starter!("test.rs"))?;
    // A new repository often has these already, and they are then left as they are.
    let _ = edits.create("README.md", &render(&Readme { system })?);
    let _ = edits.create(".gitignore", "/target/\n/.symbolon/");
    let _ =
        edits.create(".github/workflows/symbolon.yml", &render(&Workflow { install: runtime.install_arguments() })?);
    Ok(edits)
}
