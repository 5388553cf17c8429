//! The testbed on the real adaptors, stopping dead at one step of a command's way for a test to kill it.

use std::sync::Arc;
use std::time::Duration;

use symbolon_core::BoxFuture;
use symbolon_engine::Ports;
use symbolon_engine::clock::Clock;
use symbolon_engine::ports::{
    Backlog, Broker, BrokerError, Claimed, CommitResult, Consumer, EventCommitResult, Message, Outbox, PostponedRow,
    PublishAttempt, Published, ReceiptKey, Store, StoreFuture, StreamState, SubscriptionList, Updates,
};
use symbolon_runtime::adaptors::{Amqp, Postgres};
use symbolon_runtime::storage::{Collection, Commit, EventCommit, Loaded, Lookup, State};
use symbolon_runtime::{Adaptors, Settings};
use testbed_model::v1::Behaviour;

use crate::TESTBED;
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
        store: Some(Arc::new(store)),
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

impl Outbox for Mortal<Arc<Postgres>> {
    fn record_attempt(&self, attempt: PublishAttempt) -> StoreFuture<'_, ()> {
        Box::pin(self.around(&[], self.inner.record_attempt(attempt), "completed"))
    }

    fn claim(&self) -> StoreFuture<'_, Option<Vec<Claimed>>> {
        Box::pin(async { Ok(None) })
    }

    fn postpone(&self, postponed: PostponedRow) -> StoreFuture<'_, ()> {
        self.inner.postpone(postponed)
    }

    fn until_due(&self) -> BoxFuture<'_, ()> {
        self.inner.until_due()
    }

    fn backlog(&self) -> StoreFuture<'_, Backlog> {
        self.inner.backlog()
    }

    fn ping(&self) -> StoreFuture<'_, ()> {
        self.inner.ping()
    }
}

impl Store<Collection> for Mortal<Arc<Postgres>> {
    fn load(&self, lookup: Lookup) -> StoreFuture<'_, Loaded> {
        Box::pin(self.around(&["delivered"], self.inner.load(lookup), ""))
    }

    fn commit(&self, commit: Commit) -> StoreFuture<'_, CommitResult> {
        Box::pin(self.around(&["decided"], self.inner.commit(commit), "committed"))
    }

    fn has_receipt(&self, key: ReceiptKey) -> StoreFuture<'_, bool> {
        self.inner.has_receipt(key)
    }

    fn commit_event(&self, commit: Arc<EventCommit>) -> StoreFuture<'_, EventCommitResult> {
        self.inner.commit_event(commit)
    }

    fn read_projected(&self, collection: Collection, id: String) -> StoreFuture<'_, Vec<StreamState<State>>> {
        self.inner.read_projected(collection, id)
    }

    fn record_subscriptions(&self, handlers: SubscriptionList) -> StoreFuture<'_, ()> {
        self.inner.record_subscriptions(handlers)
    }

    fn purge(&self, retention: Duration) -> StoreFuture<'_, bool> {
        self.inner.purge(retention)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.inner.close()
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
