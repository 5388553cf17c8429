//! The one resolved model that every back end reads. It knows no target language.

mod contexts;
mod fields;
mod graph;
mod index;
pub(crate) mod routes;
mod types;

use std::collections::BTreeSet;

use prost_types::field_descriptor_proto::Type as Scalar;
use symbolon_wire::{Role, Visibility};

use crate::check::Declarations;
use crate::config::{Config, Language, SHARED};
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Span, Stop};
use crate::load::Contracts;

/// An index into [`Model::types`].
pub(crate) type TypeId = usize;
/// An index into [`Model::units`].
pub(crate) type UnitId = usize;

pub(crate) struct Model {
    pub(crate) system: String,
    /// The owners in order of name, then the shared files if any of their types is reached.
    pub(crate) units: Vec<Unit>,
    /// In order of full name, so that moving a type between files changes nothing.
    pub(crate) types: Vec<Type>,
    /// The deployed contexts, in order of name.
    pub(crate) contexts: Vec<Context>,
    pub(crate) gateway: Option<String>,
    /// In order of owner, method and path.
    pub(crate) routes: Vec<routes::Route>,
}

/// What becomes one model crate and one messaging crate.
#[derive(Default)]
pub(crate) struct Unit {
    pub(crate) name: String,
    pub(crate) types: Vec<TypeId>,
    /// In order of name.
    pub(crate) kinds: Vec<Kind>,
    pub(crate) dependencies: BTreeSet<UnitId>,
}

pub(crate) struct Kind {
    pub(crate) name: String,
    pub(crate) key: String,
    pub(crate) role: Role,
    pub(crate) visibility: Visibility,
    pub(crate) number: u32,
    pub(crate) reply_number: u32,
    pub(crate) message: TypeId,
    /// `None` for an event, a view or a private command.
    pub(crate) response: Option<Value>,
    pub(crate) rejection: Option<TypeId>,
    /// A view's.
    pub(crate) streams: Vec<String>,
}

pub(crate) struct Type {
    pub(crate) full_name: String,
    pub(crate) package: String,
    pub(crate) unit: UnitId,
    pub(crate) comment: String,
    pub(crate) shape: Shape,
}

pub(crate) enum Shape {
    Message(Message),
    /// In order of declaration; the first is the default.
    Enum(Vec<EnumValue>),
}

pub(crate) struct Message {
    /// In order of number, without the members of oneofs.
    pub(crate) fields: Vec<Field>,
    pub(crate) oneofs: Vec<Oneof>,
    /// Whether a value exists in which nothing is chosen.
    pub(crate) has_default: bool,
}

pub(crate) struct Oneof {
    pub(crate) name: String,
    pub(crate) comment: String,
    pub(crate) required: bool,
    pub(crate) members: Vec<Field>,
}

pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) json_name: String,
    pub(crate) number: u32,
    pub(crate) comment: String,
    pub(crate) value: Value,
    pub(crate) count: Count,
    /// `[jstype = JS_STRING]`: its 64-bit integers may use their whole range.
    pub(crate) whole_range: bool,
    /// Its type holds its own message again, other than through a list or a map.
    pub(crate) recursive: bool,
    /// A proto2 default.
    pub(crate) default: Option<prost_reflect::Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Count {
    /// Always one value: a field without presence, or a oneof's member.
    One,
    Optional,
    Required,
    List {
        packed: bool,
    },
    Map {
        key: Scalar,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Value {
    Scalar(Scalar),
    Enum(TypeId),
    Message(TypeId),
    WellKnown(WellKnown),
}

/// The types of `google.protobuf` that have a plain form. The others are generated as shared types.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WellKnown {
    Any,
    Duration,
    Empty,
    FieldMask,
    ListValue,
    NullValue,
    Struct,
    Timestamp,
    Value,
    Wrapper(Scalar),
}

pub(crate) struct EnumValue {
    pub(crate) name: String,
    /// Without the enum's name before it.
    pub(crate) short_name: String,
    pub(crate) number: i32,
    pub(crate) comment: String,
}

pub(crate) struct Context {
    pub(crate) name: String,
    pub(crate) span: Span,
    pub(crate) path: String,
    pub(crate) language: Language,
    pub(crate) persisted: bool,
    pub(crate) retry_seconds: Vec<u32>,
    /// Its own contracts.
    pub(crate) unit: Option<UnitId>,
    /// The owners whose bindings it gets.
    pub(crate) consumes: Vec<UnitId>,
    /// What deployed owners let it send, its own private commands included.
    pub(crate) calls: Vec<Grant>,
    /// For each view among those: its owner, its index among that owner's kinds, and what its ids begin with.
    pub(crate) scopes: Vec<(UnitId, usize, String)>,
    /// What it receives from deployed owners.
    pub(crate) subscriptions: Vec<Grant>,
}

/// Some of one owner's kinds.
pub(crate) struct Grant {
    pub(crate) owner: UnitId,
    /// Indexes into [`Unit::kinds`], in order.
    pub(crate) kinds: Vec<usize>,
    pub(crate) allow_actor: bool,
}

pub(crate) fn build(
    config: &Config,
    contracts: &Contracts,
    declarations: &Declarations,
    diagnostics: &mut Diagnostics,
) -> Result<Model, Stop> {
    let names: Vec<&str> = config.catalogue.owners.keys().map(String::as_str).chain([SHARED]).collect();
    let index = index::Index::new(contracts, declarations, &names);
    let mut types = types::build(contracts, &index, diagnostics);
    let mut units: Vec<Unit> = names.iter().map(|name| Unit { name: (*name).to_owned(), ..Unit::default() }).collect();
    for (id, ty) in types.iter().enumerate() {
        units[ty.unit].types.push(id);
    }
    units.pop_if(|shared| shared.types.is_empty());

    for (unit, kinds) in units.iter_mut().zip(declarations.kinds.values()) {
        for kind in kinds {
            let declared = &kind.declared;
            let Some(Value::Message(message)) = index.message(&declared.message) else { continue };
            let response = declared.response.as_ref().and_then(|response| index.message(response));
            if declared.response.is_some() && response.is_none() {
                let span = contracts.option_span(
                    &declared.message.parent_file(),
                    declared.message.path(),
                    declared.role.name(),
                    "response",
                );
                diagnostics.push(
                    Diagnostic::new(Code::EnvelopeAsValue, "this response is an envelope")
                        .at(span.narrow_to("response")),
                );
            }
            unit.kinds.push(Kind {
                name: kind.name.clone(),
                key: symbolon_wire::names::key(&unit.name, declared.role, &kind.name),
                role: declared.role,
                visibility: declared.visibility,
                number: kind.number,
                reply_number: kind.reply_number,
                message,
                response,
                rejection: declared.rejection.as_ref().and_then(|rejection| index.id(rejection.full_name())),
                streams: declared.view.clone().unwrap_or_default().1,
            });
        }
    }
    graph::link_units(&mut units, &types, |id| index.span(id), diagnostics);
    diagnostics.checkpoint()?;

    graph::mark_recursion(&mut types);
    graph::mark_defaults(&mut types);
    let contexts = contexts::build(config, &units);
    let system = config.catalogue.system.clone();
    let gateway = config.broker.gateway.clone();
    let mut model = Model { system, units, types, contexts, gateway, routes: Vec::new() };
    model.routes = routes::build(config, &model, diagnostics);
    diagnostics.checkpoint().map(|()| model)
}

impl Model {
    /// Every type that `from` leads to, itself included.
    pub(crate) fn reached(&self, from: impl IntoIterator<Item = TypeId>) -> BTreeSet<TypeId> {
        let mut pending = Vec::from_iter(from);
        let mut reached = BTreeSet::new();
        while let Some(id) = pending.pop() {
            let fields =
                self.types[id].message().filter(|_| reached.insert(id)).into_iter().flat_map(Message::all_fields);
            pending.extend(fields.filter_map(|field| field.value.type_id()));
            reached.insert(id);
        }
        reached
    }

    /// The deployed contexts that may send a request or that receive an event, and whether each may
    /// vouch for an actor. `kind` is an index into the unit's.
    pub(crate) fn users(&self, unit: UnitId, kind: usize) -> impl Iterator<Item = (&Context, bool)> {
        self.contexts.iter().filter_map(move |context| {
            let mut grants = context.calls.iter().chain(&context.subscriptions);
            Some((
                context,
                grants.find(|grant| grant.owner == unit && grant.kinds.binary_search(&kind).is_ok())?.allow_actor,
            ))
        })
    }

    pub(crate) fn kinds<'a>(&'a self, grant: &'a Grant) -> impl Iterator<Item = &'a Kind> {
        grant.kinds.iter().map(|kind| &self.units[grant.owner].kinds[*kind])
    }
}

impl Kind {
    pub(crate) fn is_answered(&self) -> bool {
        self.reply_number != 0
    }

    /// Its message, its response and its rejection.
    pub(crate) fn types(&self) -> impl Iterator<Item = TypeId> {
        [Some(self.message), self.response.and_then(Value::type_id), self.rejection].into_iter().flatten()
    }
}

impl Context {
    /// Whether it reads one of `owner`'s views and has a queue for that owner's markers.
    pub(crate) fn gets_markers(&self, owner: UnitId) -> bool {
        self.scopes.iter().any(|(of, ..)| *of == owner) && self.subscriptions.iter().any(|grant| grant.owner == owner)
    }
}

impl Type {
    /// The enclosing messages' names and its own, joined by dots.
    pub(crate) fn local_name(&self) -> &str {
        self.full_name[self.package.len()..].trim_start_matches('.')
    }

    pub(crate) fn message(&self) -> Option<&Message> {
        match &self.shape {
            Shape::Message(message) => Some(message),
            Shape::Enum(_) => None,
        }
    }
}

impl Message {
    pub(crate) fn all_fields(&self) -> impl Iterator<Item = &Field> + Clone {
        self.fields.iter().chain(self.oneofs.iter().flat_map(|oneof| &oneof.members))
    }
}

impl Value {
    pub(crate) fn type_id(self) -> Option<TypeId> {
        match self {
            Self::Enum(id) | Self::Message(id) => Some(id),
            Self::Scalar(_) | Self::WellKnown(_) => None,
        }
    }
}

/// Whether it is a 64-bit integer.
pub(crate) fn is_wide(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::Int64 | Scalar::Uint64 | Scalar::Sint64 | Scalar::Fixed64 | Scalar::Sfixed64)
}
