//! What delivery logic asks of the outside world. It is written once, against these.

mod broker;
mod browsers;
pub mod checkpoints;
pub mod store;

pub use broker::{Broker, BrokerError, Consumer, Delivery, Headers, Message, Published, Verdict};
pub use browsers::Browsers;
pub(crate) use browsers::NoBrowsers;
