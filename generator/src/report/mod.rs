//! One run's findings, in the forms that people and machines read.

mod github;
mod json;
mod markdown;
mod text;

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

use crate::{Class, Code, Diagnostic, Drift, Finding, Mode, State};

/// What a run found.
#[derive(Debug)]
pub struct Report {
    pub(crate) subject: Subject,
    /// In order of path. With [`Mode::Write`], it has been mended.
    pub drift: Vec<Drift>,
    /// Errors first, then in order of place.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Subject {
    Drift(Mode),
    Changes,
    /// In this many contexts.
    Boundaries(usize),
}

/// The parts of `compat`'s report that follow its breaking changes.
const SECTIONS: [(&str, &[Code]); 3] = [
    ("Accepted breaks", &[Code::AcceptedBreak]),
    ("Authority", &[Code::AuthorityGained, Code::AuthorityLost]),
    ("Safe changes", &[Code::SafeChange]),
];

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
    /// 0 when clean, 1 for unmended drift, a breaking change or a crossed boundary, 2 for invalid input.
    pub fn exit_code(&self) -> u8 {
        if self.errors() > 0 {
            2
        } else {
            u8::from(!self.unmended().is_empty() || self.count(Class::Breaking) + self.count(Class::Boundary) > 0)
        }
    }

    fn errors(&self) -> usize {
        self.count(Class::Error)
    }

    fn count(&self, class: Class) -> usize {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.code.class() == class).count()
    }

    /// Those that are shown with their source.
    fn problems(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.code.class() != Class::Change)
    }

    /// The rest, by title.
    fn sections(&self) -> impl Iterator<Item = (&'static str, Vec<&Diagnostic>)> {
        let of = |codes: &[Code]| Vec::from_iter(self.diagnostics.iter().filter(|each| codes.contains(&each.code)));
        SECTIONS.into_iter().map(move |(title, codes)| (title, of(codes))).filter(|(_, changes)| !changes.is_empty())
    }

    fn unmended(&self) -> &[Drift] {
        if self.subject == Subject::Drift(Mode::Check) { &self.drift } else { &[] }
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
        match self.subject {
            _ if self.errors() > 0 => format!("stopped by {}", counted(self.errors(), "error", "errors")),
            Subject::Drift(mode) => self.drift_summary(mode),
            Subject::Changes => counted(self.count(Class::Breaking), "breaking change", "breaking changes"),
            Subject::Boundaries(contexts) => {
                format!(
                    "{} in {}",
                    counted(self.count(Class::Boundary), "crossed boundary", "crossed boundaries"),
                    counted(contexts, "context", "contexts")
                )
            }
        }
    }

    fn drift_summary(&self, mode: Mode) -> String {
        let words = match mode {
            Mode::Check => [State::Missing, State::Changed, State::Obsolete].map(|state| (state, state.name())),
            Mode::Write => [(State::Missing, "created"), (State::Changed, "updated"), (State::Obsolete, "deleted")],
        };
        let counts =
            words.iter().map(|(state, word)| (self.drift.iter().filter(|file| file.state == *state).count(), word));
        let counts: Vec<String> =
            counts.filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect();
        match mode {
            _ if counts.is_empty() => "generated/ is up to date".to_owned(),
            Mode::Check => format!("generated/ has drifted: {}", counts.join(", ")),
            Mode::Write => format!("generated/ is up to date: {}", counts.join(", ")),
        }
    }
}

fn counted(count: usize, one: &str, many: &str) -> String {
    match count {
        0 => format!("no {many}"),
        1 => format!("1 {one}"),
        _ => format!("{count} {many}"),
    }
}

/// What a reviewer needs beside a breaking change's message.
fn notes(diagnostic: &Diagnostic) -> Vec<String> {
    let Some(Finding { name, affects }) = diagnostic.finding.as_deref() else { return Vec::new() };
    let accept = (diagnostic.code.class() == Class::Breaking)
        .then(|| format!("to accept it, give `{name}` a reason in compat.json"));
    (!affects.is_empty()).then(|| format!("affects {}", affects.join(", "))).into_iter().chain(accept).collect()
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
