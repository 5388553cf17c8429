//! A JSON file's typed value, and where each part of it was written.

use std::ops::Deref;
use std::sync::Arc;

use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::shape::{Places, Shape};
use crate::diagnostics::{Code, Diagnostic, Diagnostics, MAX_NESTING, Source, Span, Stop};

const STRICT: ParseOptions = ParseOptions {
    allow_comments: false,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(crate) struct Document<T> {
    value: T,
    source: Arc<Source>,
    places: Places,
}

impl<T: DeserializeOwned + JsonSchema> Document<T> {
    pub(super) fn parse(source: Result<Arc<Source>, Diagnostic>, diagnostics: &mut Diagnostics) -> Result<Self, Stop> {
        let parsed = source.map_err(|unreadable| vec![unreadable]).and_then(|source| {
            let tree = syntax(&source).map_err(|problem| vec![problem])?;
            let places = Shape::check(&source, &tree, &super::schema::<T>())?;
            // serde_json is stricter in corners, such as a tab inside a string.
            let value = serde_json::from_str(&source.text).map_err(|error| {
                let at = source.offset(error.line().saturating_sub(1), error.column().saturating_sub(1));
                vec![Diagnostic::new(Code::JsonSyntax, error.to_string()).at(source.span(at..at + 1))]
            })?;
            Ok(Self { value, source, places })
        });
        parsed.map_err(|problems| {
            diagnostics.extend(problems);
            Stop
        })
    }
}

impl<T> Document<T> {
    /// The last step of `path` that the file spells out.
    pub(crate) fn span(&self, path: &[&str]) -> Span {
        let path: Vec<String> = path.iter().map(|step| (*step).to_owned()).collect();
        let place = (0..=path.len()).rev().find_map(|length| self.places.get(&path[..length]));
        self.source.span(place.cloned().unwrap_or(0..1))
    }
}

impl<T> Deref for Document<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

fn syntax(source: &Arc<Source>) -> Result<ast::Value<'_>, Diagnostic> {
    let too_deep = |at: usize| {
        Diagnostic::new(Code::TooDeep, format!("nested deeper than the limit of {MAX_NESTING}"))
            .at(source.span(at..at + 1))
    };
    let parsed = jsonc_parser::parse_to_ast(&source.text, &CollectOptions::default(), &STRICT).map_err(|error| {
        let range = error.range();
        match error.kind() {
            ParseErrorKind::NestingDepthExceeded => too_deep(range.start),
            kind => Diagnostic::new(Code::JsonSyntax, kind.to_string().to_lowercase())
                .at(source.span(range.start..range.end)),
        }
    })?;
    let tree = parsed.value.ok_or_else(|| Diagnostic::new(Code::JsonSyntax, "the file is empty").at(source.end()))?;
    first_too_deep(&tree, MAX_NESTING).map_or(Ok(tree), |at| Err(too_deep(at)))
}

fn first_too_deep(value: &ast::Value<'_>, room: usize) -> Option<usize> {
    match value {
        ast::Value::Object(ast::Object { range, .. }) | ast::Value::Array(ast::Array { range, .. }) if room == 0 => {
            Some(range.start)
        }
        ast::Value::Object(object) => {
            object.properties.iter().find_map(|property| first_too_deep(&property.value, room - 1))
        }
        ast::Value::Array(array) => array.elements.iter().find_map(|element| first_too_deep(element, room - 1)),
        _ => None,
    }
}
