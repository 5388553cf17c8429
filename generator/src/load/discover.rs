//! Finds files under the include roots.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use globset::GlobBuilder;
use prost_reflect::DescriptorPool;

use crate::config::{Catalogue, Document};
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Span, Stop};
use crate::tree::Tree;

/// These win over a copy in an include root, as Google's files do.
pub(crate) const BUILT_IN: [(&str, &str); 3] = [
    ("symbolon/v1/checkpoint.proto", include_str!("../../proto/symbolon/v1/checkpoint.proto")),
    ("symbolon/v1/envelope.proto", include_str!("../../proto/symbolon/v1/envelope.proto")),
    ("symbolon/v1/options.proto", include_str!("../../proto/symbolon/v1/options.proto")),
];

pub(super) fn built_in(import: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(name, _)| *name == import).map(|(_, text)| *text)
}

pub(super) fn is_well_known(import: &str) -> bool {
    import.starts_with("google/protobuf/") && DescriptorPool::global().get_file_by_name(import).is_some()
}

pub(super) struct Roots<'a> {
    pub(super) project: &'a Tree,
    includes: &'a [String],
}

impl<'a> Roots<'a> {
    pub(super) fn new(
        project: &'a Tree,
        catalogue: &'a Document<Catalogue>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self, Stop> {
        let missing =
            catalogue.include.iter().filter(|include| !catalogue.owners.is_empty() && !project.is_folder(include));
        diagnostics.extend(missing.map(|include| {
            Diagnostic::new(Code::UnreadableFile, format!("the include root `{include}` is not a folder"))
                .at(catalogue.span(&["include", include]))
                .help("create it, or correct `include`, whose paths are relative to catalogue.json")
        }));
        diagnostics.checkpoint().map(|()| Self { project, includes: &catalogue.include })
    }

    /// The path from the project to an import, under the first root that has it.
    pub(super) fn find(&self, import: &str) -> Option<String> {
        let paths = self.includes.iter().map(|include| Path::new(include).join(import).to_string_lossy().into_owned());
        paths.map(|path| path.trim_start_matches("./").to_owned()).find(|path| self.project.has(path))
    }

    /// What "did you mean" may offer for an import path.
    pub(super) fn all_imports(&self) -> Vec<String> {
        let well_known: Vec<String> = DescriptorPool::global().files().map(|file| file.name().to_owned()).collect();
        let built_in = BUILT_IN.iter().map(|(name, _)| (*name).to_owned());
        built_in.chain(well_known).chain(self.walk("", usize::MAX).flatten()).collect()
    }

    /// The import paths of `.proto` files under `folder`.
    fn walk(&self, folder: &str, depth: usize) -> impl Iterator<Item = Result<String, String>> {
        let found = self
            .includes
            .iter()
            .flat_map(move |include| self.project.protos(&Path::new(include).join(folder).to_string_lossy(), depth));
        found.map(move |file| file.map(|file| if folder.is_empty() { file } else { format!("{folder}/{file}") }))
    }

    fn expand(&self, pattern: &str, span: &Span) -> Result<BTreeSet<String>, Diagnostic> {
        let no_match =
            |cause: String| Diagnostic::new(Code::NoMatchingFiles, format!("`{pattern}` {cause}")).at(span.clone());
        let pattern = pattern.trim_start_matches("./");
        if !Path::new(pattern).components().all(|step| matches!(step, Component::Normal(_))) {
            return Err(no_match("leaves the include roots".to_owned()));
        }
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        let glob = glob.map_err(|error| no_match(format!("is not a glob: {}", error.kind())))?;
        let matcher =
            globset::GlobSet::new([glob]).map_err(|error| no_match(format!("is not a glob: {}", error.kind())))?;

        // Only the folder that the pattern spells out is walked, since a root may be huge.
        let literal = &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len())];
        let folder = literal.rsplit_once('/').map_or("", |(folder, _)| folder);
        let depth = if pattern.contains("**") { usize::MAX } else { pattern[folder.len()..].matches('/').count() + 1 };
        let mut found = BTreeSet::new();
        for import in self.walk(folder, depth) {
            let import = import.map_err(|error| Diagnostic::new(Code::UnreadableFile, error).at(span.clone()))?;
            if matcher.is_match(&import) && built_in(&import).is_none() && !is_well_known(&import) {
                found.insert(import);
            }
        }
        if !found.is_empty() {
            return Ok(found);
        }
        let unmatched = no_match("matches no `.proto` file".to_owned());
        let without_root = self.includes.iter().find_map(|root| pattern.strip_prefix(root.as_str())?.strip_prefix('/'));
        Err(match without_root {
            Some(import) => {
                unmatched.help(format!("patterns are relative to an include root: did you mean `{import}`?"))
            }
            None if literal == pattern => unmatched.suggest(pattern, self.all_imports()),
            None => {
                let rest = &pattern[folder.len()..];
                let elsewhere = |import: String| Some(format!("{}{rest}", import.rsplit_once('/')?.0));
                unmatched.suggest(
                    pattern,
                    self.all_imports().into_iter().filter_map(elsewhere).filter(|other| other != pattern),
                )
            }
        })
    }
}

/// Each listed file's owner, by import path.
pub(super) fn owned_files(
    roots: &Roots<'_>,
    catalogue: &Document<Catalogue>,
    diagnostics: &mut Diagnostics,
) -> BTreeMap<String, String> {
    let mut owned = BTreeMap::new();
    for (name, owner) in &catalogue.owners {
        for pattern in &owner.files {
            let span = catalogue.span(&["owners", name, "files", pattern]);
            for import in roots.expand(pattern, &span).map_err(|problem| diagnostics.push(problem)).unwrap_or_default()
            {
                let first = owned.entry(import.clone()).or_insert_with(|| name.clone());
                if first != name {
                    let message = format!("`{import}` is claimed by both `{first}` and `{name}`");
                    diagnostics.push(Diagnostic::new(Code::FileClaimedTwice, message).at(span.clone()));
                }
            }
        }
    }
    owned
}
