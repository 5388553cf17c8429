//! What joins the use cases to the outside.

pub(crate) mod persistence;
