//! Whether two commands ask for the same thing.
//!
//! A fingerprint is stored, so its making never changes. It has two halves: one of the kind, the
//! aggregate, the expected version and the actor, and one of the canonical payload.

use sha2::{Digest, Sha256};
use symbolon_wire::Bytes;
use symbolon_wire::metadata::CommandMetadata;

use super::Decider;
use crate::ports::store::Outcome;

const HALF: usize = 16;

pub(super) struct Fingerprint(pub(super) Vec<u8>);

impl Fingerprint {
    pub(super) fn of(decider: &dyn Decider, metadata: &CommandMetadata, payload: &Bytes) -> Self {
        let version = metadata.expected_version.map(u64::to_be_bytes);
        let version = version.as_ref().map_or(&[][..], |bytes| bytes);
        let mut target = Sha256::new();
        for part in
            [decider.kind().key.as_bytes(), metadata.aggregate_id.as_bytes(), version, metadata.actor_id().as_bytes()]
        {
            target.update((part.len() as u64).to_be_bytes());
            target.update(part);
        }
        Self([&target.finalize()[..HALF], &payload_half(decider, payload)].concat())
    }

    /// The stored half was made under the schema of its day, so a mismatch is tried again under today's.
    pub(super) fn matches(&self, decider: &dyn Decider, stored: &Outcome) -> bool {
        let (target, payload) = self.0.split_at(HALF);
        stored.fingerprint == self.0
            || (stored.fingerprint.starts_with(target) && payload_half(decider, &stored.request) == payload)
    }
}

/// A payload that breaks its contract has no canonical form, and counts as it came.
fn payload_half(decider: &dyn Decider, payload: &Bytes) -> Vec<u8> {
    Sha256::digest(decider.canonical(payload.clone()).as_deref().unwrap_or(payload))[..HALF].to_vec()
}
