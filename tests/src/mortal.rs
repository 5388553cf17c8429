//! The testbed on the real adaptors, stopping dead at one step of a command's way for a test to kill it.

use std::sync::Arc;
use std::time::Duration;

use symbolon_core::{BoxFuture, Versioned};
use symbolon_runtime::Settings;
use symbolon_runtime::parts::{Adaptors, Amqp, Clock, Postgres};
use symbolon_runtime::ports::checkpoints::{Copies, Snapshots};
use symbolon_runtime::ports::store::*;
use symbolon_runtime::ports::{Broker, BrokerError, Consumer, Message, Published};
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
    ("completed", 2),
    ("acknowledged", 2),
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
    let store =
        Mortal { inner: Postgres::new(&settings.database_url.unwrap(), 4).unwrap(), point, probe: Arc::clone(&probe) };
    let adaptors = Adaptors {
        deployment: settings.deployment,
        broker: Arc::new(broker),
        store: Some(Arc::new(store)),
        browsers: None,
        clock: Clock::System,
    };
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

impl Store for Mortal<Postgres> {
    fn load(&self, lookup: Lookup) -> Stored<'_, Loaded> {
        Box::pin(self.around(&["delivered"], self.inner.load(lookup), ""))
    }

    fn commit(&self, commit: Commit) -> Stored<'_, Committed> {
        Box::pin(self.around(&["decided"], self.inner.commit(commit), "committed"))
    }

    fn settle(&self, settlement: Settlement) -> Stored<'_, ()> {
        Box::pin(self.around(&[], self.inner.settle(settlement), "completed"))
    }

    fn claim(&self) -> Stored<'_, Option<Vec<Claimed>>> {
        Box::pin(async { Ok(None) })
    }

    fn has_receipt(&self, key: ReceiptKey) -> Stored<'_, bool> {
        self.inner.has_receipt(key)
    }

    fn consume(&self, consumption: Arc<Consumption>) -> Stored<'_, Consumed> {
        self.inner.consume(consumption)
    }

    fn read_copy(&self, home: Arc<Home>, id: String) -> Stored<'_, Vec<(String, Versioned<State>)>> {
        self.inner.read_copy(home, id)
    }

    fn add_timer(&self, timer: NewRow) -> Stored<'_, ()> {
        self.inner.add_timer(timer)
    }

    fn record_handlers(&self, handlers: Handlers) -> Stored<'_, ()> {
        self.inner.record_handlers(handlers)
    }

    fn snapshots(&self) -> &dyn Snapshots {
        self.inner.snapshots()
    }

    fn copies(&self) -> &dyn Copies {
        self.inner.copies()
    }

    fn until_due(&self) -> BoxFuture<'_, ()> {
        self.inner.until_due()
    }

    fn backlog(&self) -> Stored<'_, Backlog> {
        self.inner.backlog()
    }

    fn purge(&self, retention: Duration) -> Stored<'_, u64> {
        self.inner.purge(retention)
    }

    fn ping(&self) -> Stored<'_, ()> {
        self.inner.ping()
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.inner.close()
    }
}

impl Broker for Mortal<Amqp> {
    fn publish(&self, message: Message) -> BoxFuture<'_, Published> {
        Box::pin(self.around(&["publishing", "acknowledged"], self.inner.publish(message), "confirmed"))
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
