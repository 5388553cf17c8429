//! Everything in a Symbolon deployment that needs an administrator's rights.
//!
//! The program is the interface. The library serves Symbolon's own tests and benchmarks.

mod call;
mod cli;
#[doc(hidden)]
pub mod credentials;
#[doc(hidden)]
pub mod database;
#[doc(hidden)]
pub mod deployment;
#[doc(hidden)]
pub mod dev;
#[doc(hidden)]
pub mod management;
#[doc(hidden)]
pub mod migrate;
mod outbox;
#[doc(hidden)]
pub mod provision;

pub use cli::run;

/// Prints a line of a command's result. A reader that has gone is no error.
fn say(line: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// Prints a line that is about the run, and no part of its result.
fn note(line: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{line}");
}
