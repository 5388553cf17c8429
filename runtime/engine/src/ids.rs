//! The rules of ids, and ids that are derived from others.

use sha2::{Digest, Sha256};
use symbolon_core::Uuid;

pub(crate) const MAX_ID_BYTES: usize = 255;
pub(crate) const ID_RULE: &str = "it must be 1 to 255 bytes, without U+0000";
/// A version 7 UUID begins with its time, in this many bytes.
const TIME_BYTES: usize = 6;

/// Whether `id` can name an aggregate. PostgreSQL cannot store U+0000.
pub fn is_aggregate_id(id: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&id.len()) && !id.contains('\0')
}

/// An id that is the same whenever its inputs are. Such ids are stored and given to others, so this must never change.
///
/// It begins with the same time as `source`, which keeps indexes compact.
pub fn derived_id(source: Uuid, parts: &[impl AsRef<[u8]>]) -> Uuid {
    let mut hash = Sha256::new_with_prefix(source);
    for part in parts {
        hash_part(&mut hash, part.as_ref());
    }
    let hash = hash.finalize();
    let mut bytes: [u8; 16] = std::array::from_fn(|at| hash[at]);
    if !source.is_nil() {
        bytes[..TIME_BYTES].copy_from_slice(&source.as_bytes()[..TIME_BYTES]);
    }
    uuid::Builder::from_custom_bytes(bytes).into_uuid()
}

/// The length comes first, so that two different lists of parts never give the same bytes.
pub(crate) fn hash_part(hash: &mut Sha256, part: &[u8]) {
    hash.update((part.len() as u64).to_be_bytes());
    hash.update(part);
}
