//! Handlers' read ports over aggregates and read models.

use std::sync::{Arc, OnceLock};

use symbolon_core::{Aggregate, BoxFuture, Fault, Reader, Versioned};

use crate::aggregates::{Keeper, is_aggregate_id};
use crate::first_load::FirstLoads;
use crate::ports::store::{Lookup, State, Store};

/// Readers are made before their service starts.
pub(crate) type LateStore = Arc<OnceLock<Arc<dyn Store>>>;

pub(crate) struct StoreReader<A> {
    pub(crate) context: &'static str,
    pub(crate) store: LateStore,
    pub(crate) first_loads: FirstLoads,
    pub(crate) keeper: Keeper<A>,
    pub(crate) is_read_model: bool,
}

impl<A: Aggregate> Reader<A> for StoreReader<A> {
    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Versioned<A>>, Fault>> {
        Box::pin(self.read(None, id))
    }

    fn get_in<'a>(&'a self, stream: &'a str, id: &'a str) -> BoxFuture<'a, Result<Option<Versioned<A>>, Fault>> {
        Box::pin(self.read(Some(stream), id))
    }
}

impl<A: Aggregate> StoreReader<A> {
    async fn read(&self, wanted: Option<&str>, id: &str) -> Result<Option<Versioned<A>>, Fault> {
        let mut found = self.in_every_stream(id).await?;
        if let Some(wanted) = wanted {
            found.retain(|(stream, _)| {
                stream == wanted || stream.split_once('.').is_some_and(|(_, name)| name == wanted)
            });
        }
        if let [(first, _), (second, _), ..] = &found[..] {
            return Err(Fault::permanent(format!(
                "`{}` has this id in both `{first}` and `{second}`; name the stream with `get_in`",
                A::NAME
            )));
        }
        let Some((_, Versioned { state, version })) = found.pop() else { return Ok(None) };
        Ok(Some(Versioned { state: (self.keeper.decode)(state)?, version }))
    }

    async fn in_every_stream(&self, id: &str) -> Result<Vec<(String, Versioned<State>)>, Fault> {
        let store =
            self.store.get().ok_or_else(|| Fault::permanent("the service has no database, or has not started"))?;
        if !is_aggregate_id(id) {
            return Ok(Vec::new());
        }
        let home = Arc::clone(&self.keeper.home);
        if self.is_read_model {
            self.first_loads.require_model(home.name)?;
            return Ok(store.read_copy(home, id.to_owned()).await?);
        }
        if home.reads_copies.in_load {
            self.first_loads.require_tables()?;
        }
        let loaded = store.load(Lookup { home, aggregate_id: id.to_owned(), command: None }).await?;
        let stream = format!("{}.{}", self.context, A::NAME);
        Ok(Vec::from_iter(loaded.state.map(|state| (stream, Versioned { state, version: loaded.version }))))
    }
}
