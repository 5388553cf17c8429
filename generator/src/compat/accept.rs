//! Breaks that `compat.json` accepts.

use std::collections::BTreeMap;

use crate::config::{Acceptances, Document};
use crate::diagnostics::{Code, Diagnostic, Diagnostics};

/// An entry that the baseline has too was for an earlier change, and must not excuse another.
pub(super) fn apply(
    found: Vec<Diagnostic>,
    file: &Document<Acceptances>,
    spent: Option<&Acceptances>,
    diagnostics: &mut Diagnostics,
) {
    let is_new =
        |(finding, reason): &(&String, &String)| spent.is_none_or(|spent| spent.accepted.get(*finding) != Some(reason));
    let fresh: BTreeMap<&String, &String> = file.accepted.iter().filter(is_new).collect();
    for (finding, reason) in &fresh {
        let span = file.span(&["accepted", finding]);
        let named = || found.iter().flat_map(|each| &each.finding).map(|finding| &finding.name);
        if reason.trim().is_empty() {
            diagnostics.push(
                Diagnostic::new(Code::InvalidValue, "this entry has no reason")
                    .at(span)
                    .help("say why the break is safe to make"),
            );
        } else if !named().any(|name| name == *finding) {
            diagnostics.push(
                Diagnostic::new(Code::UnusedAcceptance, format!("`{finding}` is no finding"))
                    .at(span)
                    .suggest(finding, named()),
            );
        }
    }
    diagnostics.extend(found.into_iter().map(|each| {
        match each.finding.as_ref().and_then(|finding| fresh.get(&finding.name)) {
            Some(reason) => {
                let code = Code::AcceptedBreak;
                Diagnostic {
                    code,
                    message: format!("{}. Accepted: {reason}", each.message),
                    help: code.remedy().to_owned(),
                    ..each
                }
            }
            None => each,
        }
    }));
}
