//! A project's input files: on the disk, or in a commit. Paths are relative to the project.

mod git;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use crate::diagnostics::{Diagnostic, Source};
pub(crate) use git::Commit;

pub(crate) enum Tree {
    Disk(PathBuf),
    Git(Box<Commit>),
}

impl Tree {
    pub(crate) fn read(&self, path: &str) -> Result<Arc<Source>, Diagnostic> {
        match self {
            Self::Disk(root) => Source::read(root, path),
            Self::Git(commit) => Source::decode(path, commit.read(path)),
        }
    }

    /// A broken link counts, so that reading it gives the error.
    pub(crate) fn has(&self, path: &str) -> bool {
        match self {
            Self::Disk(root) => root.join(path).symlink_metadata().is_ok(),
            Self::Git(commit) => commit.has(path),
        }
    }

    pub(crate) fn is_folder(&self, path: &str) -> bool {
        match self {
            Self::Disk(root) => root.join(path).is_dir(),
            Self::Git(commit) => commit.is_folder(path),
        }
    }

    /// Whether a commit lacks the file, so that today's is read in its place.
    pub(crate) fn borrows(&self, path: &str) -> bool {
        matches!(self, Self::Git(commit) if commit.borrows(path))
    }

    /// The `.proto` files under `folder`, relative to it. Editors' hidden files are left out.
    pub(crate) fn protos(&self, folder: &str, depth: usize) -> Vec<Result<String, String>> {
        match self {
            Self::Disk(root) => protos_on_disk(&root.join(folder), depth),
            Self::Git(commit) => commit.protos(folder, depth),
        }
    }
}

fn protos_on_disk(folder: &Path, depth: usize) -> Vec<Result<String, String>> {
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    if !folder.is_dir() {
        return Vec::new();
    }
    let entries = WalkDir::new(folder).follow_links(true).max_depth(depth).sort_by_file_name();
    let entries = entries.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path()));
    let found = entries.filter_map(|entry| match entry {
        Ok(entry) if entry.file_type().is_dir() || entry.path().extension()? != "proto" => None,
        Ok(entry) => {
            let steps: Vec<_> =
                entry.path().strip_prefix(folder).ok()?.iter().map(|step| step.to_string_lossy()).collect();
            Some(Ok(steps.join("/")))
        }
        Err(error) if error.path().is_some_and(is_hidden) => None,
        Err(error) => Some(Err(error.to_string())),
    });
    found.collect()
}
