//! Adding to the two JSON files and to a service's manifest, with their layout kept.

use std::path::Path;

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};

use super::{Edits, unwritable};
use crate::diagnostics::Diagnostic;

impl Edits<'_> {
    /// Makes the objects on `path` that are missing, and gives the last to `change`.
    pub(super) fn json(&mut self, file: &str, path: &[&str], change: impl FnOnce(CstObject)) -> Result<(), Diagnostic> {
        if !self.files.contains_key(file) {
            let _ = self.create(file, "{}");
        }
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

    /// Gives the Cargo package in `folder`, if there is one, the crates of `owner`.
    pub(super) fn depend(&mut self, folder: &str, owner: &str) -> Result<(), Diagnostic> {
        let manifest = format!("{folder}/Cargo.toml");
        if !self.root.join(&manifest).is_file() || folder.contains("..") {
            return Ok(());
        }
        let up = "../".repeat(Path::new(folder).iter().filter(|step| *step != ".").count());
        let text = self.text(&manifest)?;
        for name in ["model", "messaging"].map(|part| format!("{owner}-{part}")) {
            if !text.lines().any(|line| line.split([' ', '=', '.']).next() == Some(&name)) {
                let line = format!("\n[dependencies]\n{name} = {{ path = \"{up}generated/rust/{name}\" }}\n");
                *text = text.replacen("\n[dependencies]\n", &line, 1);
            }
        }
        Ok(())
    }
}
