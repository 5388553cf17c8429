//! A route's method and path.

use std::collections::{HashMap, HashSet};

use symbolon_wire::http::{CONNECTION_TOKEN_PATH, OPENAPI_PATH, SUBSCRIPTION_TOKEN_PATH};

use crate::config::is_name;

/// A router has a limit of its own, not far above this.
const MAX_PARAMETERS: usize = 16;

pub(crate) fn variable(segment: &str) -> Option<&str> {
    segment.strip_prefix('{')?.strip_suffix('}')
}

/// Without its parameters' names.
pub(crate) fn shape(path: &str) -> String {
    Vec::from_iter(path.split('/').map(|segment| variable(segment).map_or(segment, |_| "{}"))).join("/")
}

/// The method, the path and the names of its parameters.
pub(super) fn parse(key: &str) -> Result<(&str, &str, Vec<&str>), String> {
    let parts = key
        .split_once(' ')
        .filter(|(method, path)| ["GET", "POST", "PUT", "PATCH", "DELETE"].contains(method) && path.starts_with('/'));
    let (method, path) = parts.ok_or_else(|| format!("`{key}` is not a method and a path"))?;
    let mut variables = Vec::new();
    for segment in path.split('/').skip(1).filter(|_| path != "/") {
        let is_word = !segment.trim_matches('.').is_empty()
            && segment.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._~".contains(&b));
        match variable(segment) {
            Some(name) if variables.contains(&name) => {
                return Err(format!("the parameter `{name}` is in the path twice"));
            }
            Some(_) if variables.len() == MAX_PARAMETERS => {
                return Err(format!("a path has at most {MAX_PARAMETERS} parameters"));
            }
            Some(name) if is_name(name) => variables.push(name),
            None if is_word => {}
            _ => {
                return Err(format!(
                    "`/{segment}` is neither a word of letters, digits and `-._~` nor a `{{parameter}}`"
                ));
            }
        }
    }
    Ok((method, path, variables))
}

/// By a path without its parameters' names: its spelling, and its methods.
pub(super) struct Taken(HashMap<String, (String, HashSet<String>)>);

impl Taken {
    pub(super) fn new() -> Self {
        Self(HashMap::new())
    }

    pub(super) fn claim(&mut self, method: &str, path: &str) -> Result<(), String> {
        if [OPENAPI_PATH, CONNECTION_TOKEN_PATH, SUBSCRIPTION_TOKEN_PATH].contains(&path) {
            return Err(format!("the gateway serves `{path}` itself"));
        }
        let (spelling, methods) = self.0.entry(shape(path)).or_insert_with(|| (path.to_owned(), HashSet::new()));
        match methods.insert(method.to_owned()) {
            false => Err(format!("`{method} {spelling}` is a route already")),
            true if spelling != path => Err(format!("another route spells this path `{spelling}`")),
            true => Ok(()),
        }
    }
}
