//! Resolves a name in an option as Protobuf would resolve a field's type.

use prost_reflect::{FileDescriptor, MessageDescriptor};

/// The full names that `name` may stand for inside `message`, innermost scope first.
pub(super) fn candidates(message: &MessageDescriptor, name: &str) -> Vec<String> {
    if let Some(absolute) = name.strip_prefix('.') {
        return vec![absolute.to_owned()];
    }
    let scopes = std::iter::successors(Some(message.full_name()), |scope| Some(scope.rsplit_once('.')?.0));
    scopes.map(|scope| format!("{scope}.{name}")).chain([name.to_owned()]).collect()
}

/// A file, its imports, and what those import publicly.
pub(crate) fn visible_files(file: &FileDescriptor) -> Vec<FileDescriptor> {
    let mut visible = vec![file.clone()];
    let mut pending: Vec<_> = file.dependencies().collect();
    while let Some(import) = pending.pop() {
        if !visible.contains(&import) {
            pending.extend(import.public_dependencies());
            visible.push(import);
        }
    }
    visible
}

/// How `package` would spell the type `full_name`.
pub(crate) fn relative<'a>(full_name: &'a str, package: &str) -> &'a str {
    full_name.strip_prefix(package).and_then(|rest| rest.strip_prefix('.')).unwrap_or(full_name)
}
