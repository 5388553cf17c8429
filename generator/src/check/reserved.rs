//! protoc refuses the use of a reserved name, and reserving something twice; protox does not.

use std::collections::HashSet;

use prost_reflect::FileDescriptor;

use crate::diagnostics::{Code, Diagnostic, Diagnostics};
use crate::load::{Contracts, step};

pub(super) fn check(contracts: &Contracts, diagnostics: &mut Diagnostics) {
    let mut report = |problem: Diagnostic, file: FileDescriptor, path: &[i32]| {
        diagnostics.push(problem.at(contracts.span(&file, path, &[step::NAME])));
    };
    let used = |name: &str| Diagnostic::new(Code::ReservedName, format!("the name `{name}` is reserved"));
    let twice =
        |name: &str| Diagnostic::new(Code::InvalidContract, format!("`{name}` reserves a name or a number twice"));
    for message in contracts.pool.all_messages() {
        let reserved: HashSet<&str> = message.reserved_names().collect();
        for field in message.fields().filter(|field| reserved.contains(field.name())) {
            report(used(field.name()), field.parent_file(), field.path());
        }
        if reserved.len() < message.reserved_names().len()
            || overlap(message.reserved_ranges().map(|range| (range.start, range.end.saturating_sub(1))))
        {
            report(twice(message.name()), message.parent_file(), message.path());
        }
    }
    for declared in contracts.pool.all_enums() {
        let reserved: HashSet<&str> = declared.reserved_names().collect();
        for value in declared.values().filter(|value| reserved.contains(value.name())) {
            report(used(value.name()), value.parent_file(), value.path());
        }
        if reserved.len() < declared.reserved_names().len()
            || overlap(declared.reserved_ranges().map(|range| range.into_inner()))
        {
            report(twice(declared.name()), declared.parent_file(), declared.path());
        }
    }
}

/// Each range is its first and last number.
fn overlap<T: Ord>(ranges: impl Iterator<Item = (T, T)>) -> bool {
    let mut ranges: Vec<_> = ranges.collect();
    ranges.sort();
    ranges.windows(2).any(|pair| pair[1].0 <= pair[0].1)
}
