//! A generated manifest, in the form that the engine takes.

use std::collections::BTreeMap;

use symbolon_engine::{Caller, Kind, Manifest, Name};

pub(crate) fn for_engine(generated: &symbolon_wire::Manifest) -> Manifest {
    let used = generated.sends.iter().chain(generated.subscriptions);
    let known_owners: BTreeMap<_, _> = used.map(|kind| (kind.owner.name, kind.owner)).collect();
    let caller = |caller: &symbolon_wire::Caller| Caller {
        context: caller.context.into(),
        allow_actor: caller.allow_actor,
        keys: keys(caller.kinds),
    };
    Manifest {
        context: generated.context.into(),
        offers: generated.owner.into_iter().flat_map(kinds_of).collect(),
        callers: generated.callers.iter().map(caller).collect(),
        knows: known_owners.into_values().flat_map(kinds_of).collect(),
        sends: keys(generated.sends),
        receives: keys(generated.subscriptions),
        vouches_to: generated.vouches_to.iter().copied().map(Name::from).collect(),
        retry_seconds: generated.retry_seconds.to_vec(),
    }
}

fn keys(kinds: &[&symbolon_wire::Kind]) -> Vec<Name> {
    kinds.iter().map(|kind| kind.key.into()).collect()
}

fn kinds_of(owner: &symbolon_wire::Owner) -> impl Iterator<Item = Kind> {
    owner.kinds.iter().map(|kind| Kind {
        owner: owner.name.into(),
        key: kind.key.into(),
        role: kind.role,
        visibility: kind.visibility,
        number: kind.number,
        reply_number: kind.reply_number,
    })
}
