//! The use cases.

pub(crate) mod catalog;
pub(crate) mod follow_ups;
pub(crate) mod plans;
