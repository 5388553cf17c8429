//! A context's crates as a tree of modules, each with its layer. Test code is left out.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;

use super::items::{Facts, is_test_only};
use super::packages::Package;
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Source, Span};

pub(super) type ModuleId = usize;

const MAX_BRACKETS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layer {
    Domain,
    Application,
    Adaptors,
    Messaging,
    Persistence,
    Root,
    Other,
}

impl Layer {
    /// The layer of a module or package of this name, inside one of layer `outer`.
    fn named(name: &str, outer: Self) -> Self {
        let inner = match name {
            "domain" => Self::Domain,
            "application" => Self::Application,
            "adaptors" | "adapters" | "infrastructure" => Self::Adaptors,
            "messaging" => Self::Messaging,
            "persistence" => Self::Persistence,
            "composition" | "composition_root" => Self::Root,
            _ => Self::Other,
        };
        match (outer, inner) {
            (Self::Root | Self::Other, _) | (Self::Adaptors, Self::Messaging | Self::Persistence) => inner,
            _ => outer,
        }
    }

    pub(super) fn is_adaptor(self) -> bool {
        matches!(self, Self::Adaptors | Self::Messaging | Self::Persistence)
    }
}

pub(super) struct Module {
    pub(super) name: String,
    pub(super) parent: Option<ModuleId>,
    pub(super) root: ModuleId,
    /// An index into the context's packages.
    pub(super) package: usize,
    pub(super) layer: Layer,
    pub(super) source: Arc<Source>,
    /// Where it is read from, and where its parent says so.
    pub(super) file: (PathBuf, Option<Span>),
    pub(super) children: Vec<ModuleId>,
    pub(super) facts: Facts,
}

#[derive(Default)]
pub(super) struct Modules {
    pub(super) all: Vec<Module>,
    /// Each package's library: its package's name, its own name and its root.
    pub(super) libraries: Vec<(String, String, ModuleId)>,
}

struct Reader<'a> {
    root: &'a Path,
    modules: Modules,
    diagnostics: &'a mut Diagnostics,
    /// A `#[path]` can lead in a circle.
    open: HashSet<PathBuf>,
}

impl Modules {
    pub(super) fn read(root: &Path, packages: &[Package], diagnostics: &mut Diagnostics) -> Self {
        let mut reader = Reader { root, modules: Self::default(), diagnostics, open: HashSet::new() };
        for (index, package) in packages.iter().enumerate() {
            let named = Layer::named(package.name.rsplit(['-', '_']).next().unwrap_or_default(), Layer::Other);
            for target in package.targets.iter().filter(|target| target.is_shipped()) {
                let is_layer = packages.len() > 1 && target.is_library() && named != Layer::Other;
                let id = reader.modules.all.len();
                let name = target.name.replace('-', "_");
                let module = Module {
                    name: name.clone(),
                    parent: None,
                    root: id,
                    package: index,
                    layer: if is_layer { named } else { Layer::Root },
                    source: Source::new("", String::new()),
                    file: (target.src_path.clone(), None),
                    children: Vec::new(),
                    facts: Facts::default(),
                };
                if reader.file(module, true).is_some() && target.is_library() {
                    reader.modules.libraries.push((package.name.clone(), name, id));
                }
            }
        }
        reader.modules
    }
}

pub(super) fn span(source: &Arc<Source>, tokens: proc_macro2::Span) -> Span {
    let [start, end] = [tokens.start(), tokens.end()].map(|at| source.offset_of_character(at.line, at.column));
    source.span(start..end)
}

/// The path from the project, which a context's folder may lie outside of.
pub(super) fn shown(root: &Path, path: &Path) -> String {
    let found = root.ancestors().enumerate().find_map(|(ups, ancestor)| Some((ups, path.strip_prefix(ancestor).ok()?)));
    found.map_or_else(|| path.display().to_string(), |(ups, rest)| "../".repeat(ups) + &rest.to_string_lossy())
}

