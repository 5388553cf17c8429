//! The copies that have not had their first load. Nothing may be decided from one: it would say that an item which
//! merely has not arrived does not exist.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use symbolon_core::Fault;
use symbolon_engine::registry::NotYet;
use tokio::sync::watch;

use super::collection::Collection;

/// Clones share their state.
#[derive(Clone, Default)]
pub(crate) struct FirstLoads {
    /// By the key of the view that each follows.
    copies: watch::Sender<BTreeMap<&'static str, CopyStatus>>,
}

struct CopyStatus {
    model: &'static str,
    is_in_own_table: bool,
    is_loaded: bool,
    /// Whether a handler has needed it while it was not loaded.
    is_awaited: AtomicBool,
}

fn not_loaded(view: &str) -> String {
    format!("the copy of `{view}` is not loaded yet")
}

impl FirstLoads {
    #[cfg_attr(not(checkpoints), expect(dead_code))]
    pub(crate) fn set_loaded(&self, view: &'static str, model: &Collection, is_loaded: bool) {
        self.copies.send_if_modified(|copies| {
            let has_changed = copies.get(view).is_none_or(|copy| copy.is_loaded != is_loaded);
            if has_changed {
                let is_in_own_table = model.own_table.is_some();
                copies.insert(
                    view,
                    CopyStatus { model: model.name, is_in_own_table, is_loaded, is_awaited: false.into() },
                );
            }
            has_changed
        });
    }

    /// Whether this read model follows a view.
    pub(crate) fn is_copy(&self, model: &str) -> bool {
        self.copies.borrow().values().any(|copy| copy.model == model)
    }

    pub(crate) async fn until_all_loaded(&self) {
        let _ = self.copies.subscribe().wait_for(|copies| copies.values().all(|copy| copy.is_loaded)).await;
    }

    /// A copy that nothing has needed yet keeps no work waiting, and so does not count against readiness.
    pub(crate) fn reasons_not_ready(&self) -> Vec<String> {
        let copies = self.copies.borrow();
        let awaited = copies.iter().filter(|(_, copy)| copy.is_awaited.load(Ordering::Relaxed));
        awaited.map(|(view, _)| not_loaded(view)).collect()
    }

    /// Call it before a read of this read model.
    pub(crate) fn require_model(&self, model: &str) -> Result<(), Fault> {
        self.require(|copy| copy.model == model)
    }

    /// Call it before the context's own SQL, which can read any copy that is kept in a table.
    pub(crate) fn require_tables(&self) -> Result<(), Fault> {
        self.require(|copy| copy.is_in_own_table)
    }

    fn require(&self, is_needed: impl Fn(&CopyStatus) -> bool) -> Result<(), Fault> {
        match self.copies.borrow().iter().find(|(_, copy)| !copy.is_loaded && is_needed(copy)) {
            Some((view, copy)) => {
                copy.is_awaited.store(true, Ordering::Relaxed);
                Err(Fault::passing(NotYet(not_loaded(view))))
            }
            None => Ok(()),
        }
    }
}
