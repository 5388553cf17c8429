//! Any Protobuf name to a Rust identifier.
//!
//! Each result is one that prost-build would leave unchanged, so that wire types and models agree.

use std::collections::{HashMap, HashSet};

use heck::{ToSnakeCase, ToUpperCamelCase};

/// A field's, module's or function's name, not yet escaped.
pub(crate) fn snake(name: &str) -> String {
    let plain = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase());
    if name.split('_').all(plain) {
        return name.to_owned();
    }
    settle(name, str::to_snake_case, "n")
}

/// A type's or variant's name, not yet escaped.
pub(crate) fn camel(name: &str) -> String {
    settle(name, str::to_upper_camel_case, "N")
}

/// Converts until nothing changes: `a_b` becomes `AB`, and that `Ab`.
fn settle(name: &str, convert: fn(&str) -> String, initial: &str) -> String {
    let mut settled = convert(name);
    if !settled.starts_with(|c: char| c.is_ascii_alphabetic()) {
        settled.insert_str(0, initial);
    }
    while settled != name {
        let next = convert(&settled);
        if next == settled {
            break;
        }
        settled = next;
    }
    settled
}

pub(super) fn escape(mut name: String) -> String {
    match name.as_str() {
        "crate" | "extern" | "self" | "Self" | "super" => name.push('_'),
        "abstract" | "as" | "async" | "await" | "become" | "box" | "break" | "const" | "continue" | "do" | "dyn"
        | "else" | "enum" | "false" | "final" | "fn" | "for" | "gen" | "if" | "impl" | "in" | "let" | "loop"
        | "macro" | "match" | "mod" | "move" | "mut" | "override" | "priv" | "pub" | "ref" | "return" | "static"
        | "struct" | "trait" | "true" | "try" | "type" | "typeof" | "unsafe" | "unsized" | "use" | "virtual"
        | "where" | "while" | "yield" => name.insert_str(0, "r#"),
        _ => {}
    }
    name
}

pub(super) fn unescape(ident: &str) -> &str {
    ident.trim_start_matches("r#").trim_end_matches('_')
}

/// The names in one scope. A name that is taken gets a number: `Plan2`, `plan_2`.
#[derive(Default)]
pub(crate) struct Scope {
    taken: HashSet<String>,
    last_suffix: HashMap<String, usize>,
}

impl Scope {
    pub(super) fn with(reserved: &[&str]) -> Self {
        Self { taken: reserved.iter().map(|name| (*name).to_owned()).collect(), last_suffix: HashMap::new() }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.taken.contains(name)
    }

    /// Takes a result of [`snake`] or [`camel`], and returns it escaped.
    pub(super) fn claim(&mut self, name: String) -> String {
        escape(self.unique(name))
    }

    pub(crate) fn unique(&mut self, name: String) -> String {
        if self.taken.insert(name.clone()) {
            return name;
        }
        let joint = if name.starts_with(|c: char| c.is_ascii_lowercase()) { "_" } else { "" };
        let suffix = self.last_suffix.entry(name.clone()).or_insert(1);
        loop {
            *suffix += 1;
            let numbered = format!("{name}{joint}{suffix}");
            if self.taken.insert(numbered.clone()) {
                return numbered;
            }
        }
    }
}
