//! Handlers' read ports over aggregates and read models.

use std::sync::{Arc, OnceLock};

use symbolon_core::{Aggregate, BoxFuture, Fault, Reader, Versioned};

use crate::aggregates::{Keeper, is_aggregate_id};
use crate::ports::store::{Lookup, Store};

/// Readers are made before their service starts.
pub(crate) type LateStore = Arc<OnceLock<Arc<dyn Store>>>;

pub(crate) struct StoreReader<A> {
    pub(crate) store: LateStore,
    pub(crate) keeper: Keeper<A>,
    pub(crate) is_read_model: bool,
}

impl<A: Aggregate> Reader<A> for StoreReader<A> {
    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Versioned<A>>, Fault>> {
        Box::pin(async move {
            let store =
                self.store.get().ok_or_else(|| Fault::permanent("the service has no database, or has not started"))?;
            if !is_aggregate_id(id) {
                return Ok(None);
            }
            let (home, aggregate_id) = (Arc::clone(&self.keeper.home), id.to_owned());
            let found = if self.is_read_model {
                store.read_copy(home, aggregate_id).await?
            } else {
                let loaded = store.load(Lookup { home, aggregate_id, command: None }).await?;
                loaded.state.map(|state| Versioned { state, version: loaded.version })
            };
            found
                .map(|Versioned { state, version }| Ok(Versioned { state: (self.keeper.decode)(state)?, version }))
                .transpose()
        })
    }
}
