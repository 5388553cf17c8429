//! One run's findings, in the forms that people and machines read.

mod github;
mod json;
mod markdown;
mod text;

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

use crate::{Diagnostic, Drift, Mode, Severity, State};

/// What a run found.
#[derive(Debug)]
pub struct Report {
    /// With [`Mode::Write`], the drift has been mended.
    pub mode: Mode,
    /// In order of path.
    pub drift: Vec<Drift>,
    /// Errors first, then in order of place.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    /// For a terminal
    Text,
    /// One object on standard output
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// For a pull request's comment
    Markdown,
}

impl Report {
    /// 0 when clean, 1 for drift that was only reported, 2 for invalid input.
    pub fn exit_code(&self) -> u8 {
        if self.errors() > 0 { 2 } else { u8::from(!self.unmended().is_empty()) }
    }

    fn errors(&self) -> usize {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.code.severity() == Severity::Error).count()
    }

    fn unmended(&self) -> &[Drift] {
        if self.mode == Mode::Check { &self.drift } else { &[] }
    }

    /// `mend` is the command that would mend the drift.
    pub(crate) fn print(&self, format: Format, root: &Path, mend: &str) -> io::Result<()> {
        let plain = || BufWriter::new(io::stdout().lock());
        match format {
            Format::Text => text::print(self, mend),
            Format::Json => flushed(plain(), |out| json::write(self, out)),
            Format::Github => flushed(plain(), |out| github::write(self, root, mend, out)),
            Format::Markdown => flushed(plain(), |out| markdown::write(self, mend, out)),
        }
    }

    fn summary(&self) -> String {
        let words = match self.mode {
            Mode::Check => [State::Missing, State::Changed, State::Obsolete].map(|state| (state, state.name())),
            Mode::Write => [(State::Missing, "created"), (State::Changed, "updated"), (State::Obsolete, "deleted")],
        };
        let counts =
            words.iter().map(|(state, word)| (self.drift.iter().filter(|file| file.state == *state).count(), word));
        let counts: Vec<String> =
            counts.filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect();
        match (self.errors(), self.mode) {
            (1, _) => "stopped by 1 error".to_owned(),
            (errors @ 2.., _) => format!("stopped by {errors} errors"),
            _ if counts.is_empty() => "generated/ is up to date".to_owned(),
            (_, Mode::Check) => format!("generated/ has drifted: {}", counts.join(", ")),
            (_, Mode::Write) => format!("generated/ is up to date: {}", counts.join(", ")),
        }
    }
}

fn flushed<W: Write>(mut out: W, write: impl FnOnce(&mut W) -> io::Result<()>) -> io::Result<()> {
    write(&mut out).and_then(|()| out.flush())
}

/// What mending would change, as a unified diff.
fn diff(file: &Drift) -> String {
    let side = |absent: State, prefix| {
        if file.state == absent { "/dev/null".to_owned() } else { format!("{prefix}/{}", file.path) }
    };
    let lines = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&file.found, &file.expected);
    printable(&lines.unified_diff().header(&side(State::Missing, "a"), &side(State::Obsolete, "b")).to_string())
}

/// A file's control characters must not drive the reader's terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// A Markdown fence that `text` cannot close.
pub(crate) fn fence(text: &str) -> String {
    "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1)
}
