//! What browsers would have received. Like Centrifugo, it drops a repeat.

use std::sync::Mutex;

use symbolon_core::{BoxFuture, Realtime, Value};
use symbolon_engine::locked;
use symbolon_engine::ports::{Browsers, Published};
use symbolon_wire::Bytes;

#[derive(Default)]
pub(crate) struct Record(Mutex<Vec<Bytes>>);

impl Record {
    pub(crate) fn updates(&self) -> Vec<Realtime> {
        let mut seen = std::collections::HashSet::new();
        let published = locked(&self.0).clone().into_iter().filter(|update| seen.insert(update.clone()));
        let read = |mut update: Value| {
            Some(Realtime { channel: update["channel"].as_str()?.to_owned(), data: update["data"].take() })
        };
        published.filter_map(|update| read(serde_json::from_slice(&update).ok()?)).collect()
    }
}

impl Browsers for Record {
    fn publish(&self, update: Bytes) -> BoxFuture<'_, Published> {
        locked(&self.0).push(update);
        Box::pin(std::future::ready(Published::Routed))
    }
}
