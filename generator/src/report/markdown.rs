//! For a pull request's comment. Whatever comes from the project's files is fenced or escaped.

use std::io::{self, Write};

use annotate_snippets::Renderer;

use super::{Report, diff, notes, printable, text};
use crate::markdown::{fence, inline};
use crate::{Class, Diagnostic};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;

pub(super) fn write(report: &Report, mend: &str, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "### Symbolon: {}", report.summary())?;
    let files: String =
        report.unmended().iter().map(|file| format!("{:<9}{}\n", file.state.name(), printable(&file.path))).collect();
    let (breaking, problems): (Vec<_>, Vec<_>) =
        report.problems().partition(|each| each.code.class() == Class::Breaking);
    let problems = problems.into_iter().map(|each| block("text", &text::diagnostic(each, &Renderer::plain())));
    let sections =
        (!breaking.is_empty()).then_some(("Breaking changes", breaking)).into_iter().chain(report.sections());
    let changes = sections
        .flat_map(|(title, changes)| [format!("\n#### {title}\n\n")].into_iter().chain(changes.into_iter().map(item)));
    let drift = (!files.is_empty()).then(|| block("text", &files)).into_iter();
    let drift = drift.chain(report.unmended().iter().map(|file| block("diff", &diff(file))));
    let mut room = MAX_BYTES;
    let mut left_out = 0;
    for block in problems.chain(changes).chain(drift) {
        match room.checked_sub(block.len()) {
            Some(rest) => {
                room = rest;
                out.write_all(block.as_bytes())?;
            }
            None => left_out += 1,
        }
    }
    if left_out > 0 {
        writeln!(out, "\nLeft out for length: {left_out} more. The text format shows everything.")?;
    }
    if !report.unmended().is_empty() {
        write!(out, "\nTo mend this, run:\n{}", block("sh", mend))?;
    }
    Ok(())
}

fn item(change: &Diagnostic) -> String {
    let mut item = format!("- {}\n", inline(&change.message));
    if change.code.class() == Class::Breaking {
        let place = change.position().map(|at| format!("at `{}:{}`", at.file, at.line));
        let details = place.into_iter().chain([change.help.clone()]).chain(notes(change));
        item.extend(details.map(|detail| format!("  - {}\n", inline(&detail))));
    }
    item
}

fn block(language: &str, text: &str) -> String {
    let fence = fence(text);
    format!("\n{fence}{language}\n{}\n{fence}\n", text.trim_end_matches('\n'))
}
