//! Everything in a Symbolon deployment that needs an administrator's rights.
//!
//! The program is the interface. The library serves Symbolon's own tests and benchmarks.
//!
//! ```text
//! symbolon-admin migrate && symbolon-admin provision
//! ```

mod call;
mod checkpoint;
mod cli;
#[doc(hidden)]
pub mod credentials;
#[doc(hidden)]
pub mod database;
mod dead;
#[doc(hidden)]
pub mod deployment;
#[doc(hidden)]
pub mod dev;
#[doc(hidden)]
pub mod management;
#[doc(hidden)]
pub mod migrate;
mod mode;
mod outbox;
mod output;
#[doc(hidden)]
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
