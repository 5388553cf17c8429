//! For programs: one object.

use std::io::{self, Write};

use serde_json::json;

use super::Report;

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let drift: Vec<_> =
        report.drift.iter().map(|file| json!({"path": file.path, "state": file.state.name()})).collect();
    let diagnostics = report.diagnostics.iter().map(|diagnostic| {
        let at = diagnostic.position();
        let mut object = json!({
            "severity": diagnostic.code.severity().to_string(),
            "code": diagnostic.code.id(),
            "message": diagnostic.message,
            "help": diagnostic.help,
            "file": at.as_ref().map(|at| at.file),
            "line": at.as_ref().map(|at| at.line),
            "column": at.as_ref().map(|at| at.column),
        });
        if let Some(finding) = &diagnostic.finding {
            object["finding"] = json!(finding.name);
            object["affects"] = json!(finding.affects);
        }
        object
    });
    serde_json::to_writer_pretty(&mut *out, &json!({"drift": drift, "diagnostics": diagnostics.collect::<Vec<_>>()}))?;
    writeln!(out)
}
