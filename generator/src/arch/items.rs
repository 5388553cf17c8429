//! What one module's own code declares and mentions, before any name is resolved.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

pub(super) type Words = Vec<String>;

#[derive(Default)]
pub(super) struct Facts {
    pub(super) defined: HashSet<String>,
    /// What a `use` or a type alias makes a name stand for. A `use` inside a function counts for
    /// its whole module, so a name may have several meanings.
    pub(super) aliases: HashMap<String, Vec<Words>>,
    pub(super) globs: Vec<(Words, Span)>,
    pub(super) mentions: Vec<Mention>,
    /// The names of variables, which hide imported ones.
    pub(super) variables: HashSet<String>,
    pub(super) impls: Vec<Impl>,
    pub(super) types: Vec<Declared>,
    pub(super) calls: Vec<MethodCall>,
    /// Functions that are declared with a closure among their parameters, or are called with one.
    pub(super) callbacks: Vec<(String, Span)>,
    pub(super) strings: Vec<(String, Span)>,
}

pub(super) struct Mention {
    pub(super) words: Words,
    pub(super) span: Span,
    pub(super) place: Place,
    /// An index into [`Facts::impls`].
    pub(super) within: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Use,
    Alias,
    /// In the definition of this index into [`Facts::types`].
    Field(usize),
    /// The trait of an `impl`.
    Implemented,
    /// A struct that is being built.
    Literal,
    Value,
    Type,
}

pub(super) struct Impl {
    pub(super) of: Words,
    pub(super) implements: Option<Words>,
}

pub(super) struct Declared {
    pub(super) name: String,
    pub(super) span: Span,
    /// Its fields or variants.
    pub(super) members: Vec<String>,
    pub(super) is_enum: bool,
}

pub(super) struct MethodCall {
    /// Empty unless the receiver is a plain path.
    pub(super) receiver: Words,
    pub(super) method: String,
    pub(super) span: Span,
    pub(super) within: Option<usize>,
}

impl Facts {
    pub(super) fn of(items: &[syn::Item]) -> Self {
        let mut collector = Collector { facts: Self::default(), place: Place::Type, within: None, depth: 0 };
        items.iter().for_each(|item| collector.visit_item(item));
        collector.facts
    }
}

/// `#[test]`, `#[cfg(test)]` and `#[cfg(all(test, …))]`.
pub(super) fn is_test_only(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().any(|attribute| match &attribute.meta {
        syn::Meta::List(list) if list.path.is_ident("cfg") => {
            let condition = list.tokens.to_string().replace(' ', "");
            condition == "test" || condition.starts_with("all(test,")
        }
        meta => meta.path().segments.last().is_some_and(|last| last.ident == "test"),
    })
}

fn words(path: &syn::Path) -> Words {
    let root = path.leading_colon.map(|_| String::new());
    root.into_iter().chain(path.segments.iter().map(|segment| segment.ident.unraw().to_string())).collect()
}

struct Collector {
    facts: Facts,
    place: Place,
    within: Option<usize>,
    /// How many items enclose this one.
    depth: usize,
}

impl Collector {
    fn mention(&mut self, words: Words, span: Span, place: Place) {
        self.facts.mentions.push(Mention { words, span, place, within: self.within });
    }

