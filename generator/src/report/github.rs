//! GitHub Actions' workflow commands, which annotate a pull request's files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Report, notes, printable};
use crate::{Class, Severity, State};

pub(super) fn write(report: &Report, root: &Path, mend: &str, out: &mut impl Write) -> io::Result<()> {
    let project = place_in_repository(root).unwrap_or_default();
    let file = |path: &str| property(&project.join(path).to_string_lossy());
    for diagnostic in &report.diagnostics {
        let level = match diagnostic.code.severity() {
            Severity::Note => "notice".to_owned(),
            severity => severity.to_string(),
        };
        let place =
            diagnostic.position().map(|at| format!("file={},line={},col={},", file(at.file), at.line, at.column));
        let help = (diagnostic.code.class() != Class::Change).then(|| format!("help: {}", diagnostic.help));
        let message = data(
            &Vec::from_iter([diagnostic.message.clone()].into_iter().chain(help).chain(notes(diagnostic))).join("\n"),
        );
        writeln!(out, "::{level} {}title={}::{message}", place.unwrap_or_default(), diagnostic.code.id())?;
    }
    for drift in report.unmended() {
        let same =
            drift.found.lines().zip(drift.expected.lines()).take_while(|(found, expected)| found == expected).count();
        let state = drift.state.name();
        let line = if drift.state == State::Changed { same + 1 } else { 1 };
        let message = data(&format!("This generated file is {state}. Run `{mend}`."));
        writeln!(out, "::error file={},line={line},title={state}::{message}", file(&drift.path))?;
    }
    writeln!(out, "{}", report.summary())
}

/// Annotations name files from the repository's root, which may lie above the project.
fn place_in_repository(root: &Path) -> Option<PathBuf> {
    let repository = Path::new(&std::env::var_os("GITHUB_WORKSPACE")?).canonicalize().ok()?;
    Some(root.canonicalize().ok()?.strip_prefix(repository).ok()?.to_owned())
}

fn data(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
