//! Handlers joined to their codecs. The runtime sees only bytes in and bytes out.

use prost::Message;
use prost::bytes::Bytes;
use symbolon_core::{
    BoxFuture, Code, CommandContext, Enumeration, EventContext, Fault, HandlerError, Increment, Projection,
    QueryContext, Refusal, Repository, Versioned,
};

use crate::{Checked, Invalid, Kind, Typed, decode, encode};

/// Why a request gave no response.
#[derive(Debug)]
pub enum Failure {
    /// An answer for the caller.
    Refused(Refusal),
    /// No answer.
    Fault(Fault),
}

impl<R: Enumeration> From<HandlerError<R>> for Failure {
    fn from(error: HandlerError<R>) -> Self {
        match error {
            HandlerError::Rejected(reason) => match reason.name() {
                Some(name) => {
                    let mut refusal = Refusal::new(Code::Rejected, "");
                    refusal.reason = name.to_owned();
                    Self::Refused(refusal)
                }
                None => Self::Fault(Fault::permanent("the rejection is not in the contract")),
            },
            HandlerError::Refused(refusal) => Self::Refused(refusal),
            HandlerError::Fault(fault) => Self::Fault(fault),
        }
    }
}

/// A query's handler behind its codecs.
pub trait Respond: Send + Sync {
    /// Decodes the query, runs the handler and encodes its response.
    fn respond<'a>(&'a self, cx: &'a QueryContext, query: Bytes) -> BoxFuture<'a, Result<Vec<u8>, Failure>>;
}

/// A command's handler behind its codecs.
pub trait Decide<A>: Send + Sync {
    /// The command's one encoding under today's schema, whatever order its sender chose.
    fn canonical(&self, command: Bytes) -> Result<Vec<u8>, Invalid>;

    /// Decodes the command, runs the handler and encodes its response.
    fn decide<'a>(
        &'a self,
        cx: &'a CommandContext,
        aggregate: &'a mut Repository<A>,
        command: Bytes,
    ) -> BoxFuture<'a, Result<Vec<u8>, Failure>>;
}

/// A subscription's handler behind its codec.
pub trait React<Output>: Send + Sync {
    /// Decodes the event and runs the handler.
    fn react<'a>(&'a self, cx: &'a EventContext, event: Bytes) -> BoxFuture<'a, Result<Output, Fault>>;
}

/// What a view shows of one aggregate, behind its codec.
pub trait Show<A>: Send + Sync {
    /// The encoded item, if the aggregate is in the view.
    fn show(&self, id: &str, aggregate: Versioned<A>) -> Result<Option<Vec<u8>>, Invalid>;
}

/// One stream of one view, and the store of its aggregates.
#[non_exhaustive]
pub struct ViewRegistration<A, Store> {
    /// Which view.
    pub kind: &'static Kind,
    /// What makes its items.
    pub handler: Box<dyn Show<A>>,
    /// Where the aggregates are kept.
    pub store: Store,
}

/// The handler of one query.
#[non_exhaustive]
pub struct QueryRegistration {
    /// Which query.
    pub kind: &'static Kind,
    /// What answers it.
    pub handler: Box<dyn Respond>,
}

/// The handler of one command, and the store of its aggregate.
#[non_exhaustive]
pub struct CommandRegistration<A, Store> {
    /// Which command.
    pub kind: &'static Kind,
    /// What decides it.
    pub handler: Box<dyn Decide<A>>,
    /// Where the aggregate is kept. The runtime says what a store must do.
    pub store: Store,
}

/// One named handler of one event.
#[non_exhaustive]
pub struct Subscription<Output> {
    /// Which event.
    pub kind: &'static Kind,
    /// The subscription's durable identity.
    pub name: &'static str,
    /// What handles it.
    pub handler: Box<dyn React<Output>>,
}

/// A projection's subscription, and the store of its read model.
#[non_exhaustive]
pub struct ProjectionRegistration<T, Store> {
    /// What turns an event into a change.
    pub subscription: Subscription<Projection<T>>,
    /// Where the read model is kept. The runtime says what a store must do.
    pub store: Store,
}

impl<T> Subscription<Projection<T>> {
    /// Says where the read model is kept: in `Documents`, or in one of the context's own tables.
    pub fn kept_in<Store>(self, store: Store) -> ProjectionRegistration<T, Store> {
        ProjectionRegistration { subscription: self, store }
    }
}

/// A subscription that gives increments, and the store of its read model.
#[non_exhaustive]
pub struct IncrementRegistration<T, Store> {
    /// What turns an event into an increment.
    pub subscription: Subscription<Increment<T>>,
    /// Where the sums are kept.
    pub store: Store,
}

impl<T> Subscription<Increment<T>> {
    /// Says which of the context's own tables keeps the sums.
    pub fn kept_in<Store>(self, store: Store) -> IncrementRegistration<T, Store> {
        IncrementRegistration { subscription: self, store }
    }
}

/// A handler, and the generated closure that calls its trait's one method.
struct Bound<H, Method, Types: 'static> {
    handler: H,
    method: Method,
    _kind: &'static Types,
}

type Reply<'a, Response, Rejection> = BoxFuture<'a, Result<<Response as Checked>::Plain, HandlerError<Rejection>>>;
type QueryMethod<H, M, Response, Rejection> =
    for<'a> fn(&'a H, &'a QueryContext, <M as Checked>::Plain) -> Reply<'a, Response, Rejection>;
