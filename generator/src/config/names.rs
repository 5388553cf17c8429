//! The names in the catalogue. They become crates, queues, users, databases and variables.

use super::{Catalogue, Document};
use crate::diagnostics::{Code, Diagnostic, Diagnostics};

/// Stands for the files that no owner lists.
pub(crate) const SHARED: &str = "shared";

pub(crate) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'_')
}

pub(super) fn check(catalogue: &Document<Catalogue>, diagnostics: &mut Diagnostics) {
    let system = &catalogue.system;
    let invalid_system = |message| Diagnostic::new(Code::InvalidName, message).at(catalogue.span(&["system", system]));
    if system.is_empty() || !system.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit()) {
        diagnostics.push(
            invalid_system(format!("`{system}` is not a system's name")).help("use lower-case letters and digits"),
        );
    } else if system == "pg" {
        diagnostics.push(
            invalid_system("PostgreSQL reserves roles that begin with `pg_`".to_owned()).help("choose another name"),
        );
    }

    for (name, context) in
        catalogue.contexts.iter().filter(|(_, context)| std::path::Path::new(&context.path).has_root())
    {
        let absolute = Diagnostic::new(Code::InvalidValue, "a context's `path` is absolute")
            .help("write it relative to catalogue.json");
        diagnostics.push(absolute.at(catalogue.span(&["contexts", name, "path", &context.path])));
    }

    let owners = catalogue.owners.keys().map(|owner| vec!["owners", owner]);
    let contexts = catalogue.contexts.keys().map(|context| vec!["contexts", context]);
    let consumers = (catalogue.owners.iter()).flat_map(|(name, owner)| {
        owner.consumers.iter().map(move |consumer| vec!["owners", name, "consumers", consumer])
    });
    for path in owners.chain(contexts).chain(consumers) {
        let name = path.last().copied().unwrap_or_default();
        let invalid = |message| Diagnostic::new(Code::InvalidName, message).at(catalogue.span(&path));
        diagnostics.extend(match name {
            SHARED => Some(
                invalid("`shared` is reserved for files that no owner lists".to_owned()).help("choose another name"),
            ),
            "amq" => {
                Some(invalid("RabbitMQ reserves names that begin with `amq.`".to_owned()).help("choose another name"))
            }
            _ if !is_name(name) => Some(invalid(format!("`{name}` is not a context's name"))),
            _ => None,
        });
    }
}
