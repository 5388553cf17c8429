//! A scratch copy of the classroom's inputs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::SystemTime;

use symbolon::{Mode, Report};
use tempfile::TempDir;
use walkdir::WalkDir;

pub(crate) const CATALOGUE: &str = "catalogue.json";
pub(crate) const BROKER: &str = "broker.json";
pub(crate) const COMMON: &str = "contracts/common/v1/common.proto";
pub(crate) const ESTIMATES: &str = "contracts/estimates/v1/estimates.proto";
pub(crate) const REQUESTS: &str = "contracts/catalog/v1/requests.proto";
pub(crate) const EVENTS: &str = "contracts/catalog/v1/events.proto";
pub(crate) const VIEWS: &str = "contracts/catalog/v1/views.proto";
pub(crate) const ENVELOPES: &str = "contracts/catalog/v1/envelopes.proto";

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A path among the npm packages that `tests/scripts/tools` installs.
pub(crate) fn tool(name: &str) -> PathBuf {
    let output = Command::new(repository().join("tests/scripts/tools")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Path::new(String::from_utf8(output.stdout).unwrap().trim()).join(name)
}

/// Each diagnostic's code, file and underlined text.
pub(crate) fn marks(
    report: &Report,
    keep: impl Fn(&symbolon::Diagnostic) -> bool,
) -> Vec<(symbolon::Code, &str, &str)> {
    let found = report.diagnostics.iter().filter(|each| keep(each)).map(|each| (each.code, each.position().unwrap()));
    found.map(|(code, at)| (code, at.file, &at.text[at.underline])).collect()
}

pub(crate) fn files_under(root: &Path, folder: &str) -> Vec<String> {
    let files = WalkDir::new(root.join(folder))
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files.map(|entry| entry.path().strip_prefix(root).unwrap().to_str().unwrap().to_owned()).collect()
}

pub(crate) struct Project(TempDir);

impl Project {
    pub(crate) fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Without its routes, which would be one more mistake in most fixtures.
    pub(crate) fn classroom() -> Self {
        let project = Self::with_routes();
        let mut text = project.read(CATALOGUE);
        while let Some(from) = text.find(",\n      \"routes\"") {
            text.replace_range(from..from + text[from..].find("\n    }").unwrap() + 5, " ");
        }
        project.write(CATALOGUE, text.replace("{\n      \"files", "{ \"files"));
        project
    }

    pub(crate) fn with_routes() -> Self {
        let project = Self::empty();
        for path in Self::inputs() {
            project.write(&path, fs::read(repository().join(&path)).unwrap());
        }
        project
    }

    pub(crate) fn generated() -> Self {
        let project = Self::classroom();
        project.assert_generates();
        project
    }

    /// One owner with one file.
    pub(crate) fn with_contract(text: &str) -> Self {
        let project = Self::empty();
        project.write(CATALOGUE, r#"{"system": "s", "owners": {"one": {"files": ["one.proto"]}}}"#);
        project.write("contracts/one.proto", text);
        project
    }

    pub(crate) fn inputs() -> Vec<String> {
        [files_under(repository(), "contracts"), vec![CATALOGUE.to_owned(), BROKER.to_owned()]].concat()
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    pub(crate) fn replace(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(old), "{path} lacks {old:?}");
        self.write(path, text.replacen(old, new, 1))
    }

    /// Gives `catalog` these routes.
    pub(crate) fn route(&self, routes: &str) -> &Self {
        self.replace(CATALOGUE, r#"["api", "practice"]"#, &format!(r#"["api", "practice"], "routes": {{{routes}}}"#))
    }

    pub(crate) fn append(&self, path: &str, text: &str) -> &Self {
        self.write(path, self.read(path) + text)
    }

    pub(crate) fn compat(&self, baseline: &Self) -> Report {
        symbolon::compat(self.0.path(), baseline.0.path().to_str().unwrap())
    }

    pub(crate) fn check(&self) -> Report {
        symbolon::generate(self.0.path(), Mode::Check)
    }

    pub(crate) fn generate(&self) -> Report {
        symbolon::generate(self.0.path(), Mode::Write)
    }

    #[track_caller]
    pub(crate) fn assert_generates(&self) {
        let report = self.generate();
        let messages: Vec<_> = report.diagnostics.iter().map(|diagnostic| &diagnostic.message).collect();
        assert_eq!(report.exit_code(), 0, "{messages:#?}");
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_symbolon"));
        command.args(arguments).current_dir(self.0.path()).env_clear();
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Every generated file's content and modification time.
    pub(crate) fn snapshot(&self) -> BTreeMap<String, (String, SystemTime)> {
        let state = |path: &str| (self.read(path), self.path(path).metadata().unwrap().modified().unwrap());
        files_under(self.0.path(), "generated").into_iter().map(|path| (path.clone(), state(&path))).collect()
    }
}
