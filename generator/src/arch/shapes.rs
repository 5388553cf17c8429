//! Hand-written copies of what the contracts declare.

use std::collections::{BTreeSet, HashMap};

use heck::ToSnakeCase;

use super::items::{Declared, Place};
use super::modules::Layer;
use super::names::Meaning;
use super::names::Service;
use super::vocabulary::Sort;
use crate::diagnostics::{Code, Diagnostic};
use crate::model::{Shape, Type};

type Members = BTreeSet<String>;

fn members(names: impl IntoIterator<Item = impl AsRef<str>>) -> Members {
    let words = names.into_iter().map(|name| name.as_ref().to_snake_case());
    words.filter(|word| word != "unspecified" && word != "unrecognized").collect()
}

struct Public<'a> {
    ty: &'a Type,
    members: Members,
    /// Whether it is a request or an event.
    is_kind: bool,
}

impl Service<'_> {
    pub(super) fn shapes(&self) -> Vec<Diagnostic> {
        let model = self.vocabulary.model;
        let kinds: BTreeSet<_> = model.units.iter().flat_map(|unit| &unit.kinds).map(|kind| kind.message).collect();
        let mut by_member: HashMap<String, Vec<usize>> = HashMap::new();
        let mut public = Vec::new();
        for (id, ty) in model.types.iter().enumerate().filter(|(_, ty)| self.units.contains(&ty.unit)) {
            let members = match &ty.shape {
                Shape::Message(message) => members(
                    message
                        .fields
                        .iter()
                        .map(|field| &field.name)
                        .chain(message.oneofs.iter().map(|oneof| &oneof.name)),
                ),
                Shape::Enum(values) => members(values.iter().map(|value| &value.short_name)),
            };
            members.iter().for_each(|member| by_member.entry(member.clone()).or_default().push(public.len()));
            public.push(Public { ty, members, is_kind: kinds.contains(&id) });
        }

        let mut found = Vec::new();
        for (id, module) in self.modules.all.iter().enumerate() {
            for declared in &module.facts.types {
                let own = members(&declared.members);
                let candidates: BTreeSet<usize> =
                    own.iter().filter_map(|member| by_member.get(member)).flatten().copied().collect();
                if let Some(original) = candidates
                    .into_iter()
                    .map(|index| &public[index])
                    .find(|public| is_copy(declared, &own, module.layer, public))
                {
                    found.push(module.finding(
                        Code::CopiedShape,
                        format!("`{}` is a copy of `{}`", declared.name, original.ty.full_name),
                        declared.span,
                    ));
                }
            }
            for mention in module
                .facts
                .mentions
                .iter()
                .filter(|mention| matches!(mention.place, Place::Field(_) | Place::Implemented))
            {
                let is_protobuf = |meaning: &Meaning<'_>| matches!(meaning, Meaning::Foreign(of) if of.sort == Sort::Wire && of.words == ["prost", "Message"]);
                if self.meanings(id, mention).iter().any(is_protobuf) {
                    found.push(module.finding(
                        Code::CopiedShape,
                        "a Protobuf message is written by hand".to_owned(),
                        mention.span,
                    ));
                }
            }
        }
        found
    }
}

/// The domain cannot use contracts and a stored row must outlive them, so both may look like one.
fn is_copy(declared: &Declared, own: &Members, layer: Layer, public: &Public<'_>) -> bool {
    let has_its_name = public.ty.local_name().rsplit('.').next() == Some(&declared.name);
    let is_alike = *own == public.members;
    let is_part = own.is_subset(&public.members);
    declared.is_enum == public.ty.message().is_none()
        && match layer {
            Layer::Domain => has_its_name && is_alike && public.is_kind,
            Layer::Persistence => has_its_name && is_alike,
            _ => (has_its_name && is_part) || (is_alike && own.len() >= 2),
        }
}