type CommandMethod<H, A, M, Response, Rejection> = for<'a> fn(
    &'a H,
    &'a CommandContext,
    &'a mut Repository<A>,
    <M as Checked>::Plain,
) -> Reply<'a, Response, Rejection>;
type EventMethod<H, M, Output> =
    for<'a> fn(&'a H, &'a EventContext, <M as Checked>::Plain) -> BoxFuture<'a, Result<Output, Fault>>;

type ViewMethod<H, A, M> = fn(&H, &str, Versioned<A>) -> Option<<M as Checked>::Plain>;

/// A wire type that can be both encoded and decoded.
pub trait Payload: Checked + Message + Default {}

impl<W: Checked + Message + Default> Payload for W {}

/// The functions of a generated messaging crate call these. `method` calls the one method of the handler's trait.
impl<M: Payload, Response: Payload, Rejection: Enumeration> Typed<M, Response, Rejection> {
    /// Joins a query to its handler.
    pub fn query<H: Send + Sync + 'static>(
        &'static self,
        handler: H,
        method: QueryMethod<H, M, Response, Rejection>,
    ) -> QueryRegistration {
        QueryRegistration { kind: &self.kind, handler: Box::new(Bound { handler, method, _kind: self }) }
    }

    /// Joins a command to its handler, and to the store of its aggregate.
    pub fn command<H: Send + Sync + 'static, A: Send + 'static, Store>(
        &'static self,
        handler: H,
        store: Store,
        method: CommandMethod<H, A, M, Response, Rejection>,
    ) -> CommandRegistration<A, Store> {
        let handler = Box::new(Bound { handler, method, _kind: self });
        CommandRegistration { kind: &self.kind, handler, store }
    }

    /// Joins an event to one named handler.
    pub fn subscription<H: Send + Sync + 'static, Output: Send + 'static>(
        &'static self,
        name: &'static str,
        handler: H,
        method: EventMethod<H, M, Output>,
    ) -> Subscription<Output> {
        Subscription { kind: &self.kind, name, handler: Box::new(Bound { handler, method, _kind: self }) }
    }
}

/// The functions of a generated messaging crate call these. `method` calls the one method of the handler's trait.
impl<M: Payload> Typed<M> {
    /// Joins one stream of a view to its handler, and to the store of its aggregates.
    pub fn view<H: Send + Sync + 'static, A: 'static, Store>(
        &'static self,
        handler: H,
        store: Store,
        method: ViewMethod<H, A, M>,
    ) -> ViewRegistration<A, Store> {
        ViewRegistration { kind: &self.kind, handler: Box::new(Bound { handler, method, _kind: self }), store }
    }
}

impl<H: Send + Sync, A, M: Payload> Show<A> for Bound<H, ViewMethod<H, A, M>, Typed<M>> {
    fn show(&self, id: &str, aggregate: Versioned<A>) -> Result<Option<Vec<u8>>, Invalid> {
        (self.method)(&self.handler, id, aggregate).map(encode::<M>).transpose()
    }
}

async fn run<'a, M: Payload, Response: Payload, Rejection: Enumeration>(
    request: Bytes,
    handle: impl FnOnce(M::Plain) -> Reply<'a, Response, Rejection>,
) -> Result<Vec<u8>, Failure> {
    let request = decode::<M>(request).map_err(|invalid| Failure::Refused(invalid.into()))?;
    encode::<Response>(handle(request).await?)
        .map_err(|invalid| Failure::Fault(Fault::permanent(format!("the response breaks its contract: {invalid}"))))
}

impl<H: Send + Sync, M: Payload, Response: Payload, Rejection: Enumeration> Respond
    for Bound<H, QueryMethod<H, M, Response, Rejection>, Typed<M, Response, Rejection>>
{
    fn respond<'a>(&'a self, cx: &'a QueryContext, query: Bytes) -> BoxFuture<'a, Result<Vec<u8>, Failure>> {
        Box::pin(run::<M, Response, _>(query, |query| (self.method)(&self.handler, cx, query)))
    }
}

impl<H: Send + Sync, A: Send, M: Payload, Response: Payload, Rejection: Enumeration> Decide<A>
    for Bound<H, CommandMethod<H, A, M, Response, Rejection>, Typed<M, Response, Rejection>>
{
    fn canonical(&self, command: Bytes) -> Result<Vec<u8>, Invalid> {
        encode::<M>(decode::<M>(command)?)
    }

    fn decide<'a>(
        &'a self,
        cx: &'a CommandContext,
        aggregate: &'a mut Repository<A>,
        command: Bytes,
    ) -> BoxFuture<'a, Result<Vec<u8>, Failure>> {
        Box::pin(run::<M, Response, _>(command, move |command| (self.method)(&self.handler, cx, aggregate, command)))
    }
}

impl<H: Send + Sync, Output, M: Payload, Response, Rejection> React<Output>
    for Bound<H, EventMethod<H, M, Output>, Typed<M, Response, Rejection>>
{
    fn react<'a>(&'a self, cx: &'a EventContext, event: Bytes) -> BoxFuture<'a, Result<Output, Fault>> {
        Box::pin(async move {
            let event = decode::<M>(event).map_err(Fault::permanent)?;
            (self.method)(&self.handler, cx, event).await
        })
    }
}
