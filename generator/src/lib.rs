//! Symbolon's generator: contracts in, files and findings out. It opens no socket.

mod check;
mod cli;
mod config;
mod diagnostics;
mod drift;
mod load;
mod model;
mod outline;
mod render;
mod report;

use std::path::Path;

pub use cli::{find_project, run};
pub use diagnostics::{Code, Diagnostic, Position, Severity};
pub use drift::{Drift, State};
pub use outline::{Grant, Outline, OutlinedKind, outline};
pub use report::Report;

use diagnostics::{Diagnostics, Stop};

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
    Report { mode, drift, diagnostics: diagnostics.finish() }
}

/// Each phase reports all that it finds, and the first that finds an error is the last.
fn pipeline(root: &Path, mode: Mode, diagnostics: &mut Diagnostics) -> Result<Vec<Drift>, Stop> {
    let config = config::read(root, diagnostics)?;
    let contracts = load::contracts(root, &config, diagnostics)?;
    let declarations = check::all(&config, &contracts, diagnostics);
    let model = model::build(&config, &contracts, &declarations, diagnostics)?;
    let outputs = render::all(&model, diagnostics)?;
    let drift = drift::compare(root, outputs, diagnostics)?;
    if mode == Mode::Write {
        drift::apply(root, &drift, diagnostics)?;
    }
    // Freeing millions of small descriptors need not hold up the report.
    rayon::spawn(move || drop((contracts, model)));
    Ok(drift)
}
