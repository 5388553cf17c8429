//! Changes to a project's inputs that are made together, or not at all.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use super::{refuse, unwritable};
use crate::diagnostics::{Diagnostic, Diagnostics, Stop, normalised};
use crate::drift::{self, Drift, State};
use crate::render::is_generated;
use crate::{Mode, files};

pub(super) struct Edits<'a> {
    pub(super) root: &'a Path,
    /// By path: what the file held, if it was there, and its new text.
    files: BTreeMap<String, (Option<String>, String)>,
}

fn in_the_way(path: &str) -> Diagnostic {
    unwritable(path, "it is there already").help("nothing was written; move it away, or choose another name")
}

impl<'a> Edits<'a> {
    pub(super) fn new(root: &'a Path) -> Self {
        Self { root, files: BTreeMap::new() }
    }

    pub(super) fn create(&mut self, path: &str, text: &str) -> Result<(), Diagnostic> {
        if self.files.contains_key(path) || self.root.join(path).symlink_metadata().is_ok() {
            return Err(in_the_way(path));
        }
        self.files.insert(path.to_owned(), (None, text.trim_end().to_owned() + "\n"));
        Ok(())
    }

    /// A file's text as the generator reads it, for changing.
    pub(super) fn text(&mut self, path: &str) -> Result<&mut String, Diagnostic> {
        if !self.files.contains_key(path) {
            let found = fs::read_to_string(self.root.join(path)).map_err(|error| unwritable(path, error))?;
            self.files.insert(path.to_owned(), (Some(found.clone()), normalised(found)));
        }
        Ok(&mut self.files.entry(path.to_owned()).or_default().1)
    }

    /// Writes them and generates, or takes them back if the project then has an error. Gives a line for each.
    pub(super) fn apply(mut self, diagnostics: &mut Diagnostics) -> Result<String, Stop> {
        self.files.retain(|_, (before, text)| before.clone().map(normalised).as_ref() != Some(text));
        let written = self.write().map_err(|problem| refuse(diagnostics, problem));
        let drift = written.and_then(|()| self.drift(diagnostics)).inspect_err(|_| self.undo(diagnostics))?;
        drift::apply(self.root, &drift, diagnostics)?;
        let verb = |before: &Option<String>| if before.is_some() { "changed" } else { "created" };
        Ok(self.files.iter().map(|(path, (before, _))| format!("{} {path}\n", verb(before))).collect())
    }

    fn write(&self) -> Result<(), Diagnostic> {
        self.files.iter().try_for_each(|(path, (before, text))| {
            let before = before.as_deref().unwrap_or_default();
            let mark = if before.starts_with('\u{feff}') { "\u{feff}" } else { "" };
            let text = if before.contains("\r\n") { text.replace('\n', "\r\n") } else { text.clone() };
            self.replace(path, &(mark.to_owned() + &text)).map_err(|error| unwritable(path, error))
        })
    }

    /// An input may be a link, and stays one.
    fn replace(&self, path: &str, text: &str) -> io::Result<()> {
        let path = self.root.join(path);
        files::write(&path.canonicalize().unwrap_or(path), text)
    }

    /// Only `gen` itself mends a file that has lost the generator's mark, or never had it.
    fn drift(&self, diagnostics: &mut Diagnostics) -> Result<Vec<Drift>, Stop> {
        let drift = crate::pipeline(self.root, Mode::Check, diagnostics)?;
        let foreign = drift.iter().filter(|file| file.state == State::Changed && !is_generated(&file.found));
        diagnostics.extend(foreign.map(|file| in_the_way(&file.path)));
        diagnostics.checkpoint().map(|()| drift)
    }

    fn undo(&self, diagnostics: &mut Diagnostics) {
        for (path, (before, _)) in &self.files {
            let undone = match before {
                Some(before) => self.replace(path, before),
                None => files::remove(self.root, path),
            };
            let failure = undone.err().filter(|error| error.kind() != io::ErrorKind::NotFound);
            diagnostics.extend(failure.map(|error| unwritable(path, error)));
        }
    }
}
