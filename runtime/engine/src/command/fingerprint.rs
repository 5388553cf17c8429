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

pub(super) struct Fingerprint {
    pub(super) bytes: Vec<u8>,
    /// The payload differs from its canonical form, so it may hold fields that only a later contract knows. That
    /// contract would give it another fingerprint, which can be made only if the payload has been stored.
    pub(super) needs_payload: bool,
}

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
        let canonical = canonical(payload, handler);
        Self { bytes: [&target.finalize()[..HALF], &hash(&canonical)].concat(), needs_payload: canonical != *payload }
    }

    /// The stored fingerprint was made under the contract of its day, which may have changed since. So if only its
    /// second half differs, that is compared in another way.
    pub(super) fn matches<S>(&self, payload: &Bytes, stored: &Outcome, handler: &dyn CommandHandler<S>) -> bool {
        let (target, payload_hash) = self.bytes.split_at(HALF);
        let Some(stored_hash) = stored.fingerprint.strip_prefix(target) else { return false };
        stored_hash == payload_hash
            || match &stored.payload {
                Some(original) => hash(&canonical(original, handler)) == payload_hash,
                // The original was hashed exactly as it came.
                None => hash(payload) == stored_hash,
            }
    }
}

/// A payload that breaks its contract has no canonical form, and stands for itself.
fn canonical<S>(payload: &Bytes, handler: &dyn CommandHandler<S>) -> Bytes {
    contain_now(|| handler.canonical(payload.clone())).ok().flatten().map_or_else(|| payload.clone(), Bytes::from)
}

fn hash(payload: &[u8]) -> Vec<u8> {
    Sha256::digest(payload)[..HALF].to_vec()
}
