//! Gives every type, field and kind its Rust name and module, once.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::idents::{Scope, camel, escape, snake, unescape};
use crate::model::{Message, Model, Type, TypeId, Unit, UnitId};

pub(crate) struct Layout<'a> {
    pub(super) model: &'a Model,
    pub(crate) units: Vec<UnitLayout>,
    /// By [`TypeId`].
    pub(super) types: Vec<TypeNames>,
}

pub(crate) struct UnitLayout {
    /// In order of path.
    pub(super) packages: Vec<Package>,
    /// Beside [`Unit::kinds`].
    pub(crate) kinds: Vec<KindNames>,
    pub(super) queries_port: String,
    pub(crate) commands_port: String,
}

pub(crate) struct KindNames {
    pub(crate) function: String,
    pub(super) constant: String,
    pub(crate) handler: String,
}

pub(super) struct Package {
    pub(super) unit: UnitId,
    /// From the model crate's root.
    pub(super) path: Vec<String>,
    /// Wire types are not nested: a package is one module of `wire`.
    pub(super) wire_module: String,
    pub(super) types: Vec<TypeId>,
    pub(super) module: Module,
}

/// A package, or what is declared inside a message.
#[derive(Default)]
pub(super) struct Module {
    /// Such as `v1::plan::`, from the crate's root.
    pub(super) prefix: String,
    pub(super) scope: Scope,
    pub(super) items: Vec<Item>,
}

/// A type and the module of what it declares. A shared message may be left out and its module not.
pub(super) struct Item {
    pub(super) id: Option<TypeId>,
    pub(super) inner: Option<(String, Module)>,
}

#[derive(Clone, Default)]
pub(super) struct TypeNames {
    /// Its module's [`Module::prefix`].
    pub(super) prefix: String,
    pub(super) ident: String,
    pub(super) wire_module: String,
    pub(super) wire_ident: String,
    /// Beside [`Message::fields`].
    pub(super) fields: Vec<String>,
    pub(super) oneofs: Vec<OneofNames>,
}

#[derive(Clone, Default)]
pub(super) struct OneofNames {
    pub(super) field: String,
    pub(super) prefix: String,
    pub(super) ident: String,
    pub(super) variants: Vec<String>,
}

impl<'a> Layout<'a> {
    pub(crate) fn new(model: &'a Model) -> Self {
        let laid_out: Vec<_> =
            model.units.par_iter().enumerate().map(|(id, unit)| lay_out_unit(model, id, unit)).collect();
        let mut layout = Self { model, units: Vec::new(), types: vec![TypeNames::default(); model.types.len()] };
        for (unit, named) in laid_out {
            layout.units.push(unit);
            named.into_iter().for_each(|(id, names)| layout.types[id] = names);
        }
        layout
    }
}

impl Package {
    pub(super) fn plain_file(&self) -> String {
        let words: Vec<&str> = self.path.iter().map(|word| unescape(word)).collect();
        format!("packages/{}.rs", if words.is_empty() { "_".to_owned() } else { words.join(".") })
    }

    pub(super) fn has_messages(&self, model: &Model) -> bool {
        self.types.iter().any(|id| model.types[*id].message().is_some())
    }
}

/// `practice.v1` of the owner `practice` is `v1`. Any other package keeps all of its words.
fn package_path(package: &str, owner: &str) -> Vec<String> {
    let words = package.split('.').filter(|word| !word.is_empty()).map(snake);
    let mut path: Vec<String> =
        words.enumerate().filter(|(index, word)| *index > 0 || word != owner).map(|(_, word)| escape(word)).collect();
    if let Some(first) = path.first_mut().filter(|first| *first == "ports") {
        first.push('_');
    }
    path
}

