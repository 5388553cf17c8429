//! `gen --watch`: waiting for an input to change.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::config::{self, BROKER, CATALOGUE};
use crate::diagnostics::Diagnostics;
use crate::tree::Tree;

const INTERVAL: Duration = Duration::from_millis(250);

/// Each input's length and time, if it is there.
#[derive(PartialEq)]
pub(crate) struct Inputs(Vec<(PathBuf, Option<(u64, SystemTime)>)>);

impl Inputs {
    pub(crate) fn of(root: &Path) -> Self {
        let tree = Tree::Disk(root.to_owned());
        let includes = config::read(&tree, &mut Diagnostics::default()).map(|config| config.catalogue.include.clone());
        let under = |include: &String| {
            Vec::from_iter(
                tree.protos(include, usize::MAX).into_iter().flatten().map(|file| Path::new(include).join(file)),
            )
        };
        let paths = Vec::from_iter(
            includes.unwrap_or_default().iter().flat_map(under).chain([CATALOGUE, BROKER].map(PathBuf::from)),
        );
        let stamp = |path: &Path| root.join(path).metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok();
        Self(paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect())
    }

    pub(crate) fn wait_for_change(&self, root: &Path) {
        while *self == Self::of(root) {
            std::thread::sleep(INTERVAL);
        }
    }
}
