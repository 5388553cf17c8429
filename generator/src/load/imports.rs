//! Follows imports from the owners' files.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use prost_types::FileDescriptorProto;
use rayon::prelude::*;

use super::discover::{Roots, built_in, is_well_known};
use super::{File, step};
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Source, Span, Stop};

pub(super) type Parsed = BTreeMap<String, (File, FileDescriptorProto)>;

/// Parses in waves, each in parallel: the owners' files, then what they import, and so on.
pub(super) fn parse_all(roots: &Roots<'_>, owned: BTreeMap<String, String>, diagnostics: &mut Diagnostics) -> Parsed {
    let mut wave: Vec<String> = owned.keys().cloned().collect();
    let mut seen: BTreeSet<String> = wave.iter().cloned().collect();
    let mut parsed = Parsed::new();
    let mut not_found = BTreeSet::new();
    while !wave.is_empty() {
        let results: Vec<_> = wave.par_iter().map(|import| open(roots, import, owned.get(import).cloned())).collect();
        for (import, result) in std::mem::take(&mut wave).into_iter().zip(results) {
            match result {
                Some(Ok((file, descriptor))) => {
                    let new =
                        |name: &&String| !seen.contains(*name) && seen.insert((*name).clone()) && !is_well_known(name);
                    wave.extend(descriptor.dependency.iter().filter(new).cloned());
                    parsed.insert(import, (file, descriptor));
                }
                Some(Err(problems)) => diagnostics.extend(problems),
                None if owned.contains_key(&import) => {
                    diagnostics.push(
                        Diagnostic::new(Code::UnreadableFile, format!("cannot read `{import}`"))
                            .at(Span::file(&import)),
                    );
                }
                None => drop(not_found.insert(import)),
            }
        }
    }

    let candidates = LazyCell::new(|| roots.all_imports());
    for (file, descriptor) in parsed.values() {
        for (index, import) in (0..).zip(&descriptor.dependency).filter(|(_, import)| not_found.contains(*import)) {
            let missing = Diagnostic::new(Code::ImportNotFound, format!("cannot find `{import}`"));
            diagnostics.push(
                missing.at(file.span(&[step::IMPORT, index]).narrow_to(import)).suggest(import, candidates.iter()),
            );
        }
    }
    parsed
}

fn open(
    roots: &Roots<'_>,
    import: &str,
    owner: Option<String>,
) -> Option<Result<(File, FileDescriptorProto), Vec<Diagnostic>>> {
    let source = match built_in(import) {
        Some(text) => Ok(Source::new(import, text.to_owned())),
        None => roots.project.read(&roots.find(import)?),
    };
    Some(source.map_err(|unreadable| vec![unreadable]).and_then(|source| {
        let mut descriptor = super::parse::parse(import, &source)?;
        let locations = descriptor.source_code_info.take().unwrap_or_default().location;
        Ok((File { owner, source, locations }, descriptor))
    }))
}

/// Import paths, each after all that it imports.
pub(super) fn order(parsed: &Parsed, diagnostics: &mut Diagnostics) -> Result<Vec<String>, Stop> {
    let mut graph = DiGraph::<&str, ()>::new();
    let nodes: BTreeMap<&str, _> = parsed.keys().map(|import| (import.as_str(), graph.add_node(import))).collect();
    for (import, (_, descriptor)) in parsed {
        let imported = descriptor.dependency.iter().filter_map(|imported| nodes.get(imported.as_str()));
        graph.extend_with_edges(imported.map(|imported| (nodes[import.as_str()], *imported)));
    }
    let mut order = Vec::new();
    for component in kosaraju_scc(&graph) {
        let together: BTreeSet<&str> = component.iter().map(|node| graph[*node]).collect();
        for import in &together {
            let (file, descriptor) = &parsed[*import];
            for (index, other) in
                (0..).zip(&descriptor.dependency).filter(|(_, other)| together.contains(other.as_str()))
            {
                let cycle = Diagnostic::new(Code::ImportCycle, format!("importing `{other}` leads back to `{import}`"));
                diagnostics.push(cycle.at(file.span(&[step::IMPORT, index]).narrow_to(other)));
            }
            order.push((*import).to_owned());
        }
    }
    diagnostics.checkpoint().map(|()| order)
}
