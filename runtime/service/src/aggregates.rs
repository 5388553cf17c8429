//! Between a handler's own aggregate type and the store's untyped state.

use std::any::TypeId;
use std::sync::Arc;

use symbolon_core::{Document, Fault};

use crate::ports::store::{Home, ReadsCopies, State};

/// A place for aggregates of type `A`: [`Documents`], or one of the context's own tables.
pub trait Keeps<A> {
    #[doc(hidden)]
    fn keeper(self) -> Keeper<A>;
}

/// A place for a read model of states `T`: [`Documents`], or one of the context's own tables.
pub trait Projects<T> {
    #[doc(hidden)]
    fn keeper(self) -> Keeper<T>;
}

#[doc(hidden)]
pub struct Keeper<A> {
    pub(crate) home: Arc<Home>,
    pub(crate) encode: fn(A) -> Result<State, Fault>,
    pub(crate) decode: fn(State) -> Result<A, Fault>,
}

/// Keeps each aggregate, or each state of a read model, as one JSONB document, which needs no migration.
#[derive(Clone, Copy, Debug)]
pub struct Documents;

impl<A: Document> Keeps<A> for Documents {
    fn keeper(self) -> Keeper<A> {
        let encode = |state: A| Ok(State::Document { schema: A::SCHEMA, json: write_document(&state)? });
        Keeper {
            home: Arc::new(Home {
                name: A::NAME,
                keeper: TypeId::of::<(Self, A)>(),
                table: None,
                reads_copies: ReadsCopies::default(),
            }),
            encode,
            decode: read_document,
        }
    }
}

impl<T: Document> Projects<T> for Documents {
    fn keeper(self) -> Keeper<T> {
        Keeps::keeper(self)
    }
}

/// serde writes NaN as `null`, and nests deeper than it reads. Such a document would be committed
/// and then never open again, so it is read back first.
fn write_document<A: Document>(state: &A) -> Result<String, Fault> {
    let json = serde_json::to_string(state)
        .map_err(|_| Fault::permanent(format!("`{}` cannot be written as JSON", A::NAME)))?;
    serde_json::from_str::<A>(&json)
        .map_err(|_| Fault::permanent(format!("this `{}` could not be read back from JSON", A::NAME)))?;
    Ok(json)
}

fn read_document<A: Document>(state: State) -> Result<A, Fault> {
    let State::Document { schema, json } = state else {
        return Err(Fault::permanent(format!("`{}` is no document", A::NAME)));
    };
    // serde's own message may quote a stored value.
    let unfit = |_| Fault::permanent(format!("a stored `{}` of schema {schema} does not fit its type", A::NAME));
    match schema.cmp(&A::SCHEMA) {
        std::cmp::Ordering::Equal => serde_json::from_str(&json).map_err(unfit),
        std::cmp::Ordering::Greater => Err(Fault::passing(format!(
            "a stored `{}` has schema {schema}, which is newer than this replica's",
            A::NAME
        ))),
        std::cmp::Ordering::Less => {
            let upgraded = (schema..A::SCHEMA)
                .try_fold(serde_json::from_str(&json).map_err(unfit)?, |document, from| A::upgrade(from, document))?;
            serde_json::from_value(upgraded).map_err(unfit)
        }
    }
}

pub(crate) const ID_RULE: &str = "it must be 1 to 255 bytes, without U+0000";

pub(crate) fn is_aggregate_id(id: &str) -> bool {
    (1..=255).contains(&id.len()) && !id.contains('\0')
}
