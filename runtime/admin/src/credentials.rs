//! A file of `NAME=value` lines that only its owner can read.

use std::collections::BTreeMap;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use symbolon_core::Uuid;
use url::Url;

const FOLDER: &str = ".symbolon";

/// Environment variables, by name.
pub type Variables = BTreeMap<String, String>;

/// A file of variables that holds the contexts' logins.
pub struct Credentials(PathBuf);

/// 122 random bits, as hexadecimal, which needs no escaping anywhere.
pub fn new_password() -> String {
    Uuid::new_v4().simple().to_string()
}

/// `server`, with another login and path.
pub fn login_url(server: &Url, user: &str, password: &str, path: &str) -> Result<Url> {
    let mut url = server.clone();
    url.set_username(user)
        .and_then(|()| url.set_password(Some(password)))
        .map_err(|()| anyhow!("the server's URL has no host"))?;
    url.set_path(path);
    Ok(url)
}

impl Credentials {
    /// The file at `path`.
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    /// The project's own file for the deployment `name`.
    pub fn in_project(project: &Path, name: &str) -> Self {
        Self(project.join(FOLDER).join(format!("{name}.env")))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    fn text(&self) -> Result<String> {
        match fs::read_to_string(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            text => text.with_context(|| format!("cannot read {}", self.0.display())),
        }
    }

    /// What it holds. A file that does not exist holds nothing.
    pub fn read(&self) -> Result<Variables> {
        let text = self.text()?;
        let pairs = text.lines().filter_map(|line| line.split_once('='));
        Ok(pairs.map(|(name, value)| (name.to_owned(), value.trim_matches('\'').to_owned())).collect())
    }

    /// Adds or replaces `variables`, and keeps every other line.
    pub fn add(&self, variables: &Variables) -> Result<()> {
        let old = self.text()?;
        let kept =
            old.lines().filter(|line| line.split_once('=').is_none_or(|(name, _)| !variables.contains_key(name)));
        let added = variables.iter().map(|(name, value)| format!("{name}={}", quoted(value)));
        let text: String = kept.map(str::to_owned).chain(added).map(|line| line + "\n").collect();
        self.replace(&text).with_context(|| format!("cannot write {}", self.0.display()))
    }

    fn replace(&self, text: &str) -> std::io::Result<()> {
        let folder = self.0.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        if folder.ends_with(FOLDER) {
            fs::write(folder.join(".gitignore"), "*\n")?;
        }
        // A temporary file has mode 0600 from the start.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&self.0).map(drop).map_err(|error| error.error)
    }
}

/// For a shell that sources the file. Most values stay bare, which `docker --env-file` needs.
fn quoted(value: &str) -> String {
    match value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@%=?".contains(c)) {
        true => value.to_owned(),
        false => format!("'{}'", value.replace('\'', r"'\''")),
    }
}
