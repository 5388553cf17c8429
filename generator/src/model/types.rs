//! The model's types, from their descriptors.

use std::collections::HashMap;

use heck::ToUpperCamelCase;
use prost_reflect::{EnumDescriptor, EnumValueDescriptor};
use rayon::prelude::*;

use super::fields::FieldReader;
use super::index::{Descriptor, Index};
use super::{EnumValue, Shape, Type, UnitId};
use crate::diagnostics::{Code, Diagnostic, Diagnostics};
use crate::load::{Contracts, step};

pub(super) fn build(contracts: &Contracts, index: &Index<'_>, diagnostics: &mut Diagnostics) -> Vec<Type> {
    let fields = FieldReader::new(contracts, index);
    let build = |(descriptor, unit): &(Descriptor, UnitId)| {
        let (file, path) = descriptor.place();
        let mut problems = Vec::new();
        let shape = match descriptor {
            Descriptor::Message(message) => Shape::Message(fields.message(message, &mut problems)),
            Descriptor::Enum(declared) => Shape::Enum(enum_values(contracts, declared, &mut problems)),
        };
        let full_name = descriptor.full_name().to_owned();
        let package = file.package_name().to_owned();
        (Type { full_name, package, unit: *unit, comment: contracts.comments(&file)(path), shape }, problems)
    };
    let (types, problems): (Vec<_>, Vec<_>) = index.descriptors.par_iter().map(build).unzip();
    diagnostics.extend(problems.into_iter().flatten());
    types
}

fn enum_values(contracts: &Contracts, declared: &EnumDescriptor, problems: &mut Vec<Diagnostic>) -> Vec<EnumValue> {
    let file = declared.parent_file();
    let comment = contracts.comments(&file);
    let mut written: Vec<_> = declared.values().collect();
    written.sort_by(|a, b| a.path().cmp(b.path()));
    let mut first_by_word = HashMap::new();
    let build = |value: &EnumValueDescriptor| {
        let short_name = without_prefix(value.name(), declared.name());
        let first =
            first_by_word.entry(short_name.to_lowercase().to_upper_camel_case()).or_insert_with(|| value.clone());
        if first.number() != value.number() {
            let message =
                format!("`{}` and `{}` differ only in the enum's prefix or in case", first.name(), value.name());
            let span = contracts.span(&file, value.path(), &[step::NAME]);
            problems.push(Diagnostic::new(Code::EnumNameClash, message).at(span));
        }
        EnumValue {
            name: value.name().to_owned(),
            short_name: short_name.to_owned(),
            number: value.number(),
            comment: comment(value.path()),
        }
    };
    written.iter().map(build).collect()
}

/// `DIFFICULTY_BEGINNER` of `Difficulty` is `BEGINNER`. A name stays whole if no word would be left.
fn without_prefix<'a>(value: &'a str, enum_name: &str) -> &'a str {
    let mut rest = value;
    for letter in enum_name.chars().filter(|letter| *letter != '_') {
        match rest.trim_start_matches('_').strip_prefix(|c: char| c.eq_ignore_ascii_case(&letter)) {
            Some(shorter) => rest = shorter,
            None => return value,
        }
    }
    rest.strip_prefix('_').filter(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic())).unwrap_or(value)
}
