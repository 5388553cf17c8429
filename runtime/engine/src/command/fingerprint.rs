//! Whether two commands ask for the same thing.
//!
//! A fingerprint has two halves. The first is a hash of the command's target: its kind, aggregate, expected version
//! and actor. The second is a hash of its canonical payload. Fingerprints are stored, so this must never change.

use sha2::{Digest, Sha256};
use symbolon_wire::Bytes;
use symbolon_wire::metadata::CommandMetadata;

use crate::delivery::contain_now;
use crate::ids::hash_part;
use crate::ports::Outcome;
use crate::registry::CommandHandler;

const HALF: usize = 16;

pub(super) struct Fingerprint(pub(super) Vec<u8>);

impl Fingerprint {
    pub(super) fn of<S>(
        kind_key: &str,
        metadata: &CommandMetadata,
        payload: &Bytes,
        handler: &dyn CommandHandler<S>,
    ) -> Self {
        let expected_version = metadata.expected_version.map(u64::to_be_bytes);
        let mut target = Sha256::new();
        hash_part(&mut target, kind_key.as_bytes());
        hash_part(&mut target, metadata.aggregate_id.as_bytes());
        hash_part(&mut target, expected_version.as_ref().map_or(&[], |bytes| bytes));
        hash_part(&mut target, metadata.actor_id().as_bytes());
        Self([&target.finalize()[..HALF], &payload_half(payload, handler)].concat())
    }

    /// The stored fingerprint was made under the contract of its day, which may have gained fields since. So if only
    /// its second half differs, that is made again from the stored payload.
    pub(super) fn matches<S>(&self, stored: &Outcome, handler: &dyn CommandHandler<S>) -> bool {
        let (target, payload) = self.0.split_at(HALF);
        stored.fingerprint == self.0
            || (stored.fingerprint.starts_with(target) && payload_half(&stored.payload, handler) == payload)
    }
}

/// A payload that breaks its contract has no canonical form, and is hashed as it came.
fn payload_half<S>(payload: &Bytes, handler: &dyn CommandHandler<S>) -> Vec<u8> {
    let canonical = contain_now(|| handler.canonical(payload.clone())).ok().flatten();
    Sha256::digest(canonical.as_deref().unwrap_or(payload))[..HALF].to_vec()
}
