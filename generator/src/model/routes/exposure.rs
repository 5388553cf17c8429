//! Which of a response's fields reach browsers. A message is never exposed whole, so that no field
//! which is added to it later goes along.

use super::Reader;
use crate::diagnostics::{Code, Diagnostic, MAX_NESTING};
use crate::model::{Kind, Value};

pub(crate) struct Exposed {
    pub(crate) number: u32,
    /// For a message, its own.
    pub(crate) within: Vec<Exposed>,
}

impl Reader<'_> {
    pub(super) fn exposed(&self, kind: &Kind) -> Result<Vec<Exposed>, Diagnostic> {
        if matches!(kind.response, Some(Value::WellKnown(known)) if known != crate::model::WellKnown::Empty) {
            return Err(
                self.invalid(&["kind"], "a route's response must be a message of the contracts, or Empty".to_owned())
            );
        }
        let mut all = Vec::new();
        for path in &self.written.expose {
            let span = self.span(&["expose", path]);
            let mut value = kind.response;
            let mut level = &mut all;
            for name in path.splitn(MAX_NESTING, '.') {
                let field = self.field(self.model.fields_of(value), name, span.clone())?;
                let place = level.iter().position(|each: &Exposed| each.number == field.number).unwrap_or(level.len());
                level.extend((place == level.len()).then(|| Exposed { number: field.number, within: Vec::new() }));
                value = Some(field.value);
                level = &mut level[place].within;
            }
            if value == Some(Value::WellKnown(crate::model::WellKnown::Any)) {
                let whole = format!("`{path}` is an `Any`, which would expose a whole message");
                return Err(Diagnostic::new(Code::UnknownField, whole)
                    .at(span)
                    .help("give the response a field of the message's own type"));
            }
            let inner = Vec::from_iter(self.model.fields_of(value).map(|field| format!("\"{path}.{}\"", field.name)));
            if !inner.is_empty() {
                let whole = Diagnostic::new(
                    Code::UnknownField,
                    format!("`{path}` is a message, whose fields are exposed one by one"),
                );
                return Err(whole.at(span).help(format!("choose from {}", inner.join(", "))));
            }
        }
        Ok(all)
    }
}
