//! Symbolon's generator: contracts in, files and findings out. It opens no socket.
//!
//! The `symbolon` program is the usual way in. A test can do the same:
//!
//! ```no_run
//! let report = symbolon::generate(&symbolon::find_project(), symbolon::Mode::Check);
//! assert_eq!(report.exit_code(), 0, "run `symbolon gen`");
//! ```

mod arch;
mod check;
mod cli;
mod compat;
mod config;
mod diagnostics;
mod drift;
mod files;
mod load;
mod markdown;
mod model;
mod outline;
mod project;
mod render;
mod report;
mod scaffold;
mod shell;
mod tree;
mod watch;

use std::path::Path;

pub use cli::{completions, find_project, run};
pub use diagnostics::{Class, Code, Diagnostic, Finding, Position, Severity};
pub use drift::{Drift, State};
pub use outline::{Grant, Outline, OutlinedKind, outline};
pub use report::Report;

use diagnostics::{Diagnostics, Stop};
use project::Project;
use report::Subject;
use tree::Tree;

/// Whether [`generate`] may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Bring `generated/` up to date.
    Write,
    /// Only report how it differs.
    Check,
}

/// Generates the project whose `catalogue.json` is in `root`.
pub fn generate(root: &Path, mode: Mode) -> Report {
    let mut diagnostics = Diagnostics::default();
    let drift = pipeline(root, mode, &mut diagnostics).unwrap_or_default();
    Report { subject: Subject::Drift(mode), drift, diagnostics: diagnostics.finish() }
}

fn pipeline(root: &Path, mode: Mode, diagnostics: &mut Diagnostics) -> Result<Vec<Drift>, Stop> {
    let project = Project::read(&Tree::Disk(root.to_owned()), diagnostics)?;
    let outputs = render::all(&project.model, diagnostics)?;
    let drift = drift::compare(root, outputs, diagnostics)?;
    if mode == Mode::Write {
        drift::apply(root, &drift, diagnostics)?;
    }
    project.forget();
    Ok(drift)
}

/// Compares the project in `root` with an earlier state: a project's folder, or a git commit.
pub fn compat(root: &Path, against: &str) -> Report {
    let mut diagnostics = Diagnostics::default();
    let _ = compat::run(root, against, &mut diagnostics);
    Report { subject: Subject::Changes, drift: Vec::new(), diagnostics: diagnostics.finish() }
}

/// Checks the boundaries within each Rust context of the project in `root`.
pub fn arch(root: &Path) -> Report {
    let mut diagnostics = Diagnostics::default();
    let checked = arch::run(root, &mut diagnostics).unwrap_or_default();
    Report { subject: Subject::Boundaries(checked), drift: Vec::new(), diagnostics: diagnostics.finish() }
}