    fn at(&mut self, place: Place, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.place, place);
        visit(self);
        self.place = outer;
    }

    fn import(&mut self, mut path: Words, tree: &syn::UseTree) {
        let (name, alias) = match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.unraw().to_string());
                return self.import(path, &step.tree);
            }
            syn::UseTree::Group(group) => return group.items.iter().for_each(|item| self.import(path.clone(), item)),
            syn::UseTree::Glob(glob) => {
                self.facts.globs.push((path.clone(), glob.span()));
                return self.mention(path.into_iter().chain(["*".to_owned()]).collect(), glob.span(), Place::Use);
            }
            syn::UseTree::Name(leaf) => (&leaf.ident, None),
            syn::UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.unraw().to_string())),
        };
        path.extend((name != "self").then(|| name.unraw().to_string()));
        self.facts.aliases.entry(alias.or(path.last().cloned()).unwrap_or_default()).or_default().push(path.clone());
        self.mention(path, name.span(), Place::Use);
    }

    fn declare(&mut self, name: &syn::Ident, members: Vec<String>, is_enum: bool, visit: impl FnOnce(&mut Self)) {
        self.facts.types.push(Declared { name: name.unraw().to_string(), span: name.span(), members, is_enum });
        self.at(Place::Field(self.facts.types.len() - 1), visit);
    }

    /// A macro's input need not parse, so its paths are picked out of its tokens.
    fn scan(&mut self, tokens: TokenStream) {
        let (mut path, mut colons, mut after_dot): (Option<(Words, Span)>, _, _) = (None, 0, false);
        for token in tokens.into_iter().map(Some).chain([None]) {
            match (&token, &mut path) {
                (Some(TokenTree::Punct(colon)), _) if colon.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                (Some(TokenTree::Ident(word)), Some((words, span))) if colons == 2 => {
                    words.push(word.unraw().to_string());
                    *span = span.join(word.span()).unwrap_or(*span);
                }
                _ => {
                    // One colon follows a field's name.
                    if let Some((words, span)) = path.take().filter(|(words, _)| words.len() > 1 || colons != 1) {
                        self.mention(words, span, if self.place == Place::Type { Place::Value } else { self.place });
                    }
                    match &token {
                        Some(TokenTree::Ident(word)) if !after_dot => {
                            path = Some((vec![word.unraw().to_string()], word.span()))
                        }
                        Some(TokenTree::Group(group)) => self.scan(group.stream()),
                        Some(TokenTree::Literal(text)) => self.visit_lit(&syn::Lit::new(text.clone())),
                        _ => {}
                    }
                }
            }
            colons = 0;
            after_dot = matches!(&token, Some(TokenTree::Punct(dot)) if dot.as_char() == '.');
        }
    }
}

impl<'ast> Visit<'ast> for Collector {
    fn visit_item(&mut self, item: &'ast syn::Item) {
        use syn::Item;
        let (attributes, name) = match item {
            Item::Const(item) => (&item.attrs, Some(&item.ident)),
            Item::Enum(item) => (&item.attrs, Some(&item.ident)),
            Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
            Item::Static(item) => (&item.attrs, Some(&item.ident)),
            Item::Struct(item) => (&item.attrs, Some(&item.ident)),
            Item::Trait(item) => (&item.attrs, Some(&item.ident)),
            Item::Type(item) => (&item.attrs, Some(&item.ident)),
            Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
            Item::ExternCrate(item) => (&item.attrs, None),
            Item::Impl(item) => (&item.attrs, None),
            Item::Use(item) => (&item.attrs, None),
            // A module inside a function is read as a part of this one.
            Item::Mod(item) if self.depth > 0 => (&item.attrs, None),
            _ => return,
        };
        if !is_test_only(attributes) {
            self.facts.defined.extend(name.map(|name| name.unraw().to_string()));
            self.depth += 1;
            visit::visit_item(self, item);
            self.depth -= 1;
        }
    }

    fn visit_item_use(&mut self, item: &'ast syn::ItemUse) {
        self.import(Vec::from_iter(item.leading_colon.map(|_| String::new())), &item.tree);
    }

    fn visit_item_extern_crate(&mut self, item: &'ast syn::ItemExternCrate) {
        let path = vec![String::new(), item.ident.to_string()];
        self.facts
            .aliases
            .entry(item.rename.as_ref().map_or(&item.ident, |(_, alias)| alias).to_string())
            .or_default()
            .push(path.clone());
        self.mention(path, item.ident.span(), Place::Use);
    }

    fn visit_item_type(&mut self, item: &'ast syn::ItemType) {
        let first = self.facts.mentions.len();
        self.at(Place::Alias, |collector| collector.visit_type(&item.ty));
        let parts = self.facts.mentions[first..].iter().map(|mention| mention.words.clone());
        self.facts.aliases.entry(item.ident.unraw().to_string()).or_default().extend(parts);
    }

    fn visit_item_struct(&mut self, item: &'ast syn::ItemStruct) {
        let fields = item.fields.iter().filter_map(|field| Some(field.ident.as_ref()?.unraw().to_string())).collect();
        self.declare(&item.ident, fields, false, |collector| visit::visit_item_struct(collector, item));
    }

