//! protoc refuses a reserved name; protox does not.

use std::collections::HashSet;

use prost_reflect::FileDescriptor;

use crate::diagnostics::{Code, Diagnostic, Diagnostics};
use crate::load::{Contracts, step};

pub(super) fn check(contracts: &Contracts, diagnostics: &mut Diagnostics) {
    let mut report = |name: &str, file: FileDescriptor, path: &[i32]| {
        let reserved = Diagnostic::new(Code::ReservedName, format!("the name `{name}` is reserved"));
        diagnostics.push(reserved.at(contracts.span(&file, path, &[step::NAME])));
    };
    for message in contracts.pool.all_messages() {
        let reserved: HashSet<&str> = message.reserved_names().collect();
        for field in message.fields().filter(|field| reserved.contains(field.name())) {
            report(field.name(), field.parent_file(), field.path());
        }
    }
    for declared in contracts.pool.all_enums() {
        let reserved: HashSet<&str> = declared.reserved_names().collect();
        for value in declared.values().filter(|value| reserved.contains(value.name())) {
            report(value.name(), value.parent_file(), value.path());
        }
    }
}
