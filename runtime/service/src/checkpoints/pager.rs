//! From a snapshot's aggregates to pages.

use std::sync::Arc;

use prost::Message;
use symbolon_core::{Fault, Versioned};
use symbolon_wire::Bytes;
use symbolon_wire::checkpoint::{Checkpoint, CheckpointResponse, Entry, ManifestPage};

use super::items::{ServedStream, hash};
use super::ports::{Page, Pager, Range, ScannedAggregate};
use crate::storage::{Collection, State};

const MAX_ROWS: usize = 2000;
/// Aggregates may be large, so reads begin small, and grow while they stay below `PAGE_BYTES`.
const FIRST_ROWS: usize = 16;
const PAGE_BYTES: usize = 1 << 20;
/// About what an entry takes beside its id and its item.
const ENTRY_BYTES: usize = 40;

pub(super) struct Pages {
    streams: Arc<[ServedStream]>,
    /// The index of the stream that is being read.
    current: usize,
    range: Range,
    summary: Checkpoint,
    /// What one page may hold, so that it fits a message.
    page_bytes: usize,
}

impl Pages {
    pub(super) fn new(
        streams: Arc<[ServedStream]>,
        summary: Checkpoint,
        only: Vec<String>,
        message_bytes: usize,
    ) -> Self {
        let range = Range { prefix: summary.id_prefix.clone(), only, limit: FIRST_ROWS, ..Range::default() };
        Self { streams, current: 0, range, summary, page_bytes: PAGE_BYTES.min(message_bytes / 2) }
    }

    fn page(&mut self, rows: Vec<(Entry, Bytes)>, is_last: bool) -> Page {
        let (entries, items): (Vec<Entry>, _) = rows.into_iter().unzip();
        let last_id = entries.last().filter(|_| !is_last).map(|entry| entry.id.clone());
        let after_id = std::mem::replace(&mut self.range.after, last_id.clone().unwrap_or_default());
        self.summary.pages += 1;
        self.summary.entries += entries.len() as u64;
        let stream = self.streams[self.current].collection.name.to_owned();
        let manifest = Some(ManifestPage { stream, after_id, last_id, entries });
        Page {
            manifest: CheckpointResponse { manifest, ..Default::default() }.encode_to_vec().into(),
            items: CheckpointResponse { items, ..Default::default() }.encode_to_vec().into(),
        }
    }
}

impl Pager for Pages {
    fn next(&self) -> Option<(Collection, Range)> {
        Some((self.streams.get(self.current)?.collection.clone(), self.range.clone()))
    }

    fn add(&mut self, aggregates: Vec<ScannedAggregate>, is_last: bool) -> Result<Vec<Page>, Fault> {
        let count = aggregates.len();
        let mut pages = Vec::new();
        let mut rows = Vec::new();
        let mut bytes_in_page = 0;
        let mut bytes_read = 0;
        for ScannedAggregate { id, version, state } in aggregates {
            if let Some(State::Document { json, .. }) = &state {
                bytes_read += json.len();
            }
            let item = match state {
                Some(state) => (self.streams[self.current].show)(&id, Versioned { state, version })?,
                None => None,
            };
            let (hash, item) = item.map(|item| (hash(&item), Bytes::from(item))).unwrap_or_default();
            let bytes = id.len() + item.len() + ENTRY_BYTES;
            if bytes_in_page + bytes > self.page_bytes && !rows.is_empty() {
                pages.push(self.page(std::mem::take(&mut rows), false));
                bytes_in_page = 0;
            }
            bytes_in_page += bytes;
            bytes_read += bytes;
            rows.push((Entry { id, revision: version, hash }, item));
        }
        pages.push(self.page(rows, is_last));
        if is_last {
            self.current += 1;
            self.range.limit = FIRST_ROWS;
        } else {
            self.range.limit = (count * PAGE_BYTES / bytes_read).clamp(1, MAX_ROWS.min(count * 4));
        }
        Ok(pages)
    }

    fn summary(&self, epoch: u64) -> Bytes {
        let checkpoint = Some(Checkpoint { epoch, ..self.summary.clone() });
        CheckpointResponse { checkpoint, ..Default::default() }.encode_to_vec().into()
    }
}
