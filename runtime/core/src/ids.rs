//! The ids that a command's handler makes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use sha2::{Digest, Sha256};

use crate::Uuid;

/// Where [`CommandContext::new_id`](crate::CommandContext::new_id) draws from. By default the ids are random.
#[derive(Clone, Default)]
pub struct Ids(Option<Arc<Sequence>>);

struct Sequence {
    decision_id: Uuid,
    secret: Uuid,
    drawn: AtomicU64,
}

impl Ids {
    /// The same ids, in the same order, whenever both arguments are the same.
    pub fn derived_from(decision_id: Uuid, secret: Uuid) -> Self {
        Self(Some(Arc::new(Sequence { decision_id, secret, drawn: AtomicU64::new(0) })))
    }

    pub(crate) fn draw(&self) -> Uuid {
        let Some(sequence) = &self.0 else { return Uuid::new_v4() };
        let place = sequence.drawn.fetch_add(1, Ordering::Relaxed);
        let hash = Sha256::new_with_prefix(sequence.secret)
            .chain_update(sequence.decision_id)
            .chain_update(place.to_be_bytes())
            .finalize();
        uuid::Builder::from_random_bytes(std::array::from_fn(|at| hash[at])).into_uuid()
    }
}

/// It leaves the secret out.
impl std::fmt::Debug for Ids {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Ids").finish_non_exhaustive()
    }
}
