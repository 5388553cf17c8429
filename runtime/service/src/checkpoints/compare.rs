//! One page of a manifest beside the same range of a copy.

use std::collections::{BTreeMap, HashMap};

use symbolon_core::staged::Change;
use symbolon_core::{Fault, Timestamp};
use symbolon_engine::ids::is_aggregate_id;
use symbolon_engine::ports::Position;
use symbolon_wire::Bytes;
use symbolon_wire::checkpoint::{Checkpoint, Entry, ManifestPage, Session};

use super::follower::Follower;
use super::items::hash;
use super::ports::{Range, Repair, StoredItem};
use super::progress::Report;
use crate::storage::State;

const ITEMS_AT_ONCE: usize = 4000;
/// A repair may lose a race with an event, so it is checked by comparing again, up to this many times in all.
const MAX_COMPARISONS: usize = 5;
/// The index that no event of the same revision exceeds.
const LAST_INDEX: u32 = u32::MAX;

pub(super) struct Comparison<'a> {
    pub(super) follower: &'a Follower,
    pub(super) session: Session<'a>,
    pub(super) checkpoint: &'a Checkpoint,
    pub(super) asked_at: Timestamp,
    pub(super) report: &'a mut Report,
}

#[derive(Clone, Copy, PartialEq)]
enum Finding {
    Agrees,
    /// The state agrees, but its position would let a queued event change it, or keep a later one out.
    WrongPosition,
    Missing,
    Stale,
    Different,
    Surplus,
}

/// What the two sides have for one id.
#[derive(Default)]
struct Pair<'a> {
    /// The owner's entry, with its place in the page.
    owners: Option<(u32, &'a Entry)>,
    stored: Option<StoredItem>,
}

/// A pair that does not agree by its hashes.
struct Suspect<'a> {
    id: String,
    pair: Pair<'a>,
    stored_hash: Bytes,
    finding: Finding,
}

/// An item of the owner's, as this build keeps it.
struct Fetched {
    state: State,
    /// It differs from the owner's hash if the owner has a newer field, or the copy keeps only a part.
    hash: Bytes,
}

