//! Between a handler's own types and a store's untyped states.
//!
//! A service needs only [`Documents`] from here. The rest is for a store, such as the test kit's.

mod collection;
mod documents;
mod first_load;
mod mapping;
mod reader;

#[cfg(feature = "postgres")]
pub(crate) use collection::OwnTable;
pub use collection::{Collection, State};
pub use documents::Documents;
pub(crate) use first_load::FirstLoads;
pub use mapping::{AggregateStore, Mapping, ReadModelStore, SummingStore};
pub(crate) use reader::{LateStore, StoreReader};
use symbolon_engine::ports;

/// A context's database, as the engine sees it.
pub type Store = dyn ports::Store<Collection>;
/// The engine's `Lookup`, for these collections.
pub type Lookup = ports::Lookup<Collection>;
/// The engine's `Loaded`, for these states.
pub type Loaded = ports::Loaded<State>;
/// The engine's `Commit`, for these collections.
pub type Commit = ports::Commit<Collection, State>;
/// The engine's `EventCommit`, for these collections.
pub type EventCommit = ports::EventCommit<Collection>;
/// The engine's `Projected`, for these collections.
pub type Projected = ports::Projected<Collection>;
