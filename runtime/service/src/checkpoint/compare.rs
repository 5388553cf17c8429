//! One page of a manifest beside the same range of a copy.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use symbolon_core::{Fault, Timestamp};
use symbolon_wire::Bytes;
use symbolon_wire::checkpoint::{Checkpoint, Entry, Session};

use super::follower::Follower;
use super::hash;
use super::progress::Report;
use crate::aggregates::is_aggregate_id;
use crate::ports::checkpoints::{Held, Mend, Range};
use crate::ports::store::{Guard, State};

const HELD_AT_ONCE: usize = 4000;
/// A repair is checked by looking again, and may have lost a race with an event.
const LOOKS: usize = 5;
/// The index that no event of the same revision exceeds.
const CLOSED: u32 = u32::MAX;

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
    /// It agrees, but a queued event could still change it.
    Open,
    Missing,
    Stale,
    Different,
    Surplus,
}

/// The owner's entry with its place in the page, and what the copy holds, for one id.
type Pair<'a> = (Option<(u32, &'a Entry)>, Option<Held>);

/// By place: an item as this build keeps it, and that state's hash. It differs from the owner's if the
/// owner has a newer field, or the copy keeps only a part.
type Fetched = HashMap<u32, (State, Bytes)>;

impl Comparison<'_> {
    pub(super) async fn page(&mut self, number: u32) -> Result<(), Fault> {
        let page = self.session.manifest(number).await?;
        if !page.entries.iter().all(|entry| is_aggregate_id(&entry.id) && i64::try_from(entry.revision).is_ok()) {
            return Err(Fault::permanent("the manifest has an id or a revision that cannot be stored"));
        }
        self.report.entries += page.entries.len() as u64;
        self.report.items += page.entries.iter().filter(|entry| !entry.hash.is_empty()).count() as u64;
        let (stream, mut fetched) = (self.follower.qualified(&page.stream), Fetched::new());
        let (mut range, copies) =
            (self.range(page.after_id.clone(), page.last_id.clone()), self.follower.store.copies());
        let scan = async |range: &Range| {
            copies.scan(Arc::clone(&self.follower.copy.home), stream.clone(), range.clone()).await
        };

        // The copy may hold far more in this range than the page does, so it is taken in parts.
        loop {
            let mut held = scan(&range).await?;
            let cut = held.last().filter(|_| held.len() == HELD_AT_ONCE).map(|last| last.id.clone());
            let part = Range { last: cut.clone().or(range.last.clone()), limit: 2 * HELD_AT_ONCE, ..range.clone() };
            for look in 0..LOOKS {
                let mut pairs: BTreeMap<String, Pair<'_>> =
                    held.into_iter().map(|held| (held.id.clone(), (None, Some(held)))).collect();
                let entries = (0..).zip(&page.entries).filter(|(_, entry)| part.contains(&entry.id));
                entries.for_each(|(place, entry)| pairs.entry(entry.id.clone()).or_default().0 = Some((place, entry)));
                let mends = self.judge_all(number, pairs, &mut fetched, look == 0).await?;
                if mends.is_empty() || self.report.wanted.compare_only {
                    break;
                } else if look + 1 == LOOKS {
                    self.report.unrepaired += mends.len() as u64;
                    break;
                }
                self.follower.mend(&stream, mends).await?;
                held = scan(&part).await?;
            }
            match cut {
                Some(cut) => range.after = cut,
                None => return Ok(()),
            }
        }
    }

    /// Removes what an own table holds though no event or repair has put it there. Gives the id to go on after.
    pub(super) async fn unguarded(&mut self, stream: &str, after: String) -> Result<Option<String>, Fault> {
        let (copies, home, stream) =
            (self.follower.store.copies(), &self.follower.copy.home, self.follower.qualified(stream));
        let ((mut ids, last), range) =
            (copies.unguarded(Arc::clone(home), stream.clone(), after).await?, self.range(String::new(), None));
        ids.retain(|id| range.contains(id));
        self.report.surplus += ids.len() as u64;
        if !ids.is_empty() && !self.report.wanted.compare_only {
            let count = ids.len();
            let removals = ids.iter().map(|id| self.mend(id.clone(), None, None, Some(None))).collect();
            self.follower.mend(&stream, removals).await?;
            let held = copies.scan(Arc::clone(home), stream, Range { only: ids, limit: count, ..range }).await?;
            self.report.unrepaired +=
                (count - held.iter().filter(|held| held.is_present == held.state.is_some()).count()) as u64;
        }
        Ok(last)
    }

    fn range(&self, after: String, last: Option<String>) -> Range {
        Range {
            after,
            last,
            prefix: self.checkpoint.id_prefix.clone(),
            only: self.report.wanted.ids.clone(),
            limit: HELD_AT_ONCE,
        }
    }

    async fn judge_all(
        &mut self,
        page: u32,
        pairs: BTreeMap<String, Pair<'_>>,
        fetched: &mut Fetched,
        is_counted: bool,
    ) -> Result<Vec<Mend>, Fault> {
        let mut doubtful = Vec::new();
        for (id, (entry, mut held)) in pairs {
            let own_hash = self.hash_of(held.as_mut().and_then(|held| held.state.take()))?;
            let finding = self.judge(entry.map(|(_, entry)| (entry.revision, &entry.hash)), held.as_ref(), &own_hash);
            doubtful.extend((finding != Finding::Agrees).then_some((id, entry, held, own_hash, finding)));
        }

        let needs_body = |finding| {
            if self.report.wanted.compare_only { finding == Finding::Different } else { finding != Finding::Open }
        };
        let wanted = doubtful.iter().filter_map(|(_, entry, .., finding)| {
            entry.filter(|(_, entry)| needs_body(*finding) && !entry.hash.is_empty())
        });
        let wanted: Vec<_> = wanted.filter(|(place, _)| !fetched.contains_key(place)).collect();
        for (item, (place, entry)) in
            self.session.items(page, wanted.iter().map(|(place, _)| *place).collect()).await?.into_iter().zip(wanted)
        {
            if hash(&item) != entry.hash {
                return Err(Fault::permanent("an item does not have its manifest's hash"));
            }
            let state = (self.follower.copy.to_state)(item)?;
            fetched.insert(place, (state.clone(), hash(&(self.follower.copy.to_item)(state)?)));
        }

        let mut mends = Vec::new();
        for (id, entry, held, own_hash, mut finding) in doubtful {
            let (revision, item) =
                (entry.map(|(_, entry)| entry.revision), entry.and_then(|(place, _)| fetched.get(&place)));
            if let Some((revision, (_, kept_hash))) = revision.zip(item) {
                finding = self.judge(Some((revision, kept_hash)), held.as_ref(), &own_hash);
            }
            let count = match finding {
                Finding::Agrees => continue,
                Finding::Open => &mut 0,
                Finding::Missing => &mut self.report.missing,
                Finding::Stale => &mut self.report.stale,
                Finding::Different => &mut self.report.different,
                Finding::Surplus => &mut self.report.surplus,
            };
            *count += u64::from(is_counted);
            let state = (finding != Finding::Open).then(|| item.map(|(state, _)| state.clone()));
            mends.push(self.mend(id, revision, held.map(|held| held.guard), state));
        }
        Ok(mends)
    }

    /// What the owner lacks gets revision 0, which any event of this epoch exceeds.
    fn mend(&self, id: String, revision: Option<u64>, seen: Option<Guard>, state: Option<Option<State>>) -> Mend {
        Mend {
            id,
            seen,
            guard: Guard { epoch: self.checkpoint.epoch, revision: revision.unwrap_or(0), index: CLOSED },
            state,
        }
    }

    /// Empty for no state. One that cannot be read is unlike any item, unless a newer replica can read it.
    fn hash_of(&self, state: Option<State>) -> Result<Bytes, Fault> {
        match state.map(&self.follower.copy.to_item) {
            None => Ok(Bytes::new()),
            Some(Ok(item)) => Ok(hash(&item)),
            Some(Err(fault)) if fault.is_passing() => Err(fault),
            Some(Err(_)) => Ok(Bytes::from_static(b"unreadable")),
        }
    }

    fn judge(&self, owners: Option<(u64, &Bytes)>, held: Option<&Held>, own_hash: &Bytes) -> Finding {
        let Some(held @ Held { guard, .. }) = held else { return Finding::Missing };
        let (epoch, (revision, hash)) =
            (self.checkpoint.epoch, owners.map_or((0, None), |(revision, hash)| (revision, Some(hash))));
        // What an event brought before the checkpoint was asked for is in the snapshot. So only a later
        // one can rightly be ahead of it.
        let is_later = held.event_at.is_some_and(|time| time >= self.asked_at);
        let is_sound = held.is_present != own_hash.is_empty();
        match hash {
            _ if is_later && (guard.epoch, guard.revision) > (epoch, revision) => Finding::Agrees,
            None if !own_hash.is_empty() => Finding::Surplus,
            None if is_sound && (guard.epoch, guard.revision) <= (epoch, 0) => Finding::Agrees,
            // The trace of something that the owner lacks would keep its later events out.
            None if is_sound => Finding::Open,
            None => Finding::Surplus,
            Some(hash) if guard.revision == revision && hash == own_hash && is_sound => {
                if (guard.epoch, guard.index) == (epoch, CLOSED) { Finding::Agrees } else { Finding::Open }
            }
            Some(hash) if own_hash.is_empty() && !hash.is_empty() => Finding::Missing,
            Some(_) if guard.revision < revision => Finding::Stale,
            Some(_) => Finding::Different,
        }
    }
}
