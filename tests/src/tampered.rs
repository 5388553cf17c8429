//! A real consumer whose deliveries are changed on their way to the runtime.

use symbolon_core::BoxFuture;
use symbolon_engine::ports::{Consumer, Delivery};

pub(crate) struct Tampered(pub(crate) Box<dyn Consumer>, pub(crate) fn(&mut Delivery));

impl Consumer for Tampered {
    fn next(&mut self) -> BoxFuture<'_, Option<Delivery>> {
        Box::pin(async {
            let mut delivery = self.0.next().await?;
            self.1(&mut delivery);
            Some(delivery)
        })
    }

    fn raise_prefetch(&mut self, more: u16) -> BoxFuture<'_, ()> {
        self.0.raise_prefetch(more)
    }

    fn cancel(&mut self) -> BoxFuture<'_, ()> {
        self.0.cancel()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        self.0.close()
    }
}
