//! Changing the user's disk.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// A reader, or a crash, sees the old file or the new one, never a part.
pub(crate) fn write(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    // Created like any file, since a temporary file is private to its owner.
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    if let Ok(old) = fs::metadata(path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

/// Emptied folders go too: Cargo would take one for a broken member of its workspace.
pub(crate) fn remove(root: &Path, path: &str) -> io::Result<()> {
    fs::remove_file(root.join(path))?;
    let folders = Path::new(path).ancestors().skip(1).filter(|folder| *folder != "");
    let _ = folders.map(|folder| root.join(folder)).try_for_each(fs::remove_dir);
    Ok(())
}
