//! `init` and `add`: the files that a user would otherwise begin by hand.

mod add;
mod contexts;
mod contract;
mod grants;
mod init;
mod runtime;

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use askama::Template;

use crate::diagnostics::{Code, Diagnostic, Diagnostics, Span, Stop};
pub(crate) use add::{Addition, add};
pub(crate) use init::init;

/// Changes that are made together, or not at all.
struct Edits<'a> {
    root: &'a Path,
    /// By path: what the file held, if it was there, and its new text.
    files: BTreeMap<String, (Option<String>, String)>,
}

fn unwritable(path: &str, error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Code::CannotWrite, format!("cannot write `{path}`: {error}")).at(Span::file(path))
}

fn refuse(diagnostics: &mut Diagnostics, problem: Diagnostic) -> Stop {
    diagnostics.push(problem);
    Stop
}

impl<'a> Edits<'a> {
    fn new(root: &'a Path) -> Self {
        Self { root, files: BTreeMap::new() }
    }

    fn create(&mut self, path: &str, text: &str) -> Result<(), Diagnostic> {
        if self.root.join(path).symlink_metadata().is_ok() {
            return Err(unwritable(path, "it is there already")
                .help("nothing was written; move it away, or choose another name"));
        }
        self.files.insert(path.to_owned(), (None, text.trim_end().to_owned() + "\n"));
        Ok(())
    }

    /// A file's text as the generator reads it, for changing.
    fn text(&mut self, path: &str) -> Result<&mut String, Diagnostic> {
        if !self.files.contains_key(path) {
            let found = fs::read_to_string(self.root.join(path)).map_err(|error| unwritable(path, error))?;
            let text = found.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            self.files.insert(path.to_owned(), (Some(found), text));
        }
        Ok(&mut self.files.entry(path.to_owned()).or_default().1)
    }

    /// Writes them, and takes them back unless `check` then succeeds.
    fn apply<T>(
        &self,
        diagnostics: &mut Diagnostics,
        check: impl FnOnce(&mut Diagnostics) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let written = self.files.iter().try_for_each(|(path, (before, text))| {
            let before = before.as_deref().unwrap_or_default();
            let mark = if before.starts_with('\u{feff}') { "\u{feff}" } else { "" };
            let text = if before.contains("\r\n") { text.replace('\n', "\r\n") } else { text.clone() };
            write(self.root.join(path), mark.to_owned() + &text).map_err(|error| unwritable(path, error))
        });
        let checked = written.map_err(|problem| refuse(diagnostics, problem)).and_then(|()| check(diagnostics));
        for (path, (before, _)) in self.files.iter().filter(|_| checked.is_err()) {
            let undone = match before {
                Some(before) => fs::write(self.root.join(path), before),
                None => remove(self.root, path),
            };
            diagnostics.extend(
                undone
                    .err()
                    .filter(|error| error.kind() != io::ErrorKind::NotFound)
                    .map(|error| unwritable(path, error)),
            );
        }
        checked
    }
}

fn write(path: PathBuf, text: String) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text))
}

/// With the folders that are then empty, since Cargo cannot load a member that is.
fn remove(root: &Path, path: &str) -> io::Result<()> {
    fs::remove_file(root.join(path))?;
    let folders = Path::new(path).ancestors().skip(1).filter(|folder| *folder != "");
    let _ = folders.map(|folder| root.join(folder)).try_for_each(fs::remove_dir);
    Ok(())
}

fn render(template: &impl Template) -> Result<String, Diagnostic> {
    template.render().map_err(|error| Diagnostic::new(Code::CannotWrite, error.to_string()))
}

/// Writes the built-in contracts under `folder`, for editors, protoc and buf.
pub(crate) fn write_built_in(folder: &Path) -> Result<(), Diagnostic> {
    let mut files = crate::load::BUILT_IN.iter();
    files.try_for_each(|(path, text)| {
        write(folder.join(path), (*text).to_owned()).map_err(|error| unwritable(path, error))
    })
}
