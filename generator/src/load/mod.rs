//! From the catalogue's file lists to one linked pool of descriptors.

mod discover;
mod imports;
mod link;
mod nesting;
mod parse;

use std::collections::BTreeMap;
use std::sync::Arc;

use prost_reflect::{DescriptorPool, FileDescriptor};
use prost_types::source_code_info::Location;

use crate::config::Config;
use crate::diagnostics::{Diagnostics, Source, Span, Stop};
use crate::tree::Tree;
pub(crate) use discover::BUILT_IN;

/// Field numbers in `descriptor.proto`, which are the steps of a source location's path.
pub(crate) mod step {
    pub(crate) const NAME: i32 = 1;
    pub(crate) const PACKAGE: i32 = 2;
    pub(crate) const IMPORT: i32 = 3;
    pub(crate) const SYNTAX: i32 = 12;
    pub(crate) const FIELD_TYPE_NAME: i32 = 6;
    pub(crate) const MESSAGE_OPTIONS: i32 = 7;
}

pub(crate) struct Contracts {
    pub(crate) pool: DescriptorPool,
    /// By import path. `google/protobuf/*` is in the pool alone.
    pub(crate) files: BTreeMap<String, File>,
}

pub(crate) struct File {
    /// `None` for a shared file.
    pub(crate) owner: Option<String>,
    pub(crate) source: Arc<Source>,
    /// Sorted by path. They stay out of the pool, which would copy them three times.
    locations: Vec<Location>,
}

pub(crate) fn contracts(tree: &Tree, config: &Config, diagnostics: &mut Diagnostics) -> Result<Contracts, Stop> {
    let roots = discover::Roots::new(tree, &config.catalogue, diagnostics)?;
    let owned = discover::owned_files(&roots, &config.catalogue, diagnostics);
    let parsed = imports::parse_all(&roots, owned, diagnostics);
    diagnostics.checkpoint()?;
    let order = imports::order(&parsed, diagnostics)?;
    link::link(parsed, &order, diagnostics)
}

impl File {
    fn location(&self, path: &[i32]) -> Option<&Location> {
        self.locations.binary_search_by(|location| location.path[..].cmp(path)).ok().map(|index| &self.locations[index])
    }

    fn span_of(&self, location: &Location) -> Span {
        let offset =
            |line: i32, column: i32| self.source.offset(line.unsigned_abs() as usize, column.unsigned_abs() as usize);
        self.source.span(match location.span[..] {
            [line, start, end] => offset(line, start)..offset(line, end),
            [line, start, last_line, end] => offset(line, start)..offset(last_line, end),
            _ => 0..0,
        })
    }

    /// The innermost part of `path` that was written out.
    fn span(&self, path: &[i32]) -> Span {
        let location = (0..=path.len()).rev().find_map(|length| self.location(&path[..length]));
        location.map_or_else(|| self.source.span(0..0), |location| self.span_of(location))
    }
}

impl Contracts {
    pub(crate) fn owner_of(&self, file: &FileDescriptor) -> Option<&str> {
        self.files.get(file.name())?.owner.as_deref()
    }

    /// Where a descriptor, or the part of it that `steps` lead to, was written.
    pub(crate) fn span(&self, file: &FileDescriptor, path: &[i32], steps: &[i32]) -> Span {
        self.files.get(file.name()).map_or_else(|| Span::file(file.name()), |file| file.span(&[path, steps].concat()))
    }

    /// The `option` statement of a message that sets `symbolon.v1.<option>`.
    pub(crate) fn option_span(&self, file: &FileDescriptor, message: &[i32], option: &str, key: &str) -> Span {
        let prefix = [message, &[step::MESSAGE_OPTIONS]].concat();
        let statements: Vec<Span> = (self.files.get(file.name()).into_iter())
            .flat_map(|file| {
                let from = file.locations.partition_point(|location| location.path < prefix);
                let within = file.locations[from..].iter().take_while(|location| location.path.starts_with(&prefix));
                within.map(|location| file.span_of(location))
            })
            .filter(|span| span.text().contains(&format!("{option})")))
            .collect();
        let best = statements.iter().find(|span| span.text().contains(key)).or(statements.first());
        best.cloned().unwrap_or_else(|| self.span(file, message, &[step::NAME]))
    }

    /// The comments before and beside each declaration of one file, by its path.
    pub(crate) fn comments<'a>(&'a self, file: &FileDescriptor) -> impl Fn(&[i32]) -> String + use<'a> {
        let file = self.files.get(file.name());
        move |path| match file.and_then(|file| file.location(path)) {
            Some(Location { leading_comments: Some(before), trailing_comments: Some(beside), .. }) => {
                format!("{before}\n{beside}")
            }
            Some(location) => {
                location.leading_comments.clone().or_else(|| location.trailing_comments.clone()).unwrap_or_default()
            }
            None => String::new(),
        }
    }
}
