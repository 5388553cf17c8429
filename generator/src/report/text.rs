//! For a terminal. Colour follows the terminal, `NO_COLOR` and `CLICOLOR_FORCE`.

use std::io::{self, Write};

use annotate_snippets::renderer::{AnsiColor, Style};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{Report, Subject, diff, notes, printable};
use crate::{Diagnostic, Mode, Severity, State};

/// A minified file's one line would be measured again for each diagnostic.
const MAX_QUOTED_BYTES: usize = 10_000;

pub(super) fn print(report: &Report, mend: &str) -> io::Result<()> {
    let mut problems = String::new();
    for each in report.problems() {
        problems.extend([&diagnostic(each, &Renderer::styled()), "\n\n"]);
    }
    let bold = Style::new().bold();
    let summary = format!("{bold}{}{bold:#}\n", report.summary());
    if report.errors() > 0 {
        return anstream::stderr().write_all((problems + &summary).as_bytes());
    }
    // A finding is the result that was asked for. Beside drift, a warning is not.
    match report.subject {
        Subject::Drift(_) => anstream::stderr().write_all(problems.as_bytes())?,
        _ => anstream::stdout().write_all(problems.as_bytes())?,
    }

    let mut out = anstream::stdout().lock();
    for (title, changes) in report.sections() {
        writeln!(out, "{bold}{title}{bold:#}")?;
        changes.iter().try_for_each(|change| writeln!(out, "  {}", printable(&change.message).replace('\n', " ")))?;
        writeln!(out)?;
    }
    out.write_all(summary.as_bytes())?;
    // What was deleted is named even when it has been mended.
    for file in report
        .drift
        .iter()
        .filter(|file| report.subject == Subject::Drift(Mode::Check) || file.state == State::Obsolete)
    {
        writeln!(out, "  {:<9}{}", file.state.name(), printable(&file.path))?;
    }
    for file in report.unmended() {
        let mut coloured = String::from("\n");
        for (index, line) in diff(file).lines().enumerate() {
            let style = match line.as_bytes().first() {
                _ if index < 2 => bold,
                Some(b'+') => AnsiColor::Green.on_default(),
                Some(b'-') => AnsiColor::Red.on_default(),
                Some(b'@') => AnsiColor::Cyan.on_default(),
                _ => Style::new(),
            };
            coloured += &format!("{style}{line}{style:#}\n");
        }
        out.write_all(coloured.as_bytes())?;
    }
    if !report.unmended().is_empty() {
        writeln!(out, "\nRun {bold}{mend}{bold:#} to mend this.")?;
    }
    Ok(())
}

pub(super) fn diagnostic(diagnostic: &Diagnostic, renderer: &Renderer) -> String {
    let level = match diagnostic.code.severity() {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let group = Group::with_title(level.primary_title(&diagnostic.message).id(diagnostic.code.id()));
    let group = match diagnostic.position() {
        Some(at) if (1..MAX_QUOTED_BYTES).contains(&at.text.len()) => group.element(
            Snippet::source(at.text)
                .path(at.file)
                .line_start(at.line)
                .annotation(AnnotationKind::Primary.span(at.underline)),
        ),
        Some(at) => group.element(Origin::path(at.file).line(at.line).char_column(at.column)),
        None => group,
    };
    let group = group.element(Level::HELP.message(printable(&diagnostic.help)));
    renderer.render(&[group.elements(notes(diagnostic).iter().map(|note| Level::NOTE.message(printable(note))))])
}
