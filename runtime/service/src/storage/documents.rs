//! Keeping states as JSON documents.

use std::any::TypeId;
use std::cmp::Ordering;

use symbolon_core::{Document, Fault};
use symbolon_engine::registry::NotYet;

use super::collection::{Collection, State};
use super::mapping::{AggregateStore, Mapping, ReadModelStore};

/// Keeps each aggregate, or each state of a read model, as one JSON document, which needs no migration.
#[derive(Clone, Copy, Debug)]
pub struct Documents;

impl<A: Document> AggregateStore<A> for Documents {
    fn mapping(self) -> Mapping<A> {
        let collection = Collection { identity: TypeId::of::<(Self, A)>(), ..Collection::of_documents(A::NAME) };
        Mapping { collection, encode: write, decode: read }
    }
}

impl<T: Document> ReadModelStore<T> for Documents {
    fn mapping(self) -> Mapping<T> {
        AggregateStore::mapping(self)
    }
}

/// serde writes NaN as `null`, and nests deeper than it reads. Such a document would be committed
/// and then never open again, so it is read back first.
fn write<A: Document>(state: A) -> Result<State, Fault> {
    let json = serde_json::to_string(&state)
        .map_err(|_| Fault::permanent(format!("`{}` cannot be written as JSON", A::NAME)))?;
    serde_json::from_str::<A>(&json)
        .map_err(|_| Fault::permanent(format!("this `{}` could not be read back from JSON", A::NAME)))?;
    Ok(State::Document { schema: A::SCHEMA, json })
}

fn read<A: Document>(state: &State) -> Result<A, Fault> {
    let State::Document { schema, json } = state else {
        return Err(Fault::permanent(format!("`{}` is no document", A::NAME)));
    };
    // serde's own message may quote a stored value.
    let unfit = |_| Fault::permanent(format!("a stored `{}` of schema {schema} does not fit its type", A::NAME));
    match schema.cmp(&A::SCHEMA) {
        Ordering::Equal => serde_json::from_str(json).map_err(unfit),
        // Nothing is wrong with the message. It waits for a newer replica, however long a rollback lasts.
        Ordering::Greater => Err(Fault::passing(NotYet(format!(
            "a stored `{}` has schema {schema}, which is newer than this replica's",
            A::NAME
        )))),
        Ordering::Less => {
            let mut document = serde_json::from_str(json).map_err(unfit)?;
            for from in *schema..A::SCHEMA {
                document = A::upgrade(from, document)?;
            }
            serde_json::from_value(document).map_err(unfit)
        }
    }
}
