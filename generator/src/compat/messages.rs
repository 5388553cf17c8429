//! Pairs the types of the two states by full name, so that moving one between files changes nothing.

use prost_reflect::{FileDescriptor, MessageDescriptor};

use super::Comparison;
use crate::diagnostics::Code;
use crate::load::step;

impl Comparison<'_> {
    pub(super) fn types(&mut self) {
        let old = self.old;
        let new = self.new;
        let is_ours = |file: &FileDescriptor| old.contracts.files.contains_key(file.name());
        let usage = |comparison: &Self, name: &str, file: &FileDescriptor| {
            comparison.usages.of_type(old, name, old.contracts.owner_of(file))
        };
        let is_plain = |message: &MessageDescriptor| {
            !message.is_map_entry() && !old.declarations.envelopes.contains(message.full_name())
        };
        for before in
            old.contracts.pool.all_messages().filter(|message| is_plain(message) && is_ours(&message.parent_file()))
        {
            let after = new.contracts.pool.get_message_by_name(before.full_name());
            if let Some(after) = after.filter(|after| !is_same(&before, after)) {
                self.message(&before, &after, &usage(self, before.full_name(), &before.parent_file()));
            }
        }
        for before in old.contracts.pool.all_enums().filter(|declared| is_ours(&declared.parent_file())) {
            let after = new.contracts.pool.get_enum_by_name(before.full_name());
            if let Some(after) = after.filter(|after| after.enum_descriptor_proto() != before.enum_descriptor_proto()) {
                self.enumeration(&before, &after, &usage(self, before.full_name(), &before.parent_file()));
            }
        }
        for before in old.contracts.pool.files().filter(is_ours) {
            if let Some(after) = new
                .contracts
                .pool
                .get_file_by_name(before.name())
                .filter(|after| after.package_name() != before.package_name())
            {
                let message = format!(
                    "the package of `{}` was `{}` and is now `{}`",
                    before.name(),
                    before.package_name(),
                    after.package_name()
                );
                self.breaks(
                    Code::PackageChanged,
                    before.name(),
                    message,
                    new.contracts.span(&after, &[step::PACKAGE], &[]),
                    &usage(self, "", &before),
                );
            }
        }
        self.new_and_removed_types();
    }

    /// A type that anything still uses is missed where it was used.
    fn new_and_removed_types(&mut self) {
        for (from, other, is_new) in [(self.new, self.old, true), (self.old, self.new, false)] {
            let lacks = |name: &str| other.model.types.binary_search_by(|ty| ty.full_name.as_str().cmp(name)).is_err();
            for ty in from.model.types.iter().filter(|ty| lacks(&ty.full_name)) {
                let name = &ty.full_name;
                let pool = &self.new.contracts.pool;
                let message =
                    pool.get_message_by_name(name).map(|message| self.span(&message.parent_file(), message.path()));
                let span = message.or_else(|| {
                    pool.get_enum_by_name(name).map(|declared| self.span(&declared.parent_file(), declared.path()))
                });
                let span = span
                    .unwrap_or_else(|| self.new.config.catalogue.span(&["owners", &from.model.units[ty.unit].name]));
                self.safe(
                    if is_new {
                        format!("new type `{name}`")
                    } else {
                        format!("the type `{name}` is no longer generated")
                    },
                    span,
                );
            }
        }
    }
}

/// A quick way past the many that have not changed. Its descriptor lacks its file's syntax and the
/// values of its extensions, and a proto2 field takes its default from its enum.
fn is_same(before: &MessageDescriptor, after: &MessageDescriptor) -> bool {
    let has_options = |message: &MessageDescriptor| {
        let written = message.descriptor_proto();
        written.field.iter().any(|field| field.options.is_some())
            || written.oneof_decl.iter().any(|oneof| oneof.options.is_some())
    };
    [before, after]
        .iter()
        .all(|message| message.parent_file().syntax() == prost_reflect::Syntax::Proto3 && !has_options(message))
        && before.descriptor_proto() == after.descriptor_proto()
}
