//! Adding to the two JSON files, with their layout kept.

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};

use super::{Edits, unwritable};
use crate::diagnostics::Diagnostic;

impl Edits<'_> {
    /// Makes the objects on `path` that are missing, and gives the last to `change`.
    pub(super) fn json(&mut self, file: &str, path: &[&str], change: impl FnOnce(CstObject)) -> Result<(), Diagnostic> {
        let _ = self.create(file, "{}");
        let text = self.text(file)?;
        let root = CstRootNode::parse(text, &Default::default()).map_err(|error| unwritable(file, error))?;
        change(path.iter().fold(root.object_value_or_set(), |object, key| object.object_value_or_set(key)));
        *text = root.to_string();
        Ok(())
    }

    pub(super) fn list(&mut self, file: &str, path: &[&str], key: &str, item: &str) -> Result<(), Diagnostic> {
        self.json(file, path, |object| {
            drop(object.array_value_or_set(key).append(CstInputValue::String(item.to_owned())))
        })
    }
}
