//! From a snapshot's aggregates to pages.

use std::sync::Arc;

use prost::Message;
use symbolon_core::{Fault, Versioned};
use symbolon_wire::Bytes;
use symbolon_wire::checkpoint::{Checkpoint, Entry, ManifestPage, Response};

use super::{Stream, hash};
use crate::ports::checkpoints::{Page, Pager, Range, Scanned};
use crate::ports::store::{Home, State};

const MOST_ROWS: usize = 2000;
/// Aggregates may be large, so reads begin small, and grow while they stay below `PAGE_BYTES`.
const FIRST_ROWS: usize = 16;
const PAGE_BYTES: usize = 1 << 20;

pub(super) struct Pages {
    streams: Arc<[Stream]>,
    /// How many of them are finished.
    done: usize,
    range: Range,
    summary: Checkpoint,
    /// What one page may hold, so that it fits a message.
    page_bytes: usize,
}

impl Pages {
    pub(super) fn new(streams: Arc<[Stream]>, summary: Checkpoint, only: Vec<String>, message_bytes: usize) -> Self {
        let range = Range { prefix: summary.id_prefix.clone(), only, limit: FIRST_ROWS, ..Range::default() };
        Self { streams, done: 0, range, summary, page_bytes: PAGE_BYTES.min(message_bytes / 2) }
    }

    fn page(&mut self, rows: Vec<(Entry, Bytes)>, is_last: bool) -> Page {
        let (entries, items): (Vec<Entry>, _) = rows.into_iter().unzip();
        let last_id = entries.last().filter(|_| !is_last).map(|entry| entry.id.clone());
        let after_id = std::mem::replace(&mut self.range.after, last_id.clone().unwrap_or_default());
        self.summary.pages += 1;
        self.summary.entries += entries.len() as u64;
        let manifest =
            Some(ManifestPage { stream: self.streams[self.done].home.name.to_owned(), after_id, last_id, entries });
        let [manifest, items] =
            [Response { manifest, ..Response::default() }, Response { items, ..Response::default() }];
        Page { manifest: manifest.encode_to_vec().into(), items: items.encode_to_vec().into() }
    }
}

impl Pager for Pages {
    fn next(&self) -> Option<(Arc<Home>, Range)> {
        Some((Arc::clone(&self.streams.get(self.done)?.home), self.range.clone()))
    }

    fn add(&mut self, aggregates: Vec<Scanned>, is_last: bool) -> Result<Vec<Page>, Fault> {
        let (count, mut pages, mut rows) = (aggregates.len(), Vec::new(), Vec::new());
        let (mut in_page, mut read) = (0, 0);
        for (id, revision, state) in aggregates {
            read += if let Some(State::Document { json, .. }) = &state { json.len() } else { 0 };
            let item = state
                .map(|state| (self.streams[self.done].show)(&id, Versioned { state, version: revision }))
                .transpose()?
                .flatten();
            let (hash, item) = item.map(|item| (hash(&item), Bytes::from(item))).unwrap_or_default();
            let bytes = id.len() + item.len() + 40;
            if in_page + bytes > self.page_bytes && !rows.is_empty() {
                pages.push(self.page(std::mem::take(&mut rows), false));
                in_page = 0;
            }
            (in_page, read) = (in_page + bytes, read + bytes);
            rows.push((Entry { id, revision, hash }, item));
        }
        pages.push(self.page(rows, is_last));
        self.done += usize::from(is_last);
        self.range.limit =
            if is_last { FIRST_ROWS } else { (count * PAGE_BYTES / read).clamp(1, MOST_ROWS.min(count * 4)) };
        Ok(pages)
    }

    fn summary(&self, epoch: u64) -> Bytes {
        Response { checkpoint: Some(Checkpoint { epoch, ..self.summary.clone() }), ..Response::default() }
            .encode_to_vec()
            .into()
    }
}
