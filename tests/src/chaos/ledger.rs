//! What the callers were told, beside what the databases hold.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use symbolon_core::Uuid;

use super::services::has_sequel;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Answer {
    Acknowledged { tag: i64, version: u64 },
    Rejected,
    NotSent,
    Unknown,
    Refused(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Sent {
    pub(super) tag: i64,
    pub(super) aggregate: String,
    pub(super) is_to_be_rejected: bool,
    pub(super) first: Answer,
    /// To a retry, once the faults had ended.
    pub(super) last: Answer,
}

#[derive(Default, PartialEq)]
pub(super) struct Records {
    /// By aggregate: its version, and the tags that changed it.
    pub(super) journals: BTreeMap<String, (u64, Vec<i64>)>,
    pub(super) sightings: Vec<i64>,
    /// By aggregate: the tag that the subscriber's copy has.
    pub(super) latest: BTreeMap<String, i64>,
    pub(super) told: Vec<(i64, Uuid)>,
    pub(super) undrained: u64,
}

#[derive(Debug, Default)]
pub struct Ledger {
    pub commands: usize,
    pub acknowledged: usize,
    pub rejected: usize,
    pub not_sent: usize,
    pub settled_by_retry: usize,
    pub facts: usize,
    /// Runs of the outside effect beyond the first, under the same key.
    pub repeated_outside: usize,
    /// By what went wrong: how often, and one case.
    pub broken: BTreeMap<&'static str, (usize, String)>,
}

fn tally(tags: impl IntoIterator<Item = i64>) -> impl Fn(i64) -> usize {
    let mut counts = HashMap::new();
    tags.into_iter().for_each(|tag| *counts.entry(tag).or_insert(0) += 1);
    move |tag| counts.get(&tag).copied().unwrap_or(0)
}

impl Ledger {
    pub(super) fn require(&mut self, holds: bool, what: &'static str, case: &dyn std::fmt::Debug) {
        if !holds {
            self.broken.entry(what).or_insert_with(|| (0, format!("{case:?}"))).0 += 1;
        }
    }

    fn exactly(&mut self, [found, expected]: [usize; 2], [lost, doubled]: [&'static str; 2], tag: i64) {
        self.require(found >= expected, lost, &tag);
        self.require(found <= expected, doubled, &tag);
    }

    pub(super) fn of(sent: &[Sent], records: &Records) -> Self {
        let applied = Vec::from_iter(records.journals.values().flat_map(|(_, tags)| tags.iter().copied()));
        let effects = tally(applied.iter().copied());
        let sightings = tally(records.sightings.iter().copied());
        let mut keys = HashMap::<i64, BTreeSet<Uuid>>::new();
        records.told.iter().for_each(|(tag, key)| keys.entry(*tag).or_default().extend([*key]));
        let commands = sent.len();
        let facts = applied.len();
        let repeated_outside = records.told.len() - keys.len();
        let mut ledger = Self { commands, facts, repeated_outside, ..Self::default() };

        let mut expected_in_all = 0;
        for each in sent {
            let is_applied = ledger.answers(each, records);
            let own = usize::from(is_applied);
            let sequels = usize::from(is_applied && has_sequel(each.tag));
            expected_in_all += own + sequels;
            ledger.exactly(
                [effects(each.tag), own],
                ["a command was lost", "a command had an effect too many"],
                each.tag,
            );
            ledger.exactly([effects(-each.tag), sequels], ["a sequel was lost", "a sequel was doubled"], each.tag);
            let keys = keys.get(&each.tag).map_or(0, BTreeSet::len);
            ledger.exactly(
                [keys, sequels],
                ["an outside effect was lost", "an outside effect had a key too many"],
                each.tag,
            );
        }
        ledger.require(facts <= expected_in_all, "there are more effects than commands", &facts);
        for tag in BTreeSet::from_iter(applied.iter().chain(&records.sightings).copied()) {
            ledger.exactly([sightings(tag), effects(tag)], ["a fact was lost", "a fact was applied twice"], tag);
        }
        for (id, (version, tags)) in &records.journals {
            ledger.require(*version == tags.len() as u64, "versions have a gap", id);
            ledger.require(records.latest.get(id) == tags.last(), "a copy is not the latest", id);
        }
        ledger.require(records.undrained == 0, "an outbox did not drain", &records.undrained);
        ledger
    }

    /// Says whether the caller was told that it was applied.
    fn answers(&mut self, sent: &Sent, records: &Records) -> bool {
        self.settled_by_retry += usize::from(sent.first == Answer::Unknown);
        self.require(sent.first == Answer::Unknown || sent.first == sent.last, "a retry got another answer", sent);
        match sent.last {
            Answer::Acknowledged { tag, version } => {
                self.acknowledged += 1;
                self.require(tag == sent.tag && !sent.is_to_be_rejected, "a reply went to the wrong caller", sent);
                let journal = records.journals.get(&sent.aggregate);
                let at_version = journal.and_then(|(_, tags)| tags.get(version.checked_sub(1)? as usize));
                self.require(at_version == Some(&tag), "a version is not the one that was answered", sent);
                return true;
            }
            Answer::Rejected => {
                self.rejected += 1;
                self.require(sent.is_to_be_rejected, "a reply went to the wrong caller", sent);
            }
            Answer::NotSent => self.not_sent += 1,
            Answer::Unknown | Answer::Refused(_) => self.require(false, "a retry did not settle a command", sent),
        }
        false
    }
}