impl Comparison<'_> {
    pub(super) async fn page(&mut self, number: u32) -> Result<(), Fault> {
        let page = self.session.manifest(number).await?;
        if !page.entries.iter().all(|entry| is_aggregate_id(&entry.id) && i64::try_from(entry.revision).is_ok()) {
            return Err(Fault::permanent("the manifest has an id or a revision that cannot be stored"));
        }
        self.report.entries += page.entries.len() as u64;
        self.report.items += page.entries.iter().filter(|entry| !entry.hash.is_empty()).count() as u64;
        let stream = self.follower.qualified(&page.stream);
        let mut range = self.range(page.after_id.clone(), page.last_id.clone());
        let mut fetched = HashMap::new();

        // The copy may hold far more in this range than the page does, so it is taken in parts.
        loop {
            let mut stored = self.scan(&stream, &range).await?;
            let cut = stored.last().filter(|_| stored.len() == ITEMS_AT_ONCE).map(|last| last.id.clone());
            let part = Range { last: cut.clone().or(range.last.clone()), limit: 2 * ITEMS_AT_ONCE, ..range.clone() };
            for round in 1..=MAX_COMPARISONS {
                let suspects = self.suspects(pairs(&page, &part, stored))?;
                self.fetch(number, &suspects, &mut fetched).await?;
                let repairs = self.repairs(suspects, &fetched, round == 1);
                if repairs.is_empty() || self.report.wanted.compare_only {
                    break;
                }
                if round == MAX_COMPARISONS {
                    self.report.unrepaired += repairs.len() as u64;
                    break;
                }
                self.follower.repair(&stream, repairs).await?;
                stored = self.scan(&stream, &part).await?;
            }
            match cut {
                Some(cut) => range.after = cut,
                None => return Ok(()),
            }
        }
    }

    /// Removes what an own table holds though no event or repair has put it there. Gives the id to go on after.
    pub(super) async fn remove_untracked(&mut self, stream: &str, after: String) -> Result<Option<String>, Fault> {
        let follower = self.follower;
        let stream = follower.qualified(stream);
        let range = self.range(String::new(), None);
        let untracked =
            follower.replica.checkpoints.untracked(follower.copy.collection.clone(), stream.clone(), after).await?;
        let ids: Vec<String> = untracked.ids.into_iter().filter(|id| range.contains(id)).collect();
        let count = ids.len();
        self.report.surplus += count as u64;
        if count > 0 && !self.report.wanted.compare_only {
            let removal =
                |id: &String| Repair { id: id.clone(), seen: None, position: self.position(0), change: Change::Remove };
            follower.repair(&stream, ids.iter().map(removal).collect()).await?;
            let stored = self.scan(&stream, &Range { only: ids, limit: count, ..range }).await?;
            let repaired = stored.iter().filter(|item| item.is_present == item.state.is_some()).count();
            self.report.unrepaired += (count - repaired) as u64;
        }
        Ok(untracked.next_after)
    }

    fn range(&self, after: String, last: Option<String>) -> Range {
        let prefix = self.checkpoint.id_prefix.clone();
        Range { after, last, prefix, only: self.report.wanted.ids.clone(), limit: ITEMS_AT_ONCE }
    }

    async fn scan(&self, stream: &str, range: &Range) -> Result<Vec<StoredItem>, Fault> {
        let Follower { replica, copy, .. } = self.follower;
        Ok(replica.checkpoints.scan(copy.collection.clone(), stream.to_owned(), range.clone()).await?)
    }

    fn suspects<'a>(&self, pairs: BTreeMap<String, Pair<'a>>) -> Result<Vec<Suspect<'a>>, Fault> {
        let mut suspects = Vec::new();
        for (id, mut pair) in pairs {
            let stored_hash = self.hash_of(pair.stored.as_mut().and_then(|item| item.state.take()))?;
            let owners = pair.owners.map(|(_, entry)| (entry.revision, &entry.hash));
            let finding = self.judge(owners, pair.stored.as_ref(), &stored_hash);
            if finding != Finding::Agrees {
                suspects.push(Suspect { id, pair, stored_hash, finding });
            }
        }
        Ok(suspects)
    }

    /// Adds the owner's items that are needed to `fetched`, by their places.
    async fn fetch(
        &self,
        page: u32,
        suspects: &[Suspect<'_>],
        fetched: &mut HashMap<u32, Fetched>,
    ) -> Result<(), Fault> {
        let needs_item = |suspect: &&Suspect<'_>| match suspect.finding {
            Finding::WrongPosition => false,
            Finding::Different => true,
            _ => !self.report.wanted.compare_only,
        };
        let entries = suspects.iter().filter(needs_item).filter_map(|suspect| suspect.pair.owners);
        let wanted: Vec<_> =
            entries.filter(|(place, entry)| !entry.hash.is_empty() && !fetched.contains_key(place)).collect();
        let items = self.session.items(page, wanted.iter().map(|(place, _)| *place).collect()).await?;
        for (item, (place, entry)) in items.into_iter().zip(wanted) {
            if hash(&item) != entry.hash {
                return Err(Fault::permanent("an item does not have its manifest's hash"));
            }
            let state = (self.follower.copy.to_state)(item)?;
            let hash = hash(&(self.follower.copy.to_item)(state.clone())?);
            fetched.insert(place, Fetched { state, hash });
        }
        Ok(())
    }

    /// Judges each suspect again, by the item as this build would keep it.
    fn repairs(
        &mut self,
        suspects: Vec<Suspect<'_>>,
        fetched: &HashMap<u32, Fetched>,
        is_counted: bool,
    ) -> Vec<Repair> {
        let mut repairs = Vec::new();
        for Suspect { id, pair, stored_hash, mut finding } in suspects {
            // What the owner lacks gets revision 0, which any event of this epoch exceeds.
            let revision = pair.owners.map_or(0, |(_, entry)| entry.revision);
            let item = pair.owners.and_then(|(place, _)| fetched.get(&place));
            if let Some(item) = item {
                finding = self.judge(Some((revision, &item.hash)), pair.stored.as_ref(), &stored_hash);
            }
            let count = u64::from(is_counted);
            match finding {
                Finding::Agrees => continue,
                Finding::WrongPosition => {}
                Finding::Missing => self.report.missing += count,
                Finding::Stale => self.report.stale += count,
                Finding::Different => self.report.different += count,
                Finding::Surplus => self.report.surplus += count,
            }
            let change = match item {
                _ if finding == Finding::WrongPosition => Change::Keep,
                Some(item) => Change::Save(item.state.clone()),
                None => Change::Remove,
            };
            repairs.push(Repair {
                id,
                seen: pair.stored.map(|item| item.position),
                position: self.position(revision),
                change,
            });
        }
        repairs
    }

    fn position(&self, revision: u64) -> Position {
        Position { epoch: self.checkpoint.epoch, revision, index: LAST_INDEX }
    }

    /// Empty for no state. A state that cannot be read is unlike any item, unless a newer replica can read it.
    fn hash_of(&self, state: Option<State>) -> Result<Bytes, Fault> {
        match state.map(&self.follower.copy.to_item) {
            None => Ok(Bytes::new()),
            Some(Ok(item)) => Ok(hash(&item)),
            Some(Err(fault)) if fault.is_passing() => Err(fault),
            Some(Err(_)) => Ok(Bytes::from_static(b"unreadable")),
        }
    }

    /// `owners` is the revision and the hash in the manifest, if the id is in it.
    fn judge(&self, owners: Option<(u64, &Bytes)>, stored: Option<&StoredItem>, stored_hash: &Bytes) -> Finding {
        let Some(stored) = stored else { return Finding::Missing };
        let at = stored.position;
        let epoch = self.checkpoint.epoch;
        let revision = owners.map_or(0, |(revision, _)| revision);
        // What an event brought before the checkpoint was asked for is in the snapshot. So only a later event can rightly
        // be ahead of it.
        let is_from_later_event = stored.event_at.is_some_and(|time| time >= self.asked_at);
        if is_from_later_event && (at.epoch, at.revision) > (epoch, revision) {
            return Finding::Agrees;
        }
        let has_state = !stored_hash.is_empty();
        let was_edited = stored.is_present != has_state;
        match owners {
            None if has_state || was_edited => Finding::Surplus,
            None if (at.epoch, at.revision) <= (epoch, 0) => Finding::Agrees,
            // The position of something that the owner lacks would keep its later events out.
            None => Finding::WrongPosition,
            Some((_, hash)) if at.revision == revision && hash == stored_hash && !was_edited => {
                if at == self.position(revision) { Finding::Agrees } else { Finding::WrongPosition }
            }
            Some((_, hash)) if !has_state && !hash.is_empty() => Finding::Missing,
            Some(_) if at.revision < revision => Finding::Stale,
            Some(_) => Finding::Different,
        }
    }
}

fn pairs<'a>(page: &'a ManifestPage, range: &Range, stored: Vec<StoredItem>) -> BTreeMap<String, Pair<'a>> {
    let mut pairs: BTreeMap<_, _> =
        stored.into_iter().map(|item| (item.id.clone(), Pair { owners: None, stored: Some(item) })).collect();
    for (place, entry) in (0..).zip(&page.entries).filter(|(_, entry)| range.contains(&entry.id)) {
        pairs.entry(entry.id.clone()).or_default().owners = Some((place, entry));
    }
    pairs
}
