//! What a Symbolon service's application code sees: contexts, ports, errors and plain values.
//!
//! Nothing here knows of AMQP, Protobuf, SQL or an executor.

mod call;
mod channels;
mod context;
mod contract;
mod error;
mod ids;
#[doc(hidden)]
pub mod json;
mod repository;
mod subscription;
mod well_known;

pub use call::{Call, CallError, CommandCall, Committed};
pub use channels::ChannelPolicy;
pub use context::{Actor, CommandContext, EventContext, QueryContext};
pub use contract::{Command, Enumeration, Event, NoRejection};
pub use error::{Code, Fault, HandlerError, Refusal};
pub use ids::Ids;
pub use repository::{Aggregate, Document, Reader, Repository, Versioned};
pub use subscription::{Effect, Increment, Projection, Publication, Reaction, Realtime, Sort};
pub use uuid::Uuid;
pub use well_known::{Any, Duration, Empty, FieldMask, NullValue, Struct, Timestamp, Value};

/// What the runtime and the test kit take out of a handler's results. Application code has no use for it.
pub mod staged {
    pub use crate::contract::{StagedCommand, StagedMessage};
    pub use crate::repository::{Change, Decision, Messages};
}

/// The future that a port returns, boxed so that the port works behind `dyn`.
pub type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;
