//! What a registration's `store` must be.

use symbolon_core::Fault;

use super::collection::{Collection, State};

/// A place for aggregates of type `A`: [`Documents`](crate::Documents), or one of the context's own tables.
pub trait AggregateStore<A> {
    /// The runtime calls it when the store is registered.
    fn mapping(self) -> Mapping<A>;
}

/// A place for a read model of states `T`: [`Documents`](crate::Documents), or one of the context's own tables.
pub trait ReadModelStore<T> {
    /// The runtime calls it when the store is registered.
    fn mapping(self) -> Mapping<T>;
}

/// A place for a read model that can add increments, which only one of the context's own tables can.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot add increments",
    note = "keep the sums in one of the context's own tables, with `RowReadModel` or `ReadModel`"
)]
pub trait SummingStore<T>: ReadModelStore<T> {}

/// Where values of type `A` are kept, and how they become a store's states and back.
pub struct Mapping<A> {
    pub(crate) collection: Collection,
    pub(crate) encode: fn(A) -> Result<State, Fault>,
    pub(crate) decode: fn(&State) -> Result<A, Fault>,
}