fn lay_out_unit(model: &Model, id: UnitId, unit: &Unit) -> (UnitLayout, Vec<(TypeId, TypeNames)>) {
    let mut by_package: BTreeMap<&str, Vec<TypeId>> = BTreeMap::new();
    unit.types.iter().for_each(|ty| by_package.entry(&model.types[*ty].package).or_default().push(*ty));
    let mut by_path: BTreeMap<Vec<String>, Vec<TypeId>> = BTreeMap::new();
    by_package
        .into_iter()
        .for_each(|(package, types)| by_path.entry(package_path(package, &unit.name)).or_default().extend(types));

    let mut scopes: BTreeMap<Vec<String>, Scope> = [(Vec::new(), Scope::with(&["ports"]))].into();
    for path in by_path.keys() {
        for (depth, word) in path.iter().enumerate() {
            let scope = scopes.entry(path[..depth].to_vec()).or_default();
            if !scope.has(unescape(word)) {
                scope.claim(unescape(word).to_owned());
            }
        }
    }
    let mut wire_modules = Scope::default();
    let mut packages: Vec<Package> = (by_path.into_iter())
        .map(|(path, types)| {
            let wire_module = wire_modules.claim(snake(&format!(
                "package_{}",
                path.iter().map(|word| unescape(word)).collect::<Vec<_>>().join("_")
            )));
            let prefix = path.iter().flat_map(|word| [word, "::"]).collect();
            let module = Module { prefix, scope: scopes.remove(&path).unwrap_or_default(), items: Vec::new() };
            Package { unit: id, path, wire_module, types, module }
        })
        .collect();
    let named = packages.par_iter_mut().flat_map_iter(|package| name_package(model, package)).collect();

    // The contract's own types keep their names, and generated traits give way.
    let mut unused_root = Scope::default();
    let root = packages
        .first_mut()
        .filter(|package| package.path.is_empty())
        .map_or(&mut unused_root, |package| &mut package.module.scope);
    let mut functions = Scope::default();
    let kinds = unit.kinds.iter().map(|kind| {
        let function = functions.claim(snake(&kind.name));
        KindNames {
            constant: unescape(&function).to_uppercase(),
            handler: root
                .claim(camel(&kind.name) + if kind.role == symbolon_wire::Role::View { "View" } else { "Handler" }),
            function,
        }
    });
    let kinds = kinds.collect();
    let queries_port = root.claim(camel(&unit.name) + "Queries");
    let commands_port = root.claim(camel(&unit.name) + "Commands");
    (UnitLayout { packages, kinds, queries_port, commands_port }, named)
}

/// The declarations of one Protobuf scope, by package and name.
#[derive(Default)]
struct Declared<'a> {
    id: Option<TypeId>,
    inner: BTreeMap<(&'a str, &'a str), Declared<'a>>,
}

fn name_package(model: &Model, package: &mut Package) -> BTreeMap<TypeId, TypeNames> {
    let mut root = Declared::default();
    for id in &package.types {
        let ty = &model.types[*id];
        ty.local_name()
            .split('.')
            .fold(&mut root, |outer, name| outer.inner.entry((name, &ty.package)).or_default())
            .id = Some(*id);
    }
    let mut named = BTreeMap::new();
    name_module(&model.types, root, &mut package.module, &mut named);
    let mut wire_scope = Scope::default();
    for (id, names) in named.iter_mut().filter(|(id, _)| model.types[**id].message().is_some()) {
        names.wire_ident = wire_scope.claim(camel(model.types[*id].local_name()));
        names.wire_module.clone_from(&package.wire_module);
    }
    named
}

fn name_module(types: &[Type], declared: Declared<'_>, module: &mut Module, named: &mut BTreeMap<TypeId, TypeNames>) {
    let mut declared: Vec<_> =
        declared.inner.into_iter().map(|((name, _), inner)| (camel(name), name, inner)).collect();
    // Of names that collide, one that needs no conversion keeps its spelling.
    declared.sort_by(|a, b| (&a.0, a.0 != a.1).cmp(&(&b.0, b.0 != b.1)));
    for (converted, _, declared) in declared {
        let id = declared.id;
        let mut names =
            TypeNames { prefix: module.prefix.clone(), ident: module.scope.claim(converted), ..TypeNames::default() };
        let message = id.and_then(|id| types[id].message());
        let mut inner =
            (!declared.inner.is_empty() || message.is_some_and(|message| !message.oneofs.is_empty())).then(|| {
                let ident = module.scope.claim(snake(&names.ident));
                let mut inner = Module { prefix: format!("{}{ident}::", module.prefix), ..Module::default() };
                name_module(types, declared, &mut inner, named);
                (ident, inner)
            });
        if let Some(message) = message {
            name_members(message, &mut names, inner.as_mut().map(|(_, inner)| inner));
        }
        named.extend(id.map(|id| (id, names)));
        module.items.push(Item { id, inner });
    }
}

fn name_members(message: &Message, names: &mut TypeNames, inner: Option<&mut Module>) {
    let mut fields = Scope::default();
    names.fields = message.fields.iter().map(|field| fields.claim(snake(&field.name))).collect();
    let Some(inner) = inner else { return };
    let mut wire_enums = Scope::default();
    for oneof in &message.oneofs {
        // prost-build names a oneof's enum after its field, so that must be unique in both cases.
        let mut field = fields.claim(snake(&oneof.name));
        while wire_enums.has(&camel(unescape(&field))) {
            field = fields.claim(snake(&oneof.name));
        }
        wire_enums.claim(camel(unescape(&field)));
        let mut variants = Scope::default();
        let variants = oneof.members.iter().map(|member| variants.claim(camel(&member.name))).collect();
        names.oneofs.push(OneofNames {
            field,
            prefix: inner.prefix.clone(),
            ident: inner.scope.claim(camel(&oneof.name)),
            variants,
        });
    }
}
