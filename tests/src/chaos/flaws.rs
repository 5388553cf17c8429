//! Adaptors with a mistake put in, which the ledger must catch.

use std::sync::Arc;

use symbolon_core::{BoxFuture, Uuid};
use symbolon_engine::Ports;
use symbolon_engine::clock::Clock;
use symbolon_engine::ports::{
    Broker, BrokerError, CommitResult, Consumer, Delivery, Message, Published, RowLease, StoreFuture, Updates, Verdict,
};
use symbolon_runtime::Adaptors;
use symbolon_runtime::adaptors::Amqp;
use symbolon_runtime::adaptors::Postgres;
use symbolon_runtime::storage::{Commit, Store};
use symbolon_runtime::{Builder, Settings};
use symbolon_wire::envelope::{open, seal};
use symbolon_wire::metadata::EventMetadata;

use crate::intercepted::{Intercepted, Interceptor};
use crate::tampered::Tampered;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Flaw {
    AcknowledgesFirst,
    SkipsReceipts,
    IgnoresReturns,
    /// It takes some events, and neither handles nor settles them.
    Stalls,
    /// A chain of several commands that has lost its race is answered all the same.
    AnswersLostChains,
}

struct Flawed(Amqp, Flaw);

impl Flaw {
    pub(super) fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).unwrap().get_name().to_owned()
    }

    pub(super) fn in_store(self, store: Arc<Store>) -> Arc<Store> {
        if self == Self::AnswersLostChains { Arc::new(Intercepted(LostChains(store))) } else { store }
    }

    pub async fn run(self, service: Builder) -> ! {
        let settings = Settings::from_env(service.manifest()).unwrap();
        let database = Arc::new(Postgres::new(settings.database_url.as_ref().unwrap(), 10).unwrap());
        let ports = Ports {
            broker: Arc::new(Flawed(Amqp::new(service.manifest().context, &settings).unwrap(), self)),
            store: Some(self.in_store(database.clone())),
            deployment: settings.deployment,
            updates: Updates::Wait,
            clock: Clock::System,
        };
        let adaptors = Adaptors { ports, checkpoints: Some(database) };
        let _running = service.start_on(adaptors).await.unwrap();
        std::future::pending().await
    }
}

struct LostChains(Arc<Store>);

impl Interceptor for LostChains {
    fn inner(&self) -> &Store {
        &*self.0
    }

    fn commit(&self, commit: Commit) -> StoreFuture<'_, CommitResult> {
        Box::pin(async {
            let is_chain = commit.requests.len() > 1;
            Ok(match self.0.commit(commit).await? {
                CommitResult::LostRace if is_chain => CommitResult::Committed(RowLease::Batch(0)),
                result => result,
            })
        })
    }
}

type Consuming<'a> = BoxFuture<'a, Result<Box<dyn Consumer>, BrokerError>>;

impl Broker for Flawed {
    fn publish(&self, message: Message) -> BoxFuture<'_, Published> {
        Box::pin(async {
            match self.0.publish(message).await {
                Published::Returned if self.1 == Flaw::IgnoresReturns => Published::Routed,
                published => published,
            }
        })
    }

    fn consume<'a>(&'a self, queue: &'a str) -> Consuming<'a> {
        let change: fn(&mut Delivery) = match self.1 {
            Flaw::AcknowledgesFirst => acknowledge,
            Flaw::SkipsReceipts => rename,
            Flaw::IgnoresReturns | Flaw::AnswersLostChains => |_| {},
            Flaw::Stalls => now_and_then_hold,
        };
        Box::pin(async move { Ok(Box::new(Tampered(self.0.consume(queue).await?, change)) as Box<dyn Consumer>) })
    }

    fn listen<'a>(&'a self, exchange: &'a str, address: &'a str) -> Consuming<'a> {
        self.0.listen(exchange, address)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.0.close()
    }
}

fn acknowledge(delivery: &mut Delivery) {
    std::mem::replace(&mut delivery.settle, Box::new(drop))(Verdict::Acknowledge);
}

fn now_and_then_hold(delivery: &mut Delivery) {
    if delivery.message.message_type.contains(".event.") && delivery.message.message_id.ends_with("00") {
        delivery.message.body = Default::default();
        delivery.settle = Box::new(drop);
    }
}

/// Under a new id, an event never finds its receipt.
fn rename(Delivery { message, .. }: &mut Delivery) {
    if message.message_type.contains(".event.") {
        let opened = open::<EventMetadata>(message.body.clone(), |_| true).unwrap();
        let metadata = opened.metadata;
        let (number, payload) = opened.member.unwrap();
        let metadata = EventMetadata { event_id: Uuid::now_v7().to_string(), ..metadata };
        message.body = seal(&metadata, number, &payload).into();
    }
}
