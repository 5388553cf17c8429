//! For a pull request's comment. Whatever comes from the project's files stands inside a fence.

use std::io::{self, Write};

use annotate_snippets::Renderer;

use super::{Report, diff, fence, printable, text};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;

pub(super) fn write(report: &Report, mend: &str, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "### Symbolon: {}", report.summary())?;
    let files: String =
        report.unmended().iter().map(|file| format!("{:<9}{}\n", file.state.name(), printable(&file.path))).collect();
    let problems = report.diagnostics.iter().map(|each| ("text", text::diagnostic(each, &Renderer::plain())));
    let diffs = report.unmended().iter().map(|file| ("diff", diff(file)));

    let (mut room, mut left_out) = (MAX_BYTES, 0);
    for (language, text) in problems.chain((!files.is_empty()).then_some(("text", files))).chain(diffs) {
        let block = block(language, &text);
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

fn block(language: &str, text: &str) -> String {
    let fence = fence(text);
    format!("\n{fence}{language}\n{}\n{fence}\n", text.trim_end_matches('\n'))
}
