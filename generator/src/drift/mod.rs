//! How `generated/` differs from what it should be. `gen` and `gen --check` share this comparison.

mod apply;

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rayon::prelude::*;
use walkdir::WalkDir;

pub(crate) use apply::apply;

use crate::diagnostics::{Code, Diagnostic, Diagnostics, Span, Stop};
use crate::render::{Output, is_generated};

const FOLDER: &str = "generated";
/// Like hidden files, these are no drift.
const LEFT_BY_TOOLS: [&str; 5] = ["Cargo.lock", "__pycache__", "dist", "go.sum", "target"];
/// Enough to see our mark.
const HEAD_BYTES: u64 = 64;

/// One file that is not as it should be.
#[derive(Clone, Debug)]
pub struct Drift {
    /// Relative to the project.
    pub path: String,
    /// How it differs.
    pub state: State,
    pub(crate) found: String,
    pub(crate) expected: String,
}

/// How a file differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It should exist.
    Missing,
    /// Its content is wrong.
    Changed,
    /// The generator wrote it, and no longer would.
    Obsolete,
}

impl State {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Changed => "changed",
            Self::Obsolete => "obsolete",
        }
    }
}

pub(crate) fn compare(root: &Path, outputs: Vec<Output>, diagnostics: &mut Diagnostics) -> Result<Vec<Drift>, Stop> {
    let on_disk = survey(root, &outputs, diagnostics)?;
    let mut files: BTreeMap<String, (bool, Option<String>)> =
        on_disk.into_iter().map(|path| (path, (true, None))).collect();
    for Output { path, text } in outputs {
        files.entry(path).or_default().1 = Some(text);
    }
    let compared: Vec<_> =
        files.into_par_iter().map(|(path, (exists, expected))| compare_file(root, path, exists, expected)).collect();
    let drift = compared
        .into_iter()
        .filter_map(|file| file.map_err(|problem| diagnostics.push(problem)).ok().flatten())
        .collect();
    diagnostics.checkpoint().map(|()| drift)
}

fn compare_file(
    root: &Path,
    path: String,
    exists: bool,
    expected: Option<String>,
) -> Result<Option<Drift>, Diagnostic> {
    let read = |limit| {
        read_text(&root.join(&path), limit).map_err(|error| {
            Diagnostic::new(Code::UnreadableFile, format!("cannot read `{path}`: {error}")).at(Span::file(&path))
        })
    };
    let (state, found) = match &expected {
        Some(_) if !exists => (State::Missing, String::new()),
        Some(_) => (State::Changed, read(u64::MAX)?),
        None if is_generated(&read(HEAD_BYTES)?) => (State::Obsolete, read(u64::MAX)?),
        None => return Err(foreign(&path)),
    };
    let expected = expected.unwrap_or_default();
    Ok((found != expected).then_some(Drift { path, state, found, expected }))
}

/// A checkout with CRLF line ends is not drift.
fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let file = File::open(path)?;
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(limit) as usize + 1);
    file.take(limit).read_to_end(&mut bytes)?;
    let text = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    Ok(if text.contains('\r') { text.replace("\r\n", "\n") } else { text })
}

fn foreign(path: &str) -> Diagnostic {
    Diagnostic::new(Code::ForeignFile, format!("`{path}` was not written by the generator, and is left alone"))
        .at(Span::file(path))
}

/// The regular files under `generated/`. Anything else where an output belongs is an error.
fn survey(root: &Path, outputs: &[Output], diagnostics: &mut Diagnostics) -> Result<Vec<String>, Stop> {
    let files: HashSet<&str> = outputs.iter().map(|output| output.path.as_str()).collect();
    let folders: HashSet<&str> =
        files.iter().flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..at])).collect();
    let mut found = Vec::new();
    let mut other_crates = Vec::new();
    let mut entries = WalkDir::new(root.join(FOLDER)).follow_root_links(false).into_iter();
    while let Some(entry) = entries.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.io_error().is_some_and(|error| error.kind() == io::ErrorKind::NotFound) => continue,
            Err(error) => {
                diagnostics.push(Diagnostic::new(Code::UnreadableFile, error.to_string()).at(Span::file(FOLDER)));
                continue;
            }
        };
        let steps: Vec<_> =
            entry.path().strip_prefix(root).unwrap_or(entry.path()).iter().map(|step| step.to_string_lossy()).collect();
        let path = steps.join("/");
        let name = entry.file_name().to_string_lossy();
        let sort = entry.file_type();
        let is_output = files.contains(path.as_str());
        let is_folder = folders.contains(path.as_str());
        if (is_output && !sort.is_file()) || (is_folder && !sort.is_dir()) {
            let what = if sort.is_symlink() { "a symbolic link" } else { "in the way of an output" };
            diagnostics.push(Diagnostic::new(Code::CannotWrite, format!("`{path}` is {what}")).at(Span::file(&path)));
        } else if !is_output && !is_folder && (name.starts_with('.') || LEFT_BY_TOOLS.contains(&&*name)) {
            if sort.is_dir() {
                entries.skip_current_dir();
            }
        } else if sort.is_file() && entry.path().to_str().is_some() {
            found.push(path);
        } else if !sort.is_dir() {
            diagnostics.push(foreign(&path));
        } else if !is_folder && path.rsplit_once('/').is_some_and(|(parent, _)| parent == "generated/rust") {
            other_crates.push(path);
        }
    }
    // Cargo cannot load a workspace with such a folder, and nothing in it would be reported.
    other_crates.retain(|folder| !found.iter().any(|file| Path::new(file).starts_with(folder)));
    diagnostics.extend(other_crates.iter().map(|folder| foreign(folder)));
    diagnostics.checkpoint().map(|()| found)
}
