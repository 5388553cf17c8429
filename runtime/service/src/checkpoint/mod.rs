//! Checkpoints. An owner makes and serves them (`pager`, `server`). A consumer compares its copy with
//! one and repairs it (`follower`, `run`, `compare`).

mod compare;
mod follower;
mod pager;
mod progress;
mod run;
mod server;

use std::sync::Arc;

use sha2::{Digest, Sha256};
use symbolon_core::{Aggregate, Fault, Versioned};
use symbolon_wire::{Bytes, Kind, Payload, Typed, ViewRegistration, decode, encode};

use crate::aggregates::{Keeps, Projects};
use crate::ports::store::{Home, State};
use crate::{Builder, Registration};
pub use progress::{Progress, Wanted};
pub(crate) use server::views;

type Shown = Result<Option<Vec<u8>>, Fault>;
type Showing = dyn Fn(&str, Versioned<State>) -> Shown + Send + Sync;
type Convert<From, To> = Box<dyn Fn(From) -> Result<To, Fault> + Send + Sync>;

/// One stream of an owner's view, with its types hidden.
pub(crate) struct Stream {
    pub(crate) view: &'static Kind,
    pub(crate) home: Arc<Home>,
    show: Box<Showing>,
}

/// A read model that follows a view, with its types hidden.
pub(crate) struct Copy {
    pub(crate) view: &'static Kind,
    pub(crate) home: Arc<Home>,
    to_state: Convert<Bytes, State>,
    to_item: Convert<State, Vec<u8>>,
}

fn hash(item: &[u8]) -> Bytes {
    Bytes::copy_from_slice(&Sha256::digest(item)[..16])
}

fn unfit(invalid: symbolon_wire::Invalid) -> Fault {
    Fault::permanent(format!("an item breaks its contract: {invalid}"))
}

impl<A: Aggregate, Store: Keeps<A>> Registration for ViewRegistration<A, Store> {
    fn add_to(self, builder: &mut Builder) {
        let (keeper, handler) = (self.store.keeper(), self.handler);
        let show = move |id: &str, Versioned { state, version }| {
            handler.show(id, Versioned { state: (keeper.decode)(state)?, version }).map_err(unfit)
        };
        builder.streams.push(Stream { view: self.kind, home: keeper.home, show: Box::new(show) });
    }
}

impl Builder {
    /// Keeps a read model equal to an owner's view, given as one of its messaging crate's `kinds`. It is
    /// loaded when it is empty, and compared and repaired each `follow_interval`. Its state converts to
    /// and from the view's item.
    pub fn follow<Item: Payload, T: Aggregate + From<Item::Plain> + Into<Item::Plain>>(
        mut self,
        view: &'static Typed<Item>,
        store: impl Projects<T>,
    ) -> Self {
        let keeper = store.keeper();
        self.first_loads.set_loaded(view.kind.key, &keeper.home, false);
        self.follows.push(Copy {
            view: &view.kind,
            home: keeper.home,
            to_state: Box::new(move |item| (keeper.encode)(decode::<Item>(item).map_err(unfit)?.into())),
            to_item: Box::new(move |state| encode::<Item>((keeper.decode)(state)?.into()).map_err(unfit)),
        });
        self
    }
}
