//! What an operator's tools read and write in a context's database. Each function takes an administrator's connection.

pub mod follows;
pub mod history;
pub mod pending;
pub mod receipts;
pub mod sizes;
