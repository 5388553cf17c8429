//! Adding to a service's manifest, with its layout kept.

use std::path::Path;

use toml_edit::{DocumentMut, InlineTable};

use super::{Edits, unwritable};
use crate::diagnostics::Diagnostic;

impl Edits<'_> {
    /// Gives the Cargo package in `folder`, if there is one, the crates of `owner`.
    pub(super) fn depend(&mut self, folder: &str, owner: &str) -> Result<(), Diagnostic> {
        let path = format!("{folder}/Cargo.toml");
        if !self.root.join(&path).is_file() || folder.contains("..") {
            return Ok(());
        }
        let up = "../".repeat(Path::new(folder).iter().filter(|step| *step != ".").count());
        let text = self.text(&path)?;
        let mut manifest = text.parse::<DocumentMut>().map_err(|error| unwritable(&path, error))?;
        if !manifest.contains_key("package") {
            return Ok(());
        }
        let dependencies = manifest.entry("dependencies").or_insert_with(toml_edit::table).as_table_like_mut();
        let dependencies = dependencies.ok_or_else(|| unwritable(&path, "`dependencies` is not a table"))?;
        for name in ["messaging", "model"].map(|part| format!("{owner}-{part}")) {
            let source = InlineTable::from_iter([("path", format!("{up}generated/rust/{name}"))]);
            dependencies.entry(&name).or_insert(source.into());
        }
        *text = manifest.to_string();
        Ok(())
    }
}
