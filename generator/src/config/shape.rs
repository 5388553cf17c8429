//! Checks a JSON file against its schema. serde would stop at the first problem, and give no span.

use std::collections::HashMap;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde_json::Value as Schema;

use crate::diagnostics::{Code, Diagnostic, Source};

/// By path: a key's place, and below it the place of each string that is its value or in its list.
pub(super) type Places = HashMap<Vec<String>, Range<usize>>;

pub(super) struct Shape<'a> {
    source: &'a Arc<Source>,
    path: Vec<String>,
    places: Places,
    problems: Vec<Diagnostic>,
}

impl<'a> Shape<'a> {
    pub(super) fn check(
        source: &'a Arc<Source>,
        tree: &ast::Value<'_>,
        schema: &Schema,
    ) -> Result<Places, Vec<Diagnostic>> {
        let mut shape = Self { source, path: Vec::new(), places: Places::new(), problems: Vec::new() };
        shape.value(tree, schema);
        if shape.problems.is_empty() { Ok(shape.places) } else { Err(shape.problems) }
    }

    fn problem(&self, code: Code, at: &impl Ranged, message: String) -> Diagnostic {
        Diagnostic::new(code, message).at(self.source.span(at.start()..at.end()))
    }

    fn invalid(&self, at: &impl Ranged, expected: &str) -> Diagnostic {
        let name = self.path.last().map_or("the file".to_owned(), |key| format!("`{key}`"));
        let help = format!("write {expected}");
        self.problem(Code::InvalidValue, at, format!("{name} has a value that is not {expected}")).help(help)
    }

    fn remember(&mut self, step: &str, at: &impl Ranged) {
        self.places.insert([&self.path[..], &[step.to_owned()]].concat(), at.start()..at.end());
    }

    fn value(&mut self, value: &ast::Value<'_>, schema: &Schema) {
        // An optional key's type is `[type, "null"]`; leaving it out is the one way to say nothing.
        let expected = schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or_default();
        match (expected, value) {
            ("object", ast::Value::Object(object)) => self.object(object, schema),
            ("array", ast::Value::Array(array)) => self.array(array, schema),
            ("string", ast::Value::StringLit(text)) => self.string(text, schema),
            ("integer", ast::Value::NumberLit(number)) => {
                let min = schema["minimum"].as_u64().unwrap_or(0);
                let max = schema["maximum"].as_u64().unwrap_or(u64::MAX);
                if !number.value.parse().is_ok_and(|number| (min..=max).contains(&number)) {
                    self.problems.push(self.invalid(number, &format!("a whole number from {min} to {max}")));
                }
            }
            ("boolean", ast::Value::BooleanLit(_)) => {}
            ("object", _) => self.problems.push(self.invalid(value, "an object")),
            ("array", _) => self.problems.push(self.invalid(value, "a list")),
            ("integer", _) => self.problems.push(self.invalid(value, "a whole number")),
            ("boolean", _) => self.problems.push(self.invalid(value, "`true` or `false`")),
            _ => self.problems.push(self.invalid(value, "a string")),
        }
    }

    fn object(&mut self, object: &ast::Object<'_>, schema: &Schema) {
        let known: Vec<&str> =
            schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect();
        let mut seen = HashSet::new();
        for ast::ObjectProp { name, value, .. } in &object.properties {
            let key = name.as_str();
            let inner = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            if !seen.insert(key) {
                self.problems.push(self.problem(Code::Duplicate, name, format!("the key `{key}` is written twice")));
            } else if inner.is_object() {
                self.remember(key, name);
                self.path.push(key.to_owned());
                self.value(value, inner);
                self.path.pop();
            } else {
                let unknown = self.problem(Code::UnknownKey, name, format!("unknown key `{key}`"));
                self.problems
                    .push(unknown.help(format!("the keys here are `{}`", known.join("`, `"))).suggest(key, &known));
            }
        }
        for key in strings(&schema["required"]).filter(|key| !seen.contains(key)) {
            let missing = self.problem(Code::MissingKey, object, format!("the key `{key}` is missing"));
            let purpose = schema["properties"][key]["description"].as_str().unwrap_or_default();
            self.problems.push(missing.help(format!("add `{key}`. {purpose}")));
        }
    }

    fn array(&mut self, array: &ast::Array<'_>, schema: &Schema) {
        let length = array.elements.len() as u64;
        if schema["minItems"].as_u64().is_some_and(|min| length < min) {
            self.problems.push(self.invalid(array, "a list with something in it"));
        }
        if let Some(max) = schema["maxItems"].as_u64().filter(|max| length > *max) {
            self.problems.push(self.invalid(array, &format!("a list of at most {max}")));
        }
        let mut seen = HashSet::new();
        for element in &array.elements {
            match element.as_string_lit() {
                Some(text) if schema["uniqueItems"] == true && !seen.insert(&text.value) => {
                    self.problems.push(self.problem(
                        Code::Duplicate,
                        text,
                        format!("`{}` is listed twice", text.value),
                    ));
                }
                _ => self.value(element, &schema["items"]),
            }
        }
    }

    fn string(&mut self, text: &ast::StringLit<'_>, schema: &Schema) {
        self.remember(&text.value, text);
        let allowed: Vec<&str> = strings(&schema["enum"]).collect();
        if !allowed.is_empty() && !allowed.contains(&&*text.value) {
            let invalid = self.invalid(text, &format!("`{}`", allowed.join("` or `")));
            self.problems.push(invalid.suggest(&text.value, allowed));
        }
    }
}

fn strings(list: &Schema) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Schema::as_str)
}
