//! Between the states that a store keeps and the encoded items of a view.

use sha2::{Digest, Sha256};
use symbolon_core::{Aggregate, Fault, Versioned};
use symbolon_wire::{Bytes, Invalid, Kind, Payload, Show, Typed, decode, encode};

use crate::storage::{Collection, Mapping, State};

type ShowState = dyn Fn(&str, Versioned<State>) -> Result<Option<Vec<u8>>, Fault> + Send + Sync;
type Convert<From, To> = dyn Fn(From) -> Result<To, Fault> + Send + Sync;

/// One stream of a view that this context owns.
pub(super) struct ServedStream {
    pub(super) view: &'static Kind,
    pub(super) collection: Collection,
    /// Gives the encoded item, if the aggregate is in the view.
    pub(super) show: Box<ShowState>,
}

impl ServedStream {
    pub(super) fn new<A: Aggregate>(view: &'static Kind, handler: Box<dyn Show<A>>, mapping: Mapping<A>) -> Self {
        let show = move |id: &str, Versioned { state, version }| {
            handler.show(id, Versioned { state: (mapping.decode)(&state)?, version }).map_err(broken_contract)
        };
        Self { view, collection: mapping.collection, show: Box::new(show) }
    }
}

/// A read model that follows another context's view.
pub(super) struct FollowedView {
    pub(super) view: &'static Kind,
    pub(super) collection: Collection,
    pub(super) to_state: Box<Convert<Bytes, State>>,
    pub(super) to_item: Box<Convert<State, Vec<u8>>>,
}

impl FollowedView {
    pub(super) fn new<Item, T>(view: &'static Typed<Item>, mapping: Mapping<T>) -> Self
    where
        Item: Payload,
        T: Aggregate + From<Item::Plain> + Into<Item::Plain>,
    {
        Self {
            view: &view.kind,
            collection: mapping.collection,
            to_state: Box::new(move |item| (mapping.encode)(decode::<Item>(item).map_err(broken_contract)?.into())),
            to_item: Box::new(move |state| encode::<Item>((mapping.decode)(&state)?.into()).map_err(broken_contract)),
        }
    }
}

/// What a manifest gives for an item.
pub(super) fn hash(item: &[u8]) -> Bytes {
    Bytes::copy_from_slice(&Sha256::digest(item)[..16])
}

fn broken_contract(invalid: Invalid) -> Fault {
    Fault::permanent(format!("an item breaks its contract: {invalid}"))
}
