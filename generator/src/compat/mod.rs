//! `compat`: what has changed since an earlier state, and whom that breaks.
//!
//! It reads only the inputs, so regenerating clears nothing. It assumes the documented order of a
//! rollout, in which an owner is deployed before its callers.

mod accept;
mod authority;
mod enums;
mod fields;
mod kinds;
mod messages;
mod reserved;
mod routes;
mod usage;

use std::path::Path;

use prost_reflect::FileDescriptor;

use crate::config::{self, ACCEPTANCES, CATALOGUE};
use crate::diagnostics::{Class, Code, Diagnostic, Diagnostics, Finding, Span, Stop};
use crate::load::step;
use crate::project::Project;
use crate::tree::{Commit, Tree};
use usage::{Usage, Usages};

struct Comparison<'a> {
    old: &'a Project,
    new: &'a Project,
    /// In the baseline.
    usages: Usages,
    found: Vec<Diagnostic>,
}

pub(crate) fn run(root: &Path, against: &str, diagnostics: &mut Diagnostics) -> Result<(), Stop> {
    let today = Tree::Disk(root.to_owned());
    let mut of_baseline = Diagnostics::default();
    let (new, old) = rayon::join(|| Project::read(&today, diagnostics), || baseline(root, against, &mut of_baseline));
    let new = new?;
    let accepted = config::acceptances(&today, diagnostics)?;
    let is_told = |each: &Diagnostic| each.code.class() == Class::Error || each.code == Code::EmptyBaseline;
    diagnostics.extend(of_baseline.finish().into_iter().filter(is_told).map(|mut each| {
        if each.span.is_some() {
            each.message.insert_str(0, "in the baseline: ");
        }
        each
    }));
    let (earlier, old) = old?;

    let mut comparison = Comparison { old: &old, new: &new, usages: Usages::of(&old), found: Vec::new() };
    comparison.kinds();
    comparison.types();
    comparison.routes();
    comparison.undeployed_owners();
    comparison.configuration();
    let spent =
        earlier.has(ACCEPTANCES).then(|| config::acceptances(&earlier, &mut Diagnostics::default()).ok()).flatten();
    accept::apply(comparison.found, &accepted, spent.as_deref(), diagnostics);
    [old, new].into_iter().for_each(Project::forget);
    Ok(())
}

fn baseline(root: &Path, against: &str, diagnostics: &mut Diagnostics) -> Result<(Tree, Project), Stop> {
    let mut refuse = |diagnostic| {
        diagnostics.push(diagnostic);
        Stop
    };
    // An unset variable must not compare the project with itself.
    let tree = match !against.is_empty() && Path::new(against).join(CATALOGUE).exists() {
        true => Tree::Disk(against.into()),
        false => Tree::Git(Box::new(Commit::open(root, against).map_err(&mut refuse)?)),
    };
    if !tree.has(CATALOGUE) {
        return Err(refuse(Diagnostic::new(
            Code::EmptyBaseline,
            format!("`{against}` has no contracts here yet, so all of them are new"),
        )));
    }
    let project = Project::read_baseline(&tree, diagnostics)?;
    // A comparison of a file with itself could never fail.
    let owned =
        project.contracts.files.values().filter(|file| file.owner.is_some()).map(|file| file.source.path.as_str());
    if let Some(path) = [CATALOGUE].into_iter().chain(owned).find(|path| tree.borrows(path)) {
        let unkept = Diagnostic::new(
            Code::UnusableBaseline,
            format!("this repository does not keep `{path}`, so `{against}` cannot say what it was"),
        );
        diagnostics.push(unkept.help("compare with a folder that holds the earlier state"));
        return Err(Stop);
    }
    Ok((tree, project))
}

impl Comparison<'_> {
    fn span(&self, file: &FileDescriptor, path: &[i32]) -> Span {
        self.new.contracts.span(file, path, &[step::NAME])
    }

    /// `subject` tells this finding from all others of its code.
    fn breaks(&mut self, code: Code, subject: &str, message: String, span: Span, usage: &Usage) {
        let finding =
            Finding { name: format!("{}:{subject}", code.id()), affects: usage.consumers.iter().cloned().collect() };
        self.found.push(Diagnostic { finding: Some(Box::new(finding)), ..Diagnostic::new(code, message).at(span) });
    }

    fn safe(&mut self, message: String, span: Span) {
        self.found.push(Diagnostic::new(Code::SafeChange, message).at(span));
    }
}
