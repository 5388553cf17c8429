//! Decides which types are generated, and in which unit.

use std::collections::{HashMap, HashSet};

use prost_reflect::{EnumDescriptor, FileDescriptor, Kind as Declared, MessageDescriptor};
use rayon::prelude::*;

use super::{Scalar, TypeId, UnitId, Value, WellKnown};
use crate::check::Declarations;
use crate::diagnostics::Span;
use crate::load::{Contracts, step};

#[derive(Clone)]
pub(super) enum Descriptor {
    Message(MessageDescriptor),
    Enum(EnumDescriptor),
}

impl Descriptor {
    pub(super) fn full_name(&self) -> &str {
        match self {
            Self::Message(message) => message.full_name(),
            Self::Enum(declared) => declared.full_name(),
        }
    }

    pub(super) fn place(&self) -> (FileDescriptor, &[i32]) {
        match self {
            Self::Message(message) => (message.parent_file(), message.path()),
            Self::Enum(declared) => (declared.parent_file(), declared.path()),
        }
    }
}

/// Every type in an owner's files, and every shared type that those reach. Envelopes are left out.
pub(super) struct Index<'a> {
    contracts: &'a Contracts,
    /// By [`TypeId`].
    pub(super) descriptors: Vec<(Descriptor, UnitId)>,
    ids: HashMap<String, TypeId>,
}

impl<'a> Index<'a> {
    /// `units` are the owners' names in order, then the shared unit's.
    pub(super) fn new(contracts: &'a Contracts, declarations: &Declarations, units: &[&str]) -> Self {
        let owners = &units[..units.len() - 1];
        let unit_of = |descriptor: &Descriptor| {
            contracts.owner_of(&descriptor.place().0).and_then(|owner| owners.binary_search(&owner).ok())
        };
        let all = contracts
            .pool
            .all_messages()
            .map(Descriptor::Message)
            .chain(contracts.pool.all_enums().map(Descriptor::Enum));
        let mut pending: Vec<Descriptor> = all.filter(|descriptor| unit_of(descriptor).is_some()).collect();
        for kind in declarations.kinds.values().flatten() {
            pending.extend(kind.declared.response.clone().map(Descriptor::Message));
            pending.extend(kind.declared.rejection.clone().map(Descriptor::Enum));
        }

        let mut seen = HashSet::new();
        let mut descriptors = Vec::new();
        while let Some(descriptor) = pending.pop() {
            let name = descriptor.full_name();
            if seen.contains(name) || well_known(name).is_some() || declarations.envelopes.contains(name) {
                continue;
            }
            seen.insert(name.to_owned());
            if let Descriptor::Message(message) = &descriptor {
                pending.extend(message.fields().filter_map(|field| match field.kind() {
                    Declared::Message(message) => Some(Descriptor::Message(message)),
                    Declared::Enum(declared) => Some(Descriptor::Enum(declared)),
                    _ => None,
                }));
                if message.is_map_entry() {
                    continue;
                }
            }
            let unit = unit_of(&descriptor).unwrap_or(owners.len());
            descriptors.push((descriptor, unit));
        }
        descriptors.par_sort_unstable_by(|a, b| a.0.full_name().cmp(b.0.full_name()));
        let ids = descriptors
            .iter()
            .enumerate()
            .map(|(id, (descriptor, _))| (descriptor.full_name().to_owned(), id))
            .collect();
        Self { contracts, descriptors, ids }
    }

    pub(super) fn id(&self, full_name: &str) -> Option<TypeId> {
        self.ids.get(full_name).copied()
    }

    /// `None` for an envelope.
    pub(super) fn message(&self, message: &MessageDescriptor) -> Option<Value> {
        self.id(message.full_name())
            .map(Value::Message)
            .or_else(|| well_known(message.full_name()).map(Value::WellKnown))
    }

    pub(super) fn span(&self, id: TypeId) -> Span {
        let (file, path) = self.descriptors[id].0.place();
        self.contracts.span(&file, path, &[step::NAME])
    }
}

fn well_known(full_name: &str) -> Option<WellKnown> {
    Some(match full_name.strip_prefix("google.protobuf.")? {
        "Any" => WellKnown::Any,
        "Duration" => WellKnown::Duration,
        "Empty" => WellKnown::Empty,
        "FieldMask" => WellKnown::FieldMask,
        "ListValue" => WellKnown::ListValue,
        "NullValue" => WellKnown::NullValue,
        "Struct" => WellKnown::Struct,
        "Timestamp" => WellKnown::Timestamp,
        "Value" => WellKnown::Value,
        "BoolValue" => WellKnown::Wrapper(Scalar::Bool),
        "BytesValue" => WellKnown::Wrapper(Scalar::Bytes),
        "DoubleValue" => WellKnown::Wrapper(Scalar::Double),
        "FloatValue" => WellKnown::Wrapper(Scalar::Float),
        "Int32Value" => WellKnown::Wrapper(Scalar::Int32),
        "Int64Value" => WellKnown::Wrapper(Scalar::Int64),
        "StringValue" => WellKnown::Wrapper(Scalar::String),
        "UInt32Value" => WellKnown::Wrapper(Scalar::Uint32),
        "UInt64Value" => WellKnown::Wrapper(Scalar::Uint64),
        _ => return None,
    })
}