    fn visit_item_enum(&mut self, item: &'ast syn::ItemEnum) {
        let variants = item.variants.iter().map(|variant| variant.ident.to_string()).collect();
        self.declare(&item.ident, variants, true, |collector| visit::visit_item_enum(collector, item));
    }

    fn visit_item_impl(&mut self, item: &'ast syn::ItemImpl) {
        let implemented = item.trait_.as_ref().map(|(path, _)| path);
        let of = if let syn::Type::Path(ty) = &*item.self_ty { words(&ty.path) } else { Words::new() };
        self.facts.impls.push(Impl { of, implements: implemented.map(words) });
        let outer = self.within.replace(self.facts.impls.len() - 1);
        self.at(Place::Implemented, |collector| implemented.into_iter().for_each(|path| collector.visit_path(path)));
        self.visit_generics(&item.generics);
        self.visit_type(&item.self_ty);
        item.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
        let is_shipped =
            |member: &&syn::ImplItem| !matches!(member, syn::ImplItem::Fn(function) if is_test_only(&function.attrs));
        item.items.iter().filter(is_shipped).for_each(|member| self.visit_impl_item(member));
        self.within = outer;
    }

    fn visit_signature(&mut self, signature: &'ast syn::Signature) {
        let first = self.facts.mentions.len();
        visit::visit_signature(self, signature);
        let is_closure = |mention: &Mention| {
            mention
                .words
                .last()
                .is_some_and(|last| ["Fn", "FnMut", "FnOnce"].contains(&last.trim_start_matches("Async")))
        };
        if self.facts.mentions[first..].iter().any(is_closure) {
            self.facts.callbacks.push((signature.ident.to_string(), signature.ident.span()));
        }
    }

    fn visit_expr(&mut self, expression: &'ast syn::Expr) {
        let has_closure = |arguments: &syn::punctuated::Punctuated<syn::Expr, _>| {
            arguments.iter().any(|argument| matches!(argument, syn::Expr::Closure(_)))
        };
        match expression {
            syn::Expr::MethodCall(call) => {
                let method = call.method.unraw().to_string();
                let span = call.method.span();
                let receiver = match &*call.receiver {
                    syn::Expr::Path(plain) => words(&plain.path),
                    syn::Expr::Struct(built) => words(&built.path),
                    _ => Words::new(),
                };
                self.facts.callbacks.extend(has_closure(&call.args).then(|| (method.clone(), span)));
                self.facts.calls.push(MethodCall { receiver, method, span, within: self.within });
            }
            syn::Expr::Call(syn::ExprCall { func, args, .. })
                if let syn::Expr::Path(called) = &**func
                    && has_closure(args) =>
            {
                self.facts
                    .callbacks
                    .extend(called.path.segments.last().map(|last| (last.ident.to_string(), last.ident.span())));
            }
            _ => {}
        }
        let place = if matches!(expression, syn::Expr::Struct(_)) { Place::Literal } else { Place::Value };
        self.at(place, |collector| visit::visit_expr(collector, expression));
    }

    fn visit_type(&mut self, ty: &'ast syn::Type) {
        let place = if matches!(self.place, Place::Field(_) | Place::Alias) { self.place } else { Place::Type };
        self.at(place, |collector| visit::visit_type(collector, ty));
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        let ends = path.segments.first().zip(path.segments.last());
        let span =
            ends.and_then(|(first, last)| first.ident.span().join(last.ident.span())).unwrap_or_else(Span::call_site);
        self.mention(words(path), span, self.place);
        visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &'ast syn::Visibility) {}

    fn visit_pat_ident(&mut self, pattern: &'ast syn::PatIdent) {
        self.facts.variables.insert(pattern.ident.unraw().to_string());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_macro(&mut self, called: &'ast syn::Macro) {
        self.visit_path(&called.path);
        self.scan(called.tokens.clone());
    }

    fn visit_attribute(&mut self, attribute: &'ast syn::Attribute) {
        match &attribute.meta {
            syn::Meta::List(list) if list.path.is_ident("derive") || list.path.is_ident("cfg_attr") => {
                self.scan(list.tokens.clone())
            }
            meta if meta.path().segments.len() > 1 => self.visit_path(meta.path()),
            _ => {}
        }
    }

    fn visit_lit_str(&mut self, text: &'ast syn::LitStr) {
        self.facts.strings.push((text.value(), text.span()));
    }
}
