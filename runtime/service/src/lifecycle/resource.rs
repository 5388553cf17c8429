//! Things of a service's own that start and stop with it.

use symbolon_core::{BoxFuture, Fault};

/// Something of a service's own that starts and stops with it, such as a cache or an HTTP server.
pub trait Resource: Send + 'static {
    /// An error stops the start, and the resources that have started are stopped.
    fn start(&mut self) -> impl Future<Output = Result<(), Fault>> + Send;

    /// Typed clients still work here.
    fn stop(&mut self) -> impl Future<Output = ()> + Send;
}

/// The same, in a form that works behind `dyn`.
pub(super) trait AnyResource: Send {
    fn start(&mut self) -> BoxFuture<'_, Result<(), Fault>>;

    fn stop(&mut self) -> BoxFuture<'_, ()>;
}

impl<R: Resource> AnyResource for R {
    fn start(&mut self) -> BoxFuture<'_, Result<(), Fault>> {
        Box::pin(Resource::start(self))
    }

    fn stop(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(Resource::stop(self))
    }
}

pub(super) struct NamedResource {
    pub(super) name: &'static str,
    pub(super) resource: Box<dyn AnyResource>,
}
