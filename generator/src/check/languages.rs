//! What a context in Python or Go cannot be.

use crate::config::{Config, Language};
use crate::diagnostics::{Code, Diagnostic, Diagnostics};

pub(super) fn check(Config { catalogue, broker }: &Config, diagnostics: &mut Diagnostics) {
    let has_routes = catalogue.owners.values().any(|owner| !owner.routes.is_empty());
    for (name, context) in catalogue.contexts.iter().filter(|(_, context)| context.language != Language::Rust) {
        let needs = [
            (catalogue.owners.contains_key(name), "owns contracts"),
            (context.is_persisted(), "has a database for receipts and an outbox"),
            (broker.owners.values().any(|grants| grants.readers.contains_key(name)), "reads a view"),
            (has_routes && broker.gateway.as_ref() == Some(name), "is the gateway of generated routes"),
        ];
        diagnostics.extend(needs.iter().filter(|(applies, _)| *applies).map(|(_, what)| {
            Diagnostic::new(Code::NeedsRust, format!("`{name}` {what}, so it must be written in Rust"))
                .at(catalogue.span(&["contexts", name, "language"]))
        }));
    }
}
