//! Putting a service together, starting it and stopping it.

mod builder;
mod connect;
mod launch;
mod resource;
mod service;
mod signals;
mod transport;

pub use builder::Builder;
pub use connect::Adaptors;
pub use resource::Resource;
pub use service::Service;
