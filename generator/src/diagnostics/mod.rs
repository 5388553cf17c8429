//! What the generator says about its input.

mod codes;
mod source;

use std::fmt;

pub use codes::{Class, Code};
pub use source::Position;
pub(crate) use source::{MAX_BYTES, MAX_NESTING, Source, Span, normalised, read_bounded};

/// Past this, more would only bury the first.
const MAX_REPORTED: usize = 500;

/// How much a diagnostic matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Its command fails.
    Error,
    /// Probably a mistake.
    Warning,
    /// For information.
    Note,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

/// One problem, its place and its remedy.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// Its stable code.
    pub code: Code,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: String,
    /// Set for a breaking change.
    pub finding: Option<Box<Finding>>,
    pub(crate) span: Option<Span>,
}

/// What a reviewer needs to know of a breaking change.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The name by which `compat.json` can accept it.
    pub name: String,
    /// The consumers that it affects.
    pub affects: Vec<String>,
}

impl Diagnostic {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), help: code.remedy().to_owned(), finding: None, span: None }
    }

    pub(crate) fn at(self, span: Span) -> Self {
        Self { span: Some(span), ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// Adds "did you mean" if one of `candidates` is close to `name`.
    pub(crate) fn suggest<S: AsRef<str>>(self, name: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        let help = or_hint(closest(name, candidates), &self.help);
        self.help(help)
    }

    /// Where it points.
    pub fn position(&self) -> Option<Position<'_>> {
        self.span.as_ref().map(Span::position)
    }
}

/// A phase found an error, and has reported it.
#[derive(Debug)]
pub(crate) struct Stop;

#[derive(Default)]
pub(crate) struct Diagnostics {
    found: Vec<Diagnostic>,
    errors: usize,
}

impl Diagnostics {
    pub(crate) fn push(&mut self, diagnostic: Diagnostic) {
        self.errors += usize::from(diagnostic.code.class() == Class::Error);
        self.found.push(diagnostic);
    }

    pub(crate) fn errors(&self) -> usize {
        self.errors
    }

    /// Ends a phase.
    pub(crate) fn checkpoint(&self) -> Result<(), Stop> {
        if self.errors == 0 { Ok(()) } else { Err(Stop) }
    }

    pub(crate) fn finish(mut self) -> Vec<Diagnostic> {
        // What a reviewer must see comes before what may be left out.
        let rank = |each: &Diagnostic| {
            (each.code.severity(), each.code.class() != Class::Error, each.code == Code::SafeChange)
        };
        let order = |a: &Diagnostic, b: &Diagnostic| {
            (rank(a), a.span.as_ref().map(Span::order), &a.message).cmp(&(
                rank(b),
                b.span.as_ref().map(Span::order),
                &b.message,
            ))
        };
        self.found.sort_by(order);
        self.found.dedup_by(|a, b| order(a, b).is_eq());
        let left_out = self.found.len().saturating_sub(MAX_REPORTED);
        if left_out > 0 {
            self.found.truncate(MAX_REPORTED);
            self.found.push(Diagnostic::new(Code::MoreProblems, format!("{left_out} more problems are not shown")));
        }
        self.found
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        diagnostics.into_iter().for_each(|diagnostic| self.push(diagnostic));
    }
}

/// The candidate that is at most a third of `name`'s letters away from it.
pub(crate) fn closest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let allowed = (name.len() / 3).max(1);
    let name = name.to_lowercase();
    // The bounds keep a file of nothing but mistakes from taking quadratic time.
    (candidates.into_iter().take(5_000))
        .filter(|candidate| name.len() < 200 && candidate.as_ref().len().abs_diff(name.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.as_ref().to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

pub(crate) fn or_hint(hint: Option<impl AsRef<str>>, otherwise: &str) -> String {
    hint.map_or_else(|| otherwise.to_owned(), |hint| format!("did you mean `{}`?", hint.as_ref()))
}
