//! What `tests/scripts/bindings` has built.

use std::path::PathBuf;

use crate::real::repository;

#[derive(Clone, Copy, Debug)]
pub enum Language {
    Python,
    Go,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Go => "go",
        }
    }

    pub fn project(self, name: &str) -> PathBuf {
        repository().join(format!("target/bindings/{name}-{}", self.name()))
    }

    /// With its arguments.
    pub fn program(self, name: &str) -> Vec<PathBuf> {
        let paths = match self {
            Self::Python => vec!["target/python/bin/python".to_owned(), format!("tests/bindings/python/{name}.py")],
            Self::Go => vec![format!("target/bindings/go/bin/{name}")],
        };
        paths.iter().map(|path| repository().join(path)).collect()
    }
}
