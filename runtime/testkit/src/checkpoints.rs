//! Both sides of a checkpoint in memory.

use std::sync::Arc;

use symbolon_core::{BoxFuture, Timestamp};
use symbolon_runtime::ports::checkpoints::*;
use symbolon_runtime::ports::store::{Home, NewRow, Stored};
use symbolon_wire::Bytes;
use tokio::time::Instant;

use crate::store::{Copy, MemoryStore};

pub(crate) struct Kept {
    key: CheckpointKey,
    expires_at: Instant,
    summary: Bytes,
    pages: Vec<Page>,
}

impl Snapshots for MemoryStore {
    fn make(&self, NewCheckpoint { key, life, most_live, marker, mut pager }: NewCheckpoint) -> Stored<'_, bool> {
        self.write(move |tables| {
            tables.checkpoints.retain(|kept| kept.expires_at > Instant::now());
            if tables.checkpoints.iter().any(|kept| kept.key == key) {
                return Ok(false);
            }
            let mut pages = Vec::new();
            while let Some((home, range)) = pager.next() {
                let stream = tables
                    .aggregates
                    .range((home.name, range.after.clone())..)
                    .take_while(|((name, _), _)| *name == home.name);
                let found =
                    stream.filter(|((_, id), (version, _))| *version > 0 && range.contains(id)).take(range.limit);
                let found: Vec<_> =
                    found.map(|((_, id), (version, state))| (id.clone(), *version, state.clone())).collect();
                let is_last = found.len() < range.limit;
                pages.extend(pager.add(found, is_last)?);
            }
            tables
                .checkpoints
                .insert(0, Kept { key, expires_at: Instant::now() + life, summary: pager.summary(0), pages });
            let mut own = 0;
            tables.checkpoints.retain(|kept| {
                let is_own = (kept.key.consumer, kept.key.view) == (key.consumer, key.view);
                own += u32::from(is_own);
                !is_own || own <= most_live
            });
            marker.into_iter().for_each(|row| tables.outbox.insert(&NewRow { row, reply: None, wait: None }));
            Ok(true)
        })
    }

    fn read(&self, key: CheckpointKey, part: Part) -> Stored<'_, Option<Bytes>> {
        self.with(move |tables| {
            let kept = tables.checkpoints.iter().find(|kept| kept.key == key && kept.expires_at > Instant::now())?;
            Some(Bytes::clone(match part {
                Part::Summary => &kept.summary,
                Part::Manifest(page) => &kept.pages.get(page as usize)?.manifest,
                Part::Items(page) => &kept.pages.get(page as usize)?.items,
            }))
        })
    }

    fn release(&self, key: CheckpointKey) -> Stored<'_, ()> {
        self.with(move |tables| tables.checkpoints.retain(|kept| kept.key != key))
    }
}

impl Copies for MemoryStore {
    fn read_follow(&self, view: &'static str) -> Stored<'_, (Follow, Timestamp)> {
        self.with(move |tables| (tables.follows.get(view).cloned().unwrap_or_default(), self.clock.now()))
    }

    fn write_follow(&self, view: &'static str, _: &'static str, follow: Follow) -> Stored<'_, bool> {
        self.write(move |tables| {
            let stored = tables.follows.entry(view).or_default();
            let is_current = stored.generation == follow.generation;
            if is_current {
                *stored = Follow { generation: follow.generation + 1, ..follow };
                self.follow_changed.send_replace(());
            }
            Ok(is_current)
        })
    }

    fn until_changed(&self) -> BoxFuture<'_, ()> {
        let mut changes = self.follow_changed.subscribe();
        Box::pin(async move { changes.changed().await.unwrap_or_default() })
    }

    fn scan(&self, home: Arc<Home>, stream: String, range: Range) -> Stored<'_, Vec<Held>> {
        self.with(move |tables| {
            let model =
                tables.copies.range((home.name, range.after.clone())..).take_while(|((name, _), _)| *name == home.name);
            let held = model.filter(|((_, id), _)| range.contains(id)).filter_map(|((_, id), streams)| {
                let Copy { guard, event_at, state } = streams.get(&stream)?.clone();
                Some(Held { id: id.clone(), guard, event_at, is_present: state.is_some(), state })
            });
            held.take(range.limit).collect()
        })
    }

    fn unguarded(&self, _: Arc<Home>, _: String, _: String) -> Stored<'_, (Vec<String>, Option<String>)> {
        self.with(|_| (Vec::new(), None))
    }

    fn is_empty(&self, home: Arc<Home>, stream: String) -> Stored<'_, bool> {
        self.with(move |tables| {
            let mut copies = tables
                .copies
                .iter()
                .filter(|((name, _), _)| *name == home.name)
                .filter_map(|(_, streams)| streams.get(&stream));
            copies.all(|copy| copy.state.is_none())
        })
    }

    fn mend(
        &self,
        (view, generation): (&'static str, u64),
        home: Arc<Home>,
        stream: String,
        mends: Vec<Mend>,
    ) -> Stored<'_, bool> {
        self.write(move |tables| {
            if tables.follows.get(view).is_none_or(|follow| follow.generation != generation) {
                return Ok(false);
            }
            for Mend { id, seen, guard, state } in mends {
                let streams = tables.copies.entry((home.name, id)).or_default();
                if streams.get(&stream).map(|copy| copy.guard) == seen {
                    let state = state.unwrap_or_else(|| streams.remove(&stream).and_then(|copy| copy.state));
                    streams.insert(stream.clone(), Copy { guard, event_at: None, state });
                }
            }
            Ok(true)
        })
    }
}
