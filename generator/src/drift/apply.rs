//! Mends drift.

use std::io;
use std::path::Path;

use rayon::prelude::*;

use super::{Drift, State};
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Span, Stop};
use crate::files::{remove, write};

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
