//! What the program prints.

use std::io::{IsTerminal, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;

/// Prints a line of a command's result. A reader that has gone is no error.
pub(crate) fn say(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// Prints a line that is about the run, and no part of its result.
pub(crate) fn note(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Asks on standard input.
pub(crate) fn confirm_deletion() -> anyhow::Result<bool> {
    note(if std::io::stdin().is_terminal() {
        "Delete these for good? [y/N]"
    } else {
        "Delete these for good? Answer y, or pass --yes."
    });
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// It shows only on a terminal, and goes when it is dropped.
pub(crate) fn progress(what: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {eta}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length).with_style(style).with_message(what.to_owned()).with_finish(ProgressFinish::AndClear)
}

/// One JSON array, or a table of `columns`, or the sentence `empty`.
pub(crate) fn rows(rows: Vec<Value>, columns: &[&str], as_json: bool, empty: &str) {
    match as_json {
        true => say(format_args!("{:#}", Value::from(rows))),
        false if rows.is_empty() => say(empty),
        false => print_table(columns, &rows),
    }
}

fn print_table(columns: &[&str], rows: &[Value]) {
    let cell = |value: &Value| match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.replace(char::is_control, " "),
        other => other.to_string(),
    };
    let head = columns.iter().map(|column| column.to_uppercase()).collect();
    let lines: Vec<Vec<String>> = [head]
        .into_iter()
        .chain(rows.iter().map(|row| columns.iter().map(|column| cell(&row[column])).collect()))
        .collect();
    let widths: Vec<usize> = (0..columns.len())
        .map(|column| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0).min(120))
        .collect();
    for line in &lines {
        say(line.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>().trim_end());
    }
}
