//! The testbed on the real adaptors, stopping dead at one step of a command's way for a test to kill it.

use std::sync::Arc;

use symbolon_core::BoxFuture;
use symbolon_engine::Ports;
use symbolon_engine::clock::Clock;
use symbolon_engine::ports::{
    Broker, BrokerError, Claimed, CommitResult, Consumer, Message, PublishAttempt, Published, StoreFuture, Updates,
};
use symbolon_runtime::adaptors::{Amqp, Postgres};
use symbolon_runtime::storage::{Commit, Loaded, Lookup, Store};
use symbolon_runtime::{Adaptors, Settings};
use testbed_model::v1::Behaviour;

use crate::TESTBED;
use crate::intercepted::{Intercepted, Interceptor};
use crate::tampered::Tampered;
use crate::testbed::{Probe, service};

/// In order. After the commit, the reply and the fact each come to a step on their own.
pub const POINTS: [(&str, usize); 7] = [
    ("delivered", 1),
    ("decided", 1),
    ("committed", 1),
    ("publishing", 2),
    ("confirmed", 2),
    ("completed", 1),
    ("acknowledged", 1),
];

struct Mortal<T> {
    inner: T,
    point: String,
    probe: Arc<Probe>,
}

pub async fn run(probe: Arc<Probe>, point: String) -> ! {
    let settings = Settings::from_env(&TESTBED).unwrap();
    let broker =
        Mortal { inner: Amqp::new("testbed", &settings).unwrap(), point: point.clone(), probe: Arc::clone(&probe) };
    let database = Arc::new(Postgres::new(&settings.database_url.unwrap(), 4).unwrap());
    let store = Mortal { inner: Arc::clone(&database), point, probe: Arc::clone(&probe) };
    let ports = Ports {
        deployment: settings.deployment,
        broker: Arc::new(broker),
        store: Some(Arc::new(Intercepted(store))),
        updates: Updates::Wait,
        clock: Clock::System,
    };
    let adaptors = Adaptors { ports, checkpoints: Some(database) };
    let _running = service(&probe).start_on(adaptors).await.unwrap();
    std::future::pending().await
}

impl<T> Mortal<T> {
    async fn around<R>(&self, before: &[&str], step: impl Future<Output = R>, after: &str) -> R {
        if before.contains(&&*self.point) {
            self.probe.behave(Behaviour::Wait).await.unwrap();
        }
        let result = step.await;
        if after == self.point {
            self.probe.behave(Behaviour::Wait).await.unwrap();
        }
        result
    }
}

impl Interceptor for Mortal<Arc<Postgres>> {
    fn inner(&self) -> &Store {
        &*self.inner
    }

    fn load(&self, lookup: Lookup) -> StoreFuture<'_, Loaded> {
        Box::pin(self.around(&["delivered"], self.inner().load(lookup), ""))
    }

    fn commit(&self, commit: Commit) -> StoreFuture<'_, CommitResult> {
        Box::pin(self.around(&["decided"], self.inner().commit(commit), "committed"))
    }

    fn claim(&self) -> StoreFuture<'_, Option<Vec<Claimed>>> {
        Box::pin(async { Ok(None) })
    }

    fn record_attempt(&self, attempt: PublishAttempt) -> StoreFuture<'_, ()> {
        Box::pin(self.around(&[], self.inner().record_attempt(attempt), "completed"))
    }
}

impl Broker for Mortal<Amqp> {
    fn publish(&self, message: Message) -> BoxFuture<'_, Published> {
        // A command is acknowledged only after its reply, so at that point it is the fact alone that is held back.
        let before: &[&str] = if message.is_background { &["publishing", "acknowledged"] } else { &["publishing"] };
        Box::pin(self.around(before, self.inner.publish(message), "confirmed"))
    }

    /// The acknowledgement races the other steps, so it is held back unless it is the point.
    fn consume<'a>(&'a self, queue: &'a str) -> BoxFuture<'a, Result<Box<dyn Consumer>, BrokerError>> {
        Box::pin(async {
            let consumer = self.inner.consume(queue).await?;
            Ok(if self.point == "acknowledged" {
                consumer
            } else {
                Box::new(Tampered(consumer, |delivery| delivery.settle = Box::new(drop)))
            })
        })
    }

    fn listen<'a>(
        &'a self,
        exchange: &'a str,
        address: &'a str,
    ) -> BoxFuture<'a, Result<Box<dyn Consumer>, BrokerError>> {
        self.inner.listen(exchange, address)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.inner.close()
    }
}
