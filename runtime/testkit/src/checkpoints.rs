//! Both sides of a checkpoint in memory.

use symbolon_core::staged::Change;
use symbolon_core::{BoxFuture, Timestamp};
use symbolon_engine::ports::StoreFuture;
use symbolon_runtime::checkpoints::{
    CheckpointKey, Copies, FollowRecord, Lease, NewCheckpoint, Part, Range, Repair, ScannedAggregate, Snapshots,
    StoredItem, Untracked,
};
use symbolon_runtime::storage::Collection;
use symbolon_wire::Bytes;
use tokio::time::Instant;

use crate::store::MemoryStore;
use crate::tables::{Item, StoredCheckpoint, Tables};

fn scan_aggregates(tables: &Tables, stream: &'static str, range: &Range) -> Vec<ScannedAggregate> {
    let rest = tables.aggregates.range((stream, range.after.clone())..).take_while(|((name, _), _)| *name == stream);
    let found = rest.filter(|((_, id), aggregate)| aggregate.version > 0 && range.contains(id)).take(range.limit);
    found
        .map(|((_, id), each)| ScannedAggregate { id: id.clone(), version: each.version, state: each.state.clone() })
        .collect()
}

impl Snapshots for MemoryStore {
    fn make(&self, checkpoint: NewCheckpoint) -> StoreFuture<'_, bool> {
        let NewCheckpoint { key, lifetime, max_kept, marker, mut pager } = checkpoint;
        self.write(move |tables| {
            tables.checkpoints.retain(|stored| stored.expires_at > Instant::now());
            if tables.checkpoints.iter().any(|stored| stored.key == key) {
                return Ok(false);
            }
            let mut pages = Vec::new();
            while let Some((collection, range)) = pager.next() {
                let found = scan_aggregates(tables, collection.name, &range);
                let is_last = found.len() < range.limit;
                pages.extend(pager.add(found, is_last)?);
            }

            let mut kept = 1;
            tables.checkpoints.retain(|stored| {
                let is_same_readers = stored.key.reader == key.reader && stored.key.view == key.view;
                kept += u32::from(is_same_readers);
                !is_same_readers || kept <= max_kept
            });
            let summary = pager.summary(tables.epoch);
            tables
                .checkpoints
                .insert(0, StoredCheckpoint { key, expires_at: Instant::now() + lifetime, summary, pages });
            if let Some(row) = marker {
                tables.outbox.insert_leased(row);
            }
            Ok(true)
        })
    }

    fn read(&self, key: CheckpointKey, part: Part) -> StoreFuture<'_, Option<Bytes>> {
        self.with(move |tables| {
            let stored =
                tables.checkpoints.iter().find(|stored| stored.key == key && stored.expires_at > Instant::now())?;
            Some(Bytes::clone(match part {
                Part::Summary => &stored.summary,
                Part::Manifest(page) => &stored.pages.get(page as usize)?.manifest,
                Part::Items(page) => &stored.pages.get(page as usize)?.items,
            }))
        })
    }

    fn release(&self, key: CheckpointKey) -> StoreFuture<'_, ()> {
        self.with(move |tables| tables.checkpoints.retain(|stored| stored.key != key))
    }
}

impl Copies for MemoryStore {
    fn read_follow(&self, view: &'static str) -> StoreFuture<'_, (FollowRecord, Timestamp)> {
        self.with(move |tables| {
            let (_, record) = tables.follows.get(view).cloned().unwrap_or_default();
            (record, self.clock.now())
        })
    }

    fn write_follow(&self, view: &'static str, model: &'static str, record: FollowRecord) -> StoreFuture<'_, bool> {
        self.write(move |tables| {
            let is_current = tables.follows.get(view).is_none_or(|(_, stored)| stored.generation == record.generation);
            if is_current {
                tables.follows.insert(view, (model, FollowRecord { generation: record.generation + 1, ..record }));
                self.follow_changed.send_replace(());
            }
            Ok(is_current)
        })
    }

    fn until_changed(&self) -> BoxFuture<'_, ()> {
        let mut changes = self.follow_changed.subscribe();
        Box::pin(async move { changes.changed().await.unwrap_or_default() })
    }

    fn scan(&self, collection: Collection, stream: String, range: Range) -> StoreFuture<'_, Vec<StoredItem>> {
        self.with(move |tables| {
            let rest = tables.read_models.range((collection.name, range.after.clone())..);
            let of_model = rest.take_while(|((name, _), _)| *name == collection.name);
            let items = of_model.filter(|((_, id), _)| range.contains(id)).filter_map(|((_, id), streams)| {
                let Item { position, event_at, state, .. } = streams.get(&stream)?.clone();
                Some(StoredItem { id: id.clone(), position, event_at, is_present: state.is_some(), state })
            });
            items.take(range.limit).collect()
        })
    }

    /// Nobody can edit a table here.
    fn untracked(&self, _: Collection, _: String, _: String) -> StoreFuture<'_, Untracked> {
        self.with(|_| Untracked::default())
    }

    fn is_empty(&self, collection: Collection, stream: String) -> StoreFuture<'_, bool> {
        self.with(move |tables| {
            let of_model = tables.read_models.iter().filter(|((name, _), _)| *name == collection.name);
            of_model.filter_map(|(_, streams)| streams.get(&stream)).all(|item| item.state.is_none())
        })
    }

    fn repair(
        &self,
        lease: Lease,
        collection: Collection,
        stream: String,
        repairs: Vec<Repair>,
    ) -> StoreFuture<'_, bool> {
        self.write(move |tables| {
            if tables.follows.get(lease.view).is_none_or(|(_, record)| record.generation != lease.generation) {
                return Ok(false);
            }
            for Repair { id, seen, position, change } in repairs {
                let streams = tables.read_models.entry((collection.name, id)).or_default();
                if streams.get(&stream).map(|item| item.position) == seen {
                    let state = match change {
                        Change::Keep => streams.remove(&stream).and_then(|item| item.state),
                        Change::Save(state) => Some(state),
                        Change::Remove => None,
                    };
                    streams.insert(stream.clone(), Item { position, state, ..Item::default() });
                }
            }
            Ok(true)
        })
    }
}
