//! Everything in a Symbolon deployment that needs an administrator's rights.
//!
//! The program is the interface. The library starts private servers and sets them up, for tests and benchmarks.
//!
//! ```text
//! symbolon-admin migrate && symbolon-admin provision
//! ```

mod call;
mod checkpoint;
mod cli;
pub mod credentials;
pub mod database;
mod dead;
pub mod deployment;
pub mod dev;
pub mod management;
pub mod migrate;
mod mode;
mod outbox;
mod output;
pub mod provision;
mod recover;
mod setup_login;
mod stand_in;

pub use cli::run;
use output::{note, say};

fn variable(name: &str) -> anyhow::Result<String> {
    let value = std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    value.ok_or_else(|| anyhow::anyhow!("{name} is not set; `symbolon-admin dev` sets it for a private server"))
}

fn ca_file() -> Option<std::path::PathBuf> {
    variable("SYMBOLON_CA_FILE").ok().map(Into::into)
}
