//! Follows a path through aliases, globs, re-exports and `super::` to what it means.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::items::Words;
use super::modules::{ModuleId, Modules};
use super::packages::Package;
use super::vocabulary::{Sort, Vocabulary};
use crate::model::{Context, UnitId};

#[derive(Clone, PartialEq)]
pub(super) enum Meaning<'a> {
    Module(ModuleId),
    /// One of the context's own items, and whatever follows it in the path.
    Own(ModuleId, Words),
    Foreign(Foreign<'a>),
}

#[derive(Clone, PartialEq)]
pub(super) struct Foreign<'a> {
    pub(super) sort: Sort<'a>,
    /// The package's name, then the path within it.
    pub(super) words: Words,
    /// Some glob of that package may hold the name, or may not.
    pub(super) is_guess: bool,
}

impl Foreign<'_> {
    pub(super) fn has(&self, word: &str) -> bool {
        self.words[1..].iter().any(|own| own == word)
    }

    pub(super) fn ends_with(&self, tail: &[&str]) -> bool {
        self.words.len() > tail.len() && self.words[self.words.len() - tail.len()..] == *tail
    }
}

/// The names that are being looked up. Imports may lead in a circle, and by many ways to one place.
type Asked = HashSet<(ModuleId, Words)>;

/// One context's code.
pub(super) struct Service<'a> {
    pub(super) vocabulary: &'a Vocabulary<'a>,
    pub(super) context: &'a Context,
    pub(super) packages: &'a [Package],
    pub(super) modules: &'a Modules,
    /// The contracts that it may use.
    pub(super) units: HashSet<UnitId>,
    pub(super) globs: RefCell<HashMap<(ModuleId, Words), Vec<Meaning<'a>>>>,
}

impl<'a> Service<'a> {
    pub(super) fn new(
        vocabulary: &'a Vocabulary<'a>,
        context: &'a Context,
        packages: &'a [Package],
        modules: &'a Modules,
    ) -> Self {
        Self { vocabulary, context, packages, modules, units: vocabulary.units_of(context), globs: RefCell::default() }
    }

    /// All that `path` may mean in `module`. A glob means every foreign glob that it brings along.
    pub(super) fn resolve(&self, module: ModuleId, path: &[String]) -> Vec<Meaning<'a>> {
        self.follow(module, path, &mut Asked::new())
    }

    fn follow(&self, module: ModuleId, path: &[String], asked: &mut Asked) -> Vec<Meaning<'a>> {
        let Some((first, rest)) = path.split_first() else { return Vec::new() };
        let root = self.modules.all[module].root;
        match first.as_str() {
            "" => self.in_crate(module, rest, asked),
            "crate" => self.inside(root, rest, asked),
            "self" | "super" => self.inside(module, path, asked),
            _ => {
                let local = self.inside(module, path, asked);
                let is_certain =
                    |meaning: &Meaning<'_>| !matches!(meaning, Meaning::Foreign(Foreign { is_guess: true, .. }));
                if local.iter().any(is_certain) {
                    return local.into_iter().filter(is_certain).collect();
                }
                // `extern crate … as` at the root names a crate everywhere.
                let renamed = self.modules.all[root]
                    .facts
                    .aliases
                    .get(first)
                    .and_then(|paths| paths.iter().find(|path| path.len() == 2 && path[0].is_empty()));
                let in_crate =
                    self.in_crate(module, &[renamed.map_or(&path[..1], |path| &path[1..]), rest].concat(), asked);
                if in_crate.is_empty() { local } else { in_crate }
            }
        }
    }

    fn in_crate(&self, from: ModuleId, path: &[String], asked: &mut Asked) -> Vec<Meaning<'a>> {
        let Some((name, rest)) = path.split_first() else { return Vec::new() };
        let package = &self.packages[self.modules.all[from].package];
        let dependency = package.dependency(name);
        let is_it = |(of, library, _): &&(String, String, _)| {
            dependency.map_or(*of == package.name && library == name, |dependency| dependency.name == *of)
        };
        if let Some((.., root)) = self.modules.libraries.iter().find(is_it) {
            return self.inside(*root, rest, asked);
        }
        let foreign = |dependency| Foreign {
            sort: self.vocabulary.sort_of(dependency),
            words: [std::slice::from_ref(&dependency.name), rest].concat(),
            is_guess: false,
        };
        Vec::from_iter(dependency.map(foreign).map(Meaning::Foreign))
    }

    fn inside(&self, id: ModuleId, path: &[String], asked: &mut Asked) -> Vec<Meaning<'a>> {
        let (module, Some((first, rest))) = (&self.modules.all[id], path.split_first()) else {
            return vec![Meaning::Module(id)];
        };
        match first.as_str() {
            "self" => return self.inside(id, rest, asked),
            "super" => return module.parent.map(|parent| self.inside(parent, rest, asked)).unwrap_or_default(),
            _ if path.len() > 32 || !asked.insert((id, path.to_vec())) => return Vec::new(),
            _ => {}
        }
        let mut found = Vec::new();
        for child in module.children.iter().filter(|child| self.modules.all[**child].name == *first) {
            found.extend(self.inside(*child, rest, asked));
        }
        for target in module.facts.aliases.get(first).into_iter().flatten() {
            found.extend(self.follow(id, &[target, rest].concat(), asked));
        }
        found.extend(module.facts.defined.contains(first).then(|| Meaning::Own(id, path.to_vec())));
        if !found.is_empty() {
            return found;
        }
        found.extend((first == "*").then_some(Meaning::Module(id)));
        for (glob, _) in &module.facts.globs {
            for meaning in self.globbed(id, glob) {
                match meaning {
                    Meaning::Module(other) => found.extend(self.inside(other, path, asked)),
                    Meaning::Foreign(from) => found.push(Meaning::Foreign(Foreign {
                        words: [&from.words, path].concat(),
                        is_guess: first != "*",
                        ..from
                    })),
                    Meaning::Own(..) => {}
                }
            }
        }
        found
    }

    /// What a glob imports from. Each is worked out once, and is nothing while it is being so.
    fn globbed(&self, module: ModuleId, path: &Words) -> Vec<Meaning<'a>> {
        let key = (module, path.clone());
        if let Some(known) = self.globs.borrow().get(&key) {
            return known.clone();
        }
        self.globs.borrow_mut().insert(key.clone(), Vec::new());
        let mut meanings = self.resolve(module, path);
        meanings.retain(|meaning| !matches!(meaning, Meaning::Foreign(Foreign { is_guess: true, .. })));
        self.globs.borrow_mut().insert(key, meanings.clone());
        meanings
    }
}
