//! Where states are kept, and the form that they have on their way there.

use std::any::{Any, TypeId};
use std::sync::Arc;

use symbolon_core::Fault;

/// Where one type of aggregate, or one read model, is kept. It is cheap to clone.
#[derive(Clone)]
pub struct Collection {
    /// The aggregate's or the read model's `NAME`.
    pub name: &'static str,
    /// Tells two registrations apart that use one name with different types or stores.
    pub(crate) identity: TypeId,
    /// `None` for documents.
    pub(crate) own_table: Option<OwnTable>,
    /// Adds an increment to a total, for a store that runs no SQL. Only an `Increment` subscription knows how.
    pub add: Option<Add>,
}

type Add = fn(total: &State, increment: &State) -> Result<State, Fault>;

/// A table whose SQL the context writes itself.
#[derive(Clone)]
#[cfg_attr(not(feature = "postgres"), expect(dead_code))]
pub(crate) struct OwnTable {
    /// The context's `Table` or `ReadModel`, in a form that only the persistence adaptor knows.
    pub(crate) adaptor: Arc<dyn Any + Send + Sync>,
    /// Whether loading may read a copy, and so must wait for that copy's first load.
    pub(crate) load_reads_copies: bool,
    /// The same for saving.
    pub(crate) save_reads_copies: bool,
}

impl Collection {
    /// The documents that are stored under `name`.
    pub fn of_documents(name: &'static str) -> Self {
        Self { name, identity: TypeId::of::<()>(), own_table: None, add: None }
    }
}

impl symbolon_engine::ports::Collection for Collection {
    type State = State;

    fn name(&self) -> &str {
        self.name
    }

    /// A table's own SQL may refuse any one state, or load something other than what it was given.
    fn allows_chains(&self) -> bool {
        self.own_table.is_none()
    }
}

/// One aggregate, or one item of a read model.
#[derive(Clone)]
pub enum State {
    /// For [`Documents`](crate::Documents).
    Document {
        /// The `SCHEMA` that it was written under.
        schema: u32,
        /// Its text.
        json: String,
    },
    /// The value itself, for one of the context's own tables.
    Own(Arc<dyn Any + Send + Sync>),
}

impl State {
    pub(crate) fn own(value: impl Any + Send + Sync) -> Self {
        Self::Own(Arc::new(value))
    }

    /// Whether it is a document that holds U+0000, which `jsonb` cannot. A copy of it could not be stored, and SQL could
    /// not read it.
    pub fn is_unstorable(&self) -> bool {
        let Self::Document { json, .. } = self else { return false };
        // The first test is quick. The second tells the character from a backslash that is followed by `u0000`.
        json.contains(r"\u0000") && json.replace(r"\\", "").contains(r"\u0000")
    }

    /// The value within [`State::Own`].
    pub fn as_own<A: Any>(&self) -> Result<&A, Fault> {
        let value = match self {
            Self::Own(value) => value.downcast_ref(),
            Self::Document { .. } => None,
        };
        value.ok_or_else(|| Fault::permanent("two types of aggregate have one name"))
    }
}
