//! The rules that join contracts, the catalogue and the grants.

mod authority;
mod declarations;
mod envelopes;
mod kinds;
mod languages;
mod reserved;
mod resolve;
pub(crate) mod scopes;

use std::collections::{BTreeMap, HashSet};

use prost_reflect::{EnumDescriptor, MessageDescriptor};
use symbolon_wire::{Role, Visibility};

use crate::config::Config;
use crate::diagnostics::Diagnostics;
use crate::load::Contracts;
pub(crate) use envelopes::{Carries, next_number};
pub(crate) use resolve::{relative, visible_files};

/// What the contracts declare, once declarations and envelopes agree.
pub(crate) struct Declarations {
    /// By owner, in order of name.
    pub(crate) kinds: BTreeMap<String, Vec<Kind>>,
    /// Full names.
    pub(crate) envelopes: HashSet<String>,
    /// By owner and by what each carries.
    pub(crate) carriers: BTreeMap<(String, Carries), MessageDescriptor>,
}

/// A query, command, event or view, as its option declares it.
pub(crate) struct Declared {
    pub(crate) message: MessageDescriptor,
    pub(crate) role: Role,
    pub(crate) visibility: Visibility,
    pub(crate) response: Option<MessageDescriptor>,
    pub(crate) rejection: Option<EnumDescriptor>,
    /// A view's name, which no envelope gives, and its streams.
    pub(crate) view: Option<(String, Vec<String>)>,
}

/// A declaration with its envelope members.
pub(crate) struct Kind {
    pub(crate) name: String,
    pub(crate) number: u32,
    /// 0 where nothing is replied.
    pub(crate) reply_number: u32,
    pub(crate) declared: Declared,
}

impl Declared {
    pub(crate) fn is_answered(&self) -> bool {
        matches!(self.role, Role::Query | Role::Command) && self.visibility != Visibility::Private
    }
}

/// The phase ends once the model is built, so that the rules for fields are reported with these.
pub(crate) fn all(config: &Config, contracts: &Contracts, diagnostics: &mut Diagnostics) -> Declarations {
    reserved::check(contracts, diagnostics);
    let mut found = declarations::collect(config, contracts, diagnostics);
    let mut kinds = BTreeMap::new();
    let mut carriers = BTreeMap::new();
    for name in config.catalogue.owners.keys() {
        let owner = found.owners.remove(name).unwrap_or_default();
        carriers.extend(owner.envelopes.iter().map(|(carries, message)| ((name.clone(), *carries), message.clone())));
        let has_envelope = !owner.envelopes.is_empty() || !owner.declared.is_empty();
        // After a mistake, an owner's kinds are not known well enough to judge what follows from them.
        let errors = diagnostics.errors();
        let matched = (!owner.has_errors).then(|| kinds::match_members(name, owner, contracts, diagnostics));
        let matched = matched.filter(|_| diagnostics.errors() == errors);
        authority::check_owner(config, contracts, name, matched.as_deref(), has_envelope, diagnostics);
        kinds.insert(name.clone(), matched.unwrap_or_default());
    }
    authority::check_names(config, diagnostics);
    languages::check(config, diagnostics);
    Declarations { kinds, envelopes: found.envelopes, carriers }
}
