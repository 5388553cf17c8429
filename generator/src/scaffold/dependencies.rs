//! Adding to Cargo's manifests, with their layout kept.

use std::path::Path;

use globset::Glob;
use toml_edit::{DocumentMut, InlineTable};

use super::{Edits, unwritable};
use crate::diagnostics::Diagnostic;

impl Edits<'_> {
    /// Adds a service to the workspace's members, unless a pattern there covers it.
    pub(super) fn add_member(&mut self, service: &str) -> Result<(), Diagnostic> {
        let path = "Cargo.toml";
        if !self.root.join(path).is_file() {
            return Ok(());
        }
        let folder = format!("services/{service}");
        let text = self.text(path)?;
        let mut manifest = text.parse::<DocumentMut>().map_err(|error| unwritable(path, error))?;
        let members = manifest.get_mut("workspace").and_then(|workspace| workspace.get_mut("members")?.as_array_mut());
        let Some(members) = members else { return Ok(()) };
        let covers = |pattern: &str| Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(&folder));
        if !members.iter().filter_map(|member| member.as_str()).any(covers) {
            members.push(&folder);
            *text = manifest.to_string();
        }
        Ok(())
    }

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