impl Reader<'_> {
    /// `owns_folder` is for a file whose modules lie beside it, as those of `mod.rs` do.
    fn file(&mut self, mut module: Module, owns_folder: bool) -> Option<ModuleId> {
        let path = module.file.0.canonicalize().unwrap_or_else(|_| module.file.0.clone());
        let parsed = Source::read(self.root, &shown(self.root, &path)).and_then(|source| Ok((parse(&source)?, source)));
        let (file, source) = parsed.map_err(|problem| self.diagnostics.push(problem)).ok()?;
        if is_test_only(&file.attrs) || !self.open.insert(path.clone()) {
            return None;
        }
        let beside = path.parent().unwrap_or(&path).to_owned();
        let folder = if owns_folder { beside.clone() } else { beside.join(&module.name) };
        module.source = source;
        module.file.0 = path.clone();
        let id = self.add(module, &file.items, &folder, &beside);
        self.open.remove(&path);
        Some(id)
    }

    fn add(&mut self, module: Module, items: &[syn::Item], folder: &Path, beside: &Path) -> ModuleId {
        let id = self.modules.all.len();
        self.modules.all.push(Module { facts: Facts::of(items), ..module });
        for item in items {
            let child = match item {
                syn::Item::Mod(declared) if !is_test_only(&declared.attrs) => {
                    self.declared(id, declared, folder, beside)
                }
                syn::Item::Macro(called) if called.mac.path.is_ident("include") => self.included(id, &called.mac),
                _ => None,
            };
            self.modules.all[id].children.extend(child);
        }
        id
    }

    fn child(&self, parent: ModuleId, name: String, at: proc_macro2::Span) -> Module {
        let Module { root, package, layer, source, file, .. } = &self.modules.all[parent];
        let layer = Layer::named(&name, *layer);
        let file = (file.0.clone(), Some(span(source, at)));
        let parent = Some(parent);
        let source = Arc::clone(source);
        Module {
            name,
            parent,
            root: *root,
            package: *package,
            layer,
            source,
            file,
            children: Vec::new(),
            facts: Facts::default(),
        }
    }

    fn declared(
        &mut self,
        parent: ModuleId,
        declared: &syn::ItemMod,
        folder: &Path,
        beside: &Path,
    ) -> Option<ModuleId> {
        let mut module = self.child(parent, declared.ident.unraw().to_string(), declared.ident.span());
        let chosen =
            declared.attrs.iter().find_map(|attribute| match &attribute.meta.require_name_value().ok()?.value {
                syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) if attribute.path().is_ident("path") => {
                    Some(path.value())
                }
                _ => None,
            });
        let own_folder = folder.join(chosen.as_ref().unwrap_or(&module.name));
        if let Some((_, items)) = &declared.content {
            return Some(self.add(module, items, &own_folder, &own_folder));
        }
        let flat = folder.join(format!("{}.rs", module.name));
        let owns_folder = chosen.is_some() || !flat.exists();
        module.file.0 =
            chosen.map_or_else(|| if owns_folder { own_folder.join("mod.rs") } else { flat }, |path| beside.join(path));
        self.file(module, owns_folder)
    }

    /// An included file is read as a module that shares all names with its parent.
    fn included(&mut self, parent: ModuleId, called: &syn::Macro) -> Option<ModuleId> {
        let path: syn::LitStr = called.parse_body().ok()?;
        let mut module = self.child(parent, format!("include {}", path.value()), path.span());
        module.layer = self.modules.all[parent].layer;
        module.file.0 = module.file.0.with_file_name(path.value());
        let name = module.name.clone();
        let id = self.file(module, true)?;
        self.modules.all[id].facts.globs.push((vec!["super".to_owned()], path.span()));
        self.modules.all[parent].facts.globs.push((vec![name], path.span()));
        Some(id)
    }
}

fn parse(source: &Arc<Source>) -> Result<syn::File, Diagnostic> {
    let refuse = |message: String, at| Diagnostic::new(Code::UnreadableService, message).at(span(source, at));
    let mut pending = vec![(source.text.parse::<TokenStream>().unwrap_or_default(), 0)];
    while let Some((tokens, depth)) = pending.pop() {
        for token in tokens {
            match token {
                TokenTree::Group(group) if depth == MAX_BRACKETS => {
                    return Err(refuse(
                        format!("brackets are nested deeper than the limit of {MAX_BRACKETS}"),
                        group.span_open(),
                    ));
                }
                TokenTree::Group(group) => pending.push((group.stream(), depth + 1)),
                _ => {}
            }
        }
    }
    syn::parse_file(&source.text).map_err(|error| refuse(format!("this is not Rust: {error}"), error.span()))
}
