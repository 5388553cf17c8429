//! What one context's bindings hold, and the name of each thing.
//!
//! A unit is one flat module, since units form no circle while their packages may.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use symbolon_wire::{Role, Visibility};

use crate::model::{Context, EnumValue, Field, Kind, Model, Oneof, Shape, Type, TypeId, UnitId};
use crate::render::rust::{Scope, camel};

/// How one language writes names.
pub(super) struct Dialect {
    /// These get an underscore after them: of modules, and of anything else.
    pub(super) reserved_modules: &'static str,
    pub(super) reserved: &'static str,
    /// The case of a field or a method.
    pub(super) member: fn(&str) -> String,
    /// From an enum's name and its value's: a constant's name, and whether it stands in the module's scope.
    pub(super) constant: fn(&str, &str) -> (String, bool),
}

pub(super) struct Layout<'a> {
    pub(super) model: &'a Model,
    pub(super) modules: BTreeMap<UnitId, Module<'a>>,
    pub(super) names: HashMap<TypeId, String>,
}

#[derive(Default)]
pub(super) struct Module<'a> {
    pub(super) name: String,
    pub(super) owner: &'a str,
    pub(super) enums: Vec<Enum<'a>>,
    pub(super) messages: Vec<Message<'a>>,
    pub(super) client: String,
    pub(super) requests: Vec<Offered<'a>>,
    pub(super) events: Vec<Offered<'a>>,
    /// The members of the owner's reply envelope.
    pub(super) replies: BTreeSet<u32>,
}

pub(super) struct Enum<'a> {
    pub(super) name: String,
    pub(super) ty: &'a Type,
    pub(super) values: Vec<(String, &'a EnumValue)>,
}

pub(super) struct Message<'a> {
    pub(super) name: String,
    pub(super) ty: &'a Type,
    pub(super) fields: Vec<(String, &'a Field)>,
    pub(super) choices: Vec<Choice<'a>>,
}

pub(super) struct Choice<'a> {
    pub(super) field: String,
    pub(super) name: String,
    pub(super) oneof: &'a Oneof,
    /// Each with the name of the type that holds it.
    pub(super) members: Vec<(String, &'a Field)>,
}

pub(super) struct Offered<'a> {
    pub(super) kind: &'a Kind,
    pub(super) method: String,
    /// Of a request's rejection, or of an event.
    pub(super) name: String,
}

impl Offered<'_> {
    pub(super) fn visibility(&self) -> i32 {
        self.kind.visibility as i32
    }
}

fn escape(name: String, reserved: &str) -> String {
    if reserved.split_whitespace().any(|word| word == name) { name + "_" } else { name }
}

impl<'a> Layout<'a> {
    pub(super) fn new(model: &'a Model, context: &Context, dialect: &Dialect) -> Self {
        let is_offered = |kind: &&Kind| kind.role != Role::View && kind.visibility != Visibility::Private;
        let consumed = || context.consumes.iter().map(|unit| &model.units[*unit]);
        let kinds = || consumed().flat_map(|unit| &unit.kinds);
        let hidden = BTreeSet::from_iter(kinds().filter(|kind| !is_offered(kind)).map(|kind| kind.message));
        let own = consumed().flat_map(|unit| unit.types.iter().copied()).filter(|id| !hidden.contains(id));
        let mut by_unit = BTreeMap::from_iter(context.consumes.iter().map(|unit| (*unit, Vec::new())));
        for id in model.reached(own.chain(kinds().filter(is_offered).flat_map(Kind::types))) {
            by_unit.entry(model.types[id].unit).or_default().push(id);
        }

        let mut layout = Self { model, modules: BTreeMap::new(), names: HashMap::new() };
        let mut modules = Scope::default();
        for (id, types) in by_unit {
            let unit = &model.units[id];
            let mut scope = Scope::default();
            let name = modules.unique(escape(unit.name.clone(), dialect.reserved_modules));
            let mut module = Module { name, owner: &unit.name, ..Module::default() };
            // The contract's own types are named first, and all else gives way.
            for id in &types {
                let ty = &model.types[*id];
                let plain = camel(model.types[*id].local_name());
                let name = scope.unique(if scope.has(&plain) { camel(&ty.full_name) } else { plain });
                layout.names.insert(*id, escape(name, dialect.reserved));
            }
            module.client = scope.unique(camel(&unit.name) + "Client");
            scope.unique(format!("New{}", module.client));
            let mut methods = Scope::default();
            for kind in unit.kinds.iter().filter(is_offered).filter(|_| context.consumes.contains(&id)) {
                let (list, suffix) = if kind.role == Role::Event {
                    (&mut module.events, "Event")
                } else {
                    (&mut module.requests, "Rejected")
                };
                let method = escape(methods.unique((dialect.member)(&kind.name)), dialect.reserved);
                list.push(Offered { kind, method, name: scope.unique(camel(&kind.name) + suffix) });
            }
            module.replies.extend(unit.kinds.iter().filter(|kind| kind.is_answered()).map(|kind| kind.reply_number));
            types.iter().for_each(|id| module.add(&model.types[*id], layout.names[id].clone(), &mut scope, dialect));
            layout.modules.insert(id, module);
        }
        layout
    }

    pub(super) fn values(&self, of: TypeId) -> &[(String, &'a EnumValue)] {
        let ty = &self.model.types[of];
        let enums = &self.modules[&self.model.types[of].unit].enums;
        enums.binary_search_by_key(&&ty.full_name, |each| &each.ty.full_name).map_or(&[], |at| &enums[at].values)
    }
}

impl<'a> Module<'a> {
    fn add(&mut self, ty: &'a Type, name: String, scope: &mut Scope, dialect: &Dialect) {
        let mut inner = Scope::default();
        match &ty.shape {
            Shape::Enum(values) => {
                let value = |value: &'a EnumValue| {
                    let (constant, is_outside) = (dialect.constant)(&name, &value.short_name);
                    (
                        escape((if is_outside { &mut *scope } else { &mut inner }).unique(constant), dialect.reserved),
                        value,
                    )
                };
                let values = values.iter().map(value).collect();
                self.enums.push(Enum { name, ty, values });
            }
            Shape::Message(message) => {
                let mut member = |name: &str| escape(inner.unique((dialect.member)(name)), dialect.reserved);
                let fields = message.fields.iter().map(|field| (member(&field.name), field)).collect();
                let mut within = |part: &str| scope.unique(name.trim_end_matches('_').to_owned() + &camel(part));
                let choice = |oneof: &'a Oneof| Choice {
                    field: member(&oneof.name),
                    name: within(&oneof.name),
                    oneof,
                    members: oneof.members.iter().map(|field| (within(&field.name), field)).collect(),
                };
                let choices = message.oneofs.iter().map(choice).collect();
                self.messages.push(Message { name, ty, fields, choices });
            }
        }
    }

    pub(super) fn has_kinds(&self) -> bool {
        !self.requests.is_empty() || !self.events.is_empty()
    }
}
