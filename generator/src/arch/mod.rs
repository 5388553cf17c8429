//! `arch`: the boundaries within each Rust context.
//!
//! `workspaces` finds a context's crates, `modules` parses them, and `names` resolves each path to
//! what it finally means. The rules then judge meanings, never text.

mod handlers;
mod items;
mod layers;
mod modules;
mod names;
mod packages;
mod shapes;
mod vocabulary;
mod workspaces;

use std::path::Path;

use crate::config::Language;
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Stop};
use crate::project::Project;
use crate::tree::Tree;
use modules::Modules;
use vocabulary::Vocabulary;
use workspaces::Workspaces;

/// syn's parser recurses as deeply as an expression nests.
const STACK_BYTES: usize = 512 << 20;

/// Says how many contexts were checked.
pub(crate) fn run(root: &Path, diagnostics: &mut Diagnostics) -> Result<usize, Stop> {
    let project = Project::read(&Tree::Disk(root.to_owned()), diagnostics)?;
    let checked = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, || contexts(root, &project, diagnostics));
        thread.ok()?.join().ok()
    });
    checked.ok_or_else(|| {
        diagnostics.push(Diagnostic::new(Code::UnreadableService, "the thread that parses Rust failed"));
        Stop
    })
}

fn contexts(root: &Path, project: &Project, diagnostics: &mut Diagnostics) -> usize {
    let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
    let mut workspaces = Workspaces::default();
    let vocabulary = Vocabulary::new(&root, &project.model);
    let mut checked = 0;
    for context in project.model.contexts.iter().filter(|context| context.language == Language::Rust) {
        let packages = match workspaces.packages_of(&vocabulary, context) {
            Ok(packages) if !packages.is_empty() => packages,
            Ok(_) => {
                let missing = format!("`{}` has no Cargo package in `{}`", context.name, context.path);
                diagnostics.push(Diagnostic::new(Code::MissingService, missing).at(context.span.clone()));
                continue;
            }
            Err(problem) => {
                diagnostics.push(Diagnostic::new(Code::UnreadableService, problem).at(context.span.clone()));
                continue;
            }
        };
        let modules = Modules::read(&root, &packages, diagnostics);
        let service = names::Service::new(&vocabulary, context, &packages, &modules);
        diagnostics.extend(service.layers().into_iter().chain(service.handlers()).chain(service.shapes()));
        checked += 1;
    }
    checked
}
