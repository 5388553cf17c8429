//! One file's text to its unlinked descriptor.

use std::ops::Range;
use std::sync::Arc;

use prost_types::FileDescriptorProto;

use super::nesting::first_too_deep;
use crate::diagnostics::{Code, Diagnostic, MAX_NESTING, Source};

const MAX_PASSES: usize = 20;

pub(super) fn parse(import: &str, source: &Arc<Source>) -> Result<FileDescriptorProto, Vec<Diagnostic>> {
    if let Some(at) = first_too_deep(&source.text) {
        let message = format!("nested deeper than the limit of {MAX_NESTING}");
        return Err(vec![Diagnostic::new(Code::TooDeep, message).at(source.span(at..at + 1))]);
    }
    protox::file::File::from_source(import, &source.text).map(Into::into).map_err(|error| {
        let problems = all_errors(import, source, error);
        // Everything else in an editions file would be an error too.
        match problems.iter().find(|problem| problem.code == Code::Editions) {
            Some(editions) => vec![editions.clone()],
            None => problems,
        }
    })
}

/// After an error protox skips the rest of a message's plain fields. So each line that is one broken
/// statement is blanked, and the file parsed again.
fn all_errors(import: &str, source: &Arc<Source>, mut error: protox::Error) -> Vec<Diagnostic> {
    let mut text = source.text.clone();
    let mut problems = Vec::new();
    for _ in 0..MAX_PASSES {
        problems.extend(each_error(&error).map(|error| syntax_error(error, source)));
        let mut blanked = false;
        for at in each_error(&error).filter_map(marked) {
            if let Some(line) = lone_statement(&text, at.start) {
                text.replace_range(line.clone(), &" ".repeat(line.len()));
                blanked = true;
            }
        }
        match blanked.then(|| protox::file::File::from_source(import, &text)) {
            Some(Err(next)) => error = next,
            _ => break,
        }
    }
    problems
}

/// The line around `at`, unless the mistake may have begun on another or the line opens a block.
fn lone_statement(text: &str, at: usize) -> Option<Range<usize>> {
    let (before, after) = text.split_at_checked(at)?;
    let line = before.rfind('\n').map_or(0, |end| end + 1)..at + after.find('\n').unwrap_or(after.len());
    let statement = text[line.clone()].trim();
    let is_lone =
        statement.ends_with(';') && !statement.contains(['{', '}', '[', ']', '*']) && !statement.starts_with("syntax");
    (is_lone && !before[line.start..].trim().is_empty()).then_some(line)
}

/// protox and prost-reflect show their first error, and hide the rest behind it.
pub(super) fn each_error(first: &dyn miette::Diagnostic) -> impl Iterator<Item = &dyn miette::Diagnostic> {
    [first].into_iter().chain(first.related().into_iter().flatten())
}

/// Where an error has two labels, the later one is the mistake.
pub(super) fn marked(error: &dyn miette::Diagnostic) -> Option<Range<usize>> {
    let label = error.labels()?.max_by_key(miette::LabeledSpan::offset)?;
    Some(label.offset()..label.offset() + label.len())
}

fn syntax_error(error: &dyn miette::Diagnostic, source: &Arc<Source>) -> Diagnostic {
    let span = marked(error).map_or_else(|| source.end(), |range| source.span(range));
    let message = error.to_string();
    let diagnostic = if span.text() == "edition" && message.contains("found 'edition'") {
        Diagnostic::new(Code::Editions, "Protobuf editions are not supported")
    } else if message.contains("recursion limit") {
        Diagnostic::new(Code::TooDeep, "message declarations are nested deeper than the limit of 31")
    } else if message.starts_with("groups are not allowed") {
        Diagnostic::new(Code::Group, "groups are not supported")
    } else {
        let help = error.help().map_or_else(|| Code::ProtoSyntax.remedy().to_owned(), |help| help.to_string());
        Diagnostic::new(Code::ProtoSyntax, message).help(help)
    };
    diagnostic.at(span)
}
