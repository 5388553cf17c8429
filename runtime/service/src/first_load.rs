//! The copies that have not had their first load. Nothing may be decided from one: it would say that an item which
//! merely has not arrived does not exist.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use symbolon_core::Fault;
use tokio::sync::watch;

use crate::ports::store::Home;

/// Clones share their state.
#[derive(Clone, Default)]
pub(crate) struct FirstLoads {
    /// By view.
    pending: watch::Sender<BTreeMap<&'static str, PendingCopy>>,
}

struct PendingCopy {
    model: &'static str,
    is_in_own_table: bool,
    /// Whether a handler has needed it.
    is_awaited: AtomicBool,
}

/// The cause of a fault that makes a message wait, and uses no attempt.
#[derive(Debug)]
pub(crate) struct NotLoaded {
    view: &'static str,
}

impl fmt::Display for NotLoaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the copy of `{}` is not loaded yet", self.view)
    }
}

impl std::error::Error for NotLoaded {}

impl FirstLoads {
    pub(crate) fn set_loaded(&self, view: &'static str, model: &Home, is_loaded: bool) {
        let copy = PendingCopy { model: model.name, is_in_own_table: model.table.is_some(), is_awaited: false.into() };
        self.pending.send_if_modified(|pending| match is_loaded {
            true => pending.remove(view).is_some(),
            false => !pending.contains_key(view) && pending.insert(view, copy).is_none(),
        });
    }

    pub(crate) async fn until_all_loaded(&self) {
        let _ = self.pending.subscribe().wait_for(BTreeMap::is_empty).await;
    }

    /// A copy that nothing has needed yet keeps no work waiting, and so does not count against readiness.
    pub(crate) fn awaited(&self) -> Vec<String> {
        let pending = self.pending.borrow();
        let awaited = pending.iter().filter(|(_, copy)| copy.is_awaited.load(Ordering::Relaxed));
        awaited.map(|(view, _)| NotLoaded { view }.to_string()).collect()
    }

    /// Call it before a read of this read model.
    pub(crate) fn require_model(&self, model: &str) -> Result<(), Fault> {
        self.require(|copy| copy.model == model)
    }

    /// Call it before the context's own SQL, which can read any copy that is kept in a table.
    pub(crate) fn require_tables(&self) -> Result<(), Fault> {
        self.require(|copy| copy.is_in_own_table)
    }

    fn require(&self, is_needed: impl Fn(&PendingCopy) -> bool) -> Result<(), Fault> {
        match self.pending.borrow().iter().find(|(_, copy)| is_needed(copy)) {
            Some((view, copy)) => {
                copy.is_awaited.store(true, Ordering::Relaxed);
                Err(Fault::passing(NotLoaded { view }))
            }
            None => Ok(()),
        }
    }
}
