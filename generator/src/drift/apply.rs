//! Mends drift.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;

use super::{Drift, State};
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Span, Stop};

pub(crate) fn apply(root: &Path, drift: &[Drift], diagnostics: &mut Diagnostics) -> Result<(), Stop> {
    let failure = |file: &Drift, result: io::Result<()>| {
        let error = result.err()?;
        Some(
            Diagnostic::new(Code::CannotWrite, format!("cannot update `{}`: {error}", file.path))
                .at(Span::file(&file.path)),
        )
    };
    // Removals come first: where names ignore case, an obsolete file may be a new one's twin.
    let (obsolete, wanted): (Vec<&Drift>, Vec<&Drift>) = drift.iter().partition(|file| file.state == State::Obsolete);
    diagnostics.extend(obsolete.iter().filter_map(|file| failure(file, remove(root, &file.path))));
    let failures: Vec<_> =
        wanted.par_iter().filter_map(|file| failure(file, write(&root.join(&file.path), &file.expected))).collect();
    diagnostics.extend(failures);
    diagnostics.checkpoint()
}

/// An emptied folder goes too: Cargo would take it for a broken member of `generated/rust/*`.
fn remove(root: &Path, path: &str) -> io::Result<()> {
    fs::remove_file(root.join(path))?;
    for folder in Path::new(path).ancestors().skip(1).filter(|folder| folder.components().count() > 1) {
        if fs::remove_dir(root.join(folder)).is_err() {
            break;
        }
    }
    Ok(())
}

/// A reader sees the old file or the new one, never a part.
fn write(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    // Created like any file, since a temporary file is private to its owner.
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}
