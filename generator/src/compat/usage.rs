//! Who uses each type, and in which direction it travels.

use std::collections::{BTreeSet, HashMap};

use prost_reflect::{Kind as Type, MessageDescriptor};
use symbolon_wire::{Role, Visibility};

use crate::check::Kind;
use crate::project::Project;

#[derive(Clone, Default)]
pub(super) struct Usage {
    pub(super) consumers: BTreeSet<String>,
    /// What an earlier build wrote may reach a newer one, from a peer, a queue or a stored outcome.
    pub(super) has_old_writers: bool,
    pub(super) has_old_readers: bool,
    /// Pages send it in JSON, where an unknown name is refused.
    pub(super) is_routed: bool,
}

pub(super) struct Usages(HashMap<String, Usage>);

impl Usage {
    /// Those who are granted a kind. An owner holds its private commands.
    pub(super) fn of_kind(project: &Project, owner: &str, kind: &Kind) -> Self {
        let grants = project.config.broker.owners.get(owner).into_iter();
        let granted = grants.flat_map(|grants| {
            let callers = grants.callers.iter().flatten().map(|(context, caller)| (context, &caller.kinds));
            callers.chain(grants.subscribers.iter().map(|(context, subscriber)| (context, &subscriber.kinds)))
        });
        let mut consumers: BTreeSet<String> =
            granted.filter(|(_, kinds)| kinds.contains(&kind.name)).map(|(context, _)| context.clone()).collect();
        let readers = project.config.broker.owners.get(owner).into_iter().flat_map(|grants| &grants.readers);
        consumers
            .extend(readers.filter(|(_, views)| views.contains_key(&kind.name)).map(|(context, _)| context.clone()));
        let role = kind.declared.role;
        let is_private = kind.declared.visibility == Visibility::Private;
        consumers.extend((is_private && role == Role::Command).then(|| owner.to_owned()));
        Self {
            consumers,
            has_old_writers: true,
            has_old_readers: is_private || matches!(role, Role::Event | Role::View),
            is_routed: project
                .config
                .catalogue
                .owners
                .get(owner)
                .is_some_and(|owner| owner.routes.values().any(|route| route.kind == kind.name)),
        }
    }

    /// Says whether that added anything.
    fn merge(&mut self, other: &Self) -> bool {
        let before = (self.consumers.len(), self.has_old_writers, self.has_old_readers, self.is_routed);
        self.consumers.extend(other.consumers.iter().cloned());
        self.has_old_writers |= other.has_old_writers;
        self.has_old_readers |= other.has_old_readers;
        self.is_routed |= other.is_routed;
        before != (self.consumers.len(), self.has_old_writers, self.has_old_readers, self.is_routed)
    }
}

impl Usages {
    pub(super) fn of(project: &Project) -> Self {
        let mut usages = Self(HashMap::new());
        for (owner, kind) in
            project.declarations.kinds.iter().flat_map(|(owner, kinds)| kinds.iter().map(move |kind| (owner, kind)))
        {
            let declared = &kind.declared;
            let sent = Usage::of_kind(project, owner, kind);
            let answered = Usage {
                has_old_writers: declared.role == Role::Command,
                has_old_readers: true,
                is_routed: false,
                ..sent.clone()
            };
            usages.spread(&declared.message, &sent);
            declared.response.iter().for_each(|response| usages.spread(response, &answered));
            if let Some(rejection) = &declared.rejection {
                usages.0.entry(rejection.full_name().to_owned()).or_default().merge(&answered);
            }
        }
        usages
    }

    fn spread(&mut self, from: &MessageDescriptor, usage: &Usage) {
        let mut pending = vec![Type::Message(from.clone())];
        while let Some(ty) = pending.pop() {
            let name = ty
                .as_message()
                .map(|message| message.full_name())
                .or(ty.as_enum().map(|declared| declared.full_name()));
            if name.is_some_and(|name| self.0.entry(name.to_owned()).or_default().merge(usage)) {
                pending.extend(ty.as_message().iter().flat_map(|message| message.fields()).map(|field| field.kind()));
            }
        }
    }

    /// A type that no kind reaches may be used in any way, by any consumer of its owner.
    pub(super) fn of_type(&self, project: &Project, full_name: &str, owner: Option<&str>) -> Usage {
        self.0.get(full_name).cloned().unwrap_or_else(|| {
            let owner = owner.and_then(|owner| project.config.catalogue.owners.get(owner));
            Usage {
                consumers: owner.map(|owner| owner.consumers.clone()).unwrap_or_default(),
                has_old_writers: true,
                has_old_readers: true,
                is_routed: false,
            }
        })
    }
}
