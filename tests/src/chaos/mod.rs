//! The crash campaign: a mixed load on two replicas of each service, faults, and a ledger afterwards.

pub mod campaign;
mod faults;
pub mod flaws;
mod fleet;
pub mod ledger;
mod load;
pub mod overload;
pub mod postmortem;
mod records;
pub mod services;
pub mod simulation;

pub use faults::Fault;
pub use fleet::Servers;
