//! Bindings for contexts in other languages: one module for each owner, and a copy of the support code.
//!
//! A module holds only plain types and a table of how they travel. All logic is in `generator/support`.

mod go;
mod layout;
mod python;

use std::collections::BTreeSet;

use prost_types::field_descriptor_proto::Type as Scalar;
use rayon::prelude::*;

use super::{MARK, Output, Rendered};
use crate::config::Language;
use crate::model::{Context, Count, Grant, Model, WellKnown};

pub(super) fn all(model: &Model) -> Rendered<Vec<Output>> {
    let of_context = |context: &Context| match context.language {
        Language::Rust => Ok(Vec::new()),
        Language::Python => python::package(model, context),
        Language::Go => go::module(model, context),
    };
    Ok(model.contexts.par_iter().map(of_context).collect::<Rendered<Vec<_>>>()?.into_iter().flatten().collect())
}

macro_rules! support {
    ($language:literal: $($name:literal)+) => {
        [$(($name, include_str!(concat!("../../../support/", $language, "/", $name)))),+]
    };
}
use support;

fn file(path: String, comment: &str, text: &str) -> Output {
    let text = text.trim();
    Output {
        path,
        text: format!("{comment} {MARK}\n{}", if text.is_empty() { String::new() } else { format!("\n{text}\n") }),
    }
}

/// What a context's manifest lists.
struct Grants<'a> {
    sends: BTreeSet<&'a str>,
    vouches_to: BTreeSet<&'a str>,
    subscriptions: BTreeSet<&'a str>,
}

impl<'a> Grants<'a> {
    fn of(model: &'a Model, context: &'a Context) -> Self {
        let keys =
            |grants: &'a [Grant]| grants.iter().flat_map(|grant| model.kinds(grant)).map(|kind| &*kind.key).collect();
        let vouched = context.calls.iter().filter(|grant| grant.allow_actor);
        Self {
            sends: keys(&context.calls),
            vouches_to: vouched.map(|grant| &*model.units[grant.owner].name).collect(),
            subscriptions: keys(&context.subscriptions),
        }
    }
}

// The words of both languages' tables.

pub(super) fn scalar_word(scalar: Scalar) -> String {
    scalar.as_str_name().trim_start_matches("TYPE_").to_lowercase()
}

fn well_known_word(known: WellKnown) -> String {
    match known {
        WellKnown::Wrapper(scalar) => scalar_word(scalar) + "_value",
        _ => format!("{known:?}"),
    }
}

fn count_word(count: Count) -> &'static str {
    match count {
        Count::One => "one",
        Count::Optional => "optional",
        Count::Required => "required",
        Count::List { packed: true } => "packed",
        Count::List { packed: false } | Count::Map { .. } => "list",
    }
}

/// A comment's lines, without what could end a line or reorder its text.
fn comment_lines(comment: &str) -> impl Iterator<Item = String> {
    let is_unsafe = |c| super::rust::is_invisible(c) || matches!(c, '\u{feff}' | '\u{2028}' | '\u{2029}');
    let line = move |line: &str| line.strip_prefix(' ').unwrap_or(line).replace(is_unsafe, " ").trim_end().to_owned();
    comment.trim().split('\n').map(line)
}
