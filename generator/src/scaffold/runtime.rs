//! Where a new workspace gets Symbolon's crates.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::diagnostics::{Code, Diagnostic};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Each with its folder under `runtime/` in a checkout.
const CRATES: [(&str, &str); 5] =
    [("core", "core"), ("gateway", "gateway"), ("runtime", "service"), ("testkit", "testkit"), ("wire", "wire")];

pub(super) enum Runtime {
    Registry,
    Git {
        url: String,
        commit: Option<String>,
    },
    Checkout(PathBuf),
    /// A folder in which the packages have been unpacked.
    Packages(PathBuf),
}

impl Runtime {
    pub(super) fn named(place: &str) -> Result<Self, Diagnostic> {
        if place.contains("://") {
            return Ok(Self::Git { url: place.to_owned(), commit: None });
        }
        let unusable = Diagnostic::new(Code::Usage, format!("`{place}` is neither a git URL nor a copy of Symbolon"));
        Self::in_folder(Path::new(place))
            .ok_or(unusable.help("give a URL such as https://… or ssh://…, or a checkout's root"))
    }

    fn in_folder(folder: &Path) -> Option<Self> {
        let folder = folder.canonicalize().ok()?;
        let has = |path: &str| folder.join(path).join("Cargo.toml").is_file();
        match (has("runtime/core"), has(&format!("symbolon-core-{VERSION}"))) {
            (true, _) => Some(Self::Checkout(folder)),
            (_, is_unpacked) => is_unpacked.then_some(Self::Packages(folder)),
        }
    }

    /// By what `cargo install` has recorded beside this program, or else by where it was built.
    pub(super) fn installed() -> Result<Self, Diagnostic> {
        let recorded = || {
            let record = std::fs::read(std::env::current_exe().ok()?.parent()?.with_file_name(".crates2.json")).ok()?;
            let record = serde_json::from_slice::<Value>(&record).ok()?;
            let own = format!("symbolon {VERSION} (");
            let source =
                record["installs"].as_object()?.keys().find_map(|id| id.strip_prefix(&own)?.strip_suffix(')'))?;
            match source.split_once('+')? {
                ("git", address) => {
                    let (url, commit) = address.rsplit_once('#')?;
                    Some(Self::Git { url: url.split('?').next()?.to_owned(), commit: Some(commit.to_owned()) })
                }
                (sort, _) => (sort != "path").then_some(Self::Registry),
            }
        };
        recorded().or_else(|| Self::in_folder(Path::new(env!("CARGO_MANIFEST_DIR")).parent()?)).ok_or_else(|| {
            Diagnostic::new(Code::Usage, "it is not known where this program was installed from")
                .help("pass `--runtime` with Symbolon's git URL, or with the path of a checkout")
        })
    }

    /// The end of `[workspace.dependencies]`.
    pub(super) fn dependencies(&self) -> String {
        // A JSON string is a TOML string too.
        let path = |path: PathBuf| format!("{{ path = {} }}", Value::from(path.to_string_lossy()));
        let lines = |source: &dyn Fn(&str, &str) -> String| {
            String::from_iter(CRATES.map(|(name, folder)| format!("symbolon-{name} = {}\n", source(name, folder))))
        };
        match self {
            Self::Registry => lines(&|_, _| format!("\"{VERSION}\"")),
            Self::Git { url, commit } => {
                let commit =
                    commit.as_ref().map(|commit| format!(", rev = {}", Value::from(&**commit))).unwrap_or_default();
                lines(&|_, _| format!("{{ git = {}{commit} }}", Value::from(&**url)))
            }
            Self::Checkout(root) => lines(&|_, folder| path(root.join("runtime").join(folder))),
            Self::Packages(root) => {
                let patches = lines(&|name, _| path(root.join(format!("symbolon-{name}-{VERSION}"))));
                format!("{}\n[patch.crates-io]\n{patches}", Self::Registry.dependencies())
            }
        }
    }

    /// For `cargo install` in a shell.
    pub(super) fn install_arguments(&self) -> String {
        let word = |text: &str| crate::shell::shell_word(&text.replace(char::is_control, ""));
        match self {
            Self::Git { url, commit: Some(commit) } => format!("--git {} --rev {} symbolon", word(url), word(commit)),
            Self::Git { url, commit: None } => format!("--git {} symbolon", word(url)),
            Self::Checkout(root) => format!("--path {}", word(&root.join("generator").to_string_lossy())),
            Self::Registry | Self::Packages(_) => format!("symbolon@{VERSION}"),
        }
    }
}
