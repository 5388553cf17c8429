//! Handlers' read ports over aggregates and read models.

use std::sync::{Arc, OnceLock};

use symbolon_core::{Aggregate, BoxFuture, Fault, Reader, Versioned};
use symbolon_engine::ids::is_aggregate_id;
use symbolon_engine::ports::{Lookup, Store, StreamState};

use super::collection::{Collection, State};
use super::first_load::FirstLoads;
use super::mapping::Mapping;

/// Readers are made before their service starts.
pub(crate) type LateStore = Arc<OnceLock<Arc<dyn Store<Collection>>>>;

pub(crate) struct StoreReader<A> {
    pub(crate) context: &'static str,
    pub(crate) store: LateStore,
    pub(crate) first_loads: FirstLoads,
    pub(crate) mapping: Mapping<A>,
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
            let is_wanted =
                |stream: &str| stream == wanted || stream.split_once('.').is_some_and(|(_, name)| name == wanted);
            found.retain(|each| is_wanted(&each.stream));
        }
        if let [first, second, ..] = &found[..] {
            return Err(Fault::permanent(format!(
                "`{}` has this id in both `{}` and `{}`; name the stream with `get_in`",
                A::NAME,
                first.stream,
                second.stream
            )));
        }
        let Some(only) = found.pop() else { return Ok(None) };
        Ok(Some(Versioned { state: (self.mapping.decode)(&only.state)?, version: only.revision }))
    }

    async fn in_every_stream(&self, id: &str) -> Result<Vec<StreamState<State>>, Fault> {
        let store =
            self.store.get().ok_or_else(|| Fault::permanent("the service has no database, or has not started"))?;
        if !is_aggregate_id(id) {
            return Ok(Vec::new());
        }
        let collection = self.mapping.collection.clone();
        if self.is_read_model {
            self.first_loads.require_model(collection.name)?;
            return Ok(store.read_projected(collection, id.to_owned()).await?);
        }
        if collection.own_table.as_ref().is_some_and(|table| table.load_reads_copies) {
            self.first_loads.require_tables()?;
        }
        let loaded = store.load(Lookup { collection, aggregate_id: id.to_owned(), commands: Vec::new() }).await?;
        let stream = format!("{}.{}", self.context, A::NAME);
        Ok(Vec::from_iter(loaded.state.map(|state| StreamState { stream, revision: loaded.version, state })))
    }
}
