//! The store port on PostgreSQL. Its tables and busy statements are in `sql/`.
//!
//! The busy statements are functions so that they can carry settings of their own. Each is planned once, and for
//! indexes: a plan made while a table was small would go on scanning it as it grew.

pub mod api;
mod batch;
mod columns;
mod commit;
mod connection;
mod consume;
#[cfg(checkpoints)]
mod copies;
mod error;
mod handlers;
mod load;
mod locks;
mod messages;
pub mod migrations;
#[cfg(feature = "operator")]
pub mod operator;
mod outbox;
mod own_tables;
mod projected;
mod purge;
mod read_model;
mod setup;
#[cfg(checkpoints)]
mod snapshots;
mod store;
mod table;
mod transaction;

pub(crate) use setup::Setup;
pub use store::Postgres;
