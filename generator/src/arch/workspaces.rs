//! Asking Cargo which packages a context has.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use walkdir::WalkDir;

use super::packages::Package;
use super::vocabulary::Vocabulary;
use crate::model::Context;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

/// Cargo is asked once for each workspace.
#[derive(Default)]
pub(super) struct Workspaces(Vec<Package>);

impl Workspaces {
    pub(super) fn packages_of(
        &mut self,
        vocabulary: &Vocabulary<'_>,
        context: &Context,
    ) -> Result<Vec<Package>, String> {
        let folder = vocabulary.folder_of(context);
        let is_source = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0
                || !(name.starts_with('.') || ["target", "generated", "tests", "node_modules"].contains(&&*name))
        };
        let files =
            WalkDir::new(&folder).max_depth(3).sort_by_file_name().into_iter().filter_entry(is_source).flatten();
        let manifests = files.filter(|entry| entry.file_name() == "Cargo.toml").map(walkdir::DirEntry::into_path);
        let manifests: Vec<PathBuf> = manifests
            .filter(|path| vocabulary.context_at(path).is_some_and(|found| found.name == context.name))
            .collect();
        for manifest in &manifests {
            if self.0.iter().all(|package| package.manifest_path != *manifest) {
                self.0.extend(metadata(manifest)?);
            }
        }
        Ok(manifests
            .iter()
            .filter_map(|manifest| self.0.iter().find(|package| package.manifest_path == *manifest))
            .cloned()
            .collect())
    }
}

/// Without dependencies' own metadata, Cargo needs no network and writes nothing.
fn metadata(manifest: &Path) -> Result<Vec<Package>, String> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo
        .args(["metadata", "--no-deps", "--offline", "--format-version=1", "--color=never", "--manifest-path"])
        .arg(manifest);
    let output = cargo.output().map_err(|error| format!("cannot run cargo: {error}"))?;
    let read = serde_json::from_slice::<Metadata>(&output.stdout);
    read.map(|metadata| metadata.packages)
        .map_err(|_| format!("cargo says: {}", String::from_utf8_lossy(&output.stderr).trim()))
}
