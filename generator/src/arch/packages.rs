//! A context's packages and their dependencies, from Cargo's metadata.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Deserialize)]
pub(super) struct Package {
    pub(super) name: String,
    pub(super) manifest_path: PathBuf,
    pub(super) targets: Vec<Target>,
    dependencies: Vec<Dependency>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Target {
    pub(super) name: String,
    kind: Vec<String>,
    pub(super) src_path: PathBuf,
}

#[derive(Clone, Deserialize)]
pub(super) struct Dependency {
    pub(super) name: String,
    rename: Option<String>,
    /// `None` unless it is for tests or a build script.
    kind: Option<String>,
    pub(super) path: Option<PathBuf>,
}

impl Package {
    /// Those that the service itself is built with.
    pub(super) fn dependencies(&self) -> impl Iterator<Item = &Dependency> {
        self.dependencies.iter().filter(|dependency| dependency.kind.is_none())
    }

    /// The one that code calls `name`.
    pub(super) fn dependency(&self, name: &str) -> Option<&Dependency> {
        self.dependencies()
            .find(|dependency| dependency.rename.as_ref().unwrap_or(&dependency.name).replace('-', "_") == name)
    }
}

impl Target {
    pub(super) fn is_library(&self) -> bool {
        self.kind.iter().any(|kind| kind.ends_with("lib"))
    }

    pub(super) fn is_shipped(&self) -> bool {
        self.is_library() || self.kind == ["bin"]
    }
}
