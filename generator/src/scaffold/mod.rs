//! `init` and `add`: the files that a user would otherwise begin by hand.

mod add;
mod contexts;
mod contract;
mod dependencies;
mod edits;
mod grants;
mod handlers;
mod init;
mod runtime;

use std::path::Path;

use askama::Template;

use crate::diagnostics::{Code, Diagnostic, Diagnostics, Span, Stop};
pub(crate) use add::{Addition, add};
use edits::Edits;
pub(crate) use init::init;

fn unwritable(path: &str, error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Code::CannotWrite, format!("cannot write `{path}`: {error}")).at(Span::file(path))
}

fn refuse(diagnostics: &mut Diagnostics, problem: Diagnostic) -> Stop {
    diagnostics.push(problem);
    Stop
}

fn render(template: &impl Template) -> Result<String, Diagnostic> {
    template.render().map_err(|error| Diagnostic::new(Code::CannotWrite, error.to_string()))
}

/// Writes the built-in contracts under `folder`, for editors, protoc and buf.
pub(crate) fn write_built_in(folder: &Path) -> Result<(), Diagnostic> {
    let mut files = crate::load::BUILT_IN.iter();
    files.try_for_each(|(path, text)| {
        crate::files::write(&folder.join(path), text).map_err(|error| unwritable(path, error))
    })
}
