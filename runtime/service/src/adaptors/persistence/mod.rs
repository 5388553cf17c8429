//! The store port on PostgreSQL. Its tables and busy statements are in `migrations/`.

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
pub mod migrations;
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
