//! Adaptors with a mistake put in, which the ledger must catch.

use std::sync::Arc;

use symbolon_core::{BoxFuture, Uuid};
use symbolon_runtime::parts::{Adaptors, Amqp, Clock, Postgres};
use symbolon_runtime::ports::{Broker, BrokerError, Consumer, Delivery, Message, Published, Verdict};
use symbolon_runtime::{Builder, Settings};
use symbolon_wire::envelope::{open, seal};
use symbolon_wire::metadata::EventMetadata;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Flaw {
    AcknowledgesFirst,
    SkipsReceipts,
    IgnoresReturns,
}

struct Flawed<T>(T, Flaw);

impl Flaw {
    pub(super) fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).unwrap().get_name().to_owned()
    }

    pub async fn run(self, service: Builder) -> ! {
        let settings = Settings::from_env(service.manifest()).unwrap();
        let adaptors = Adaptors {
            broker: Arc::new(Flawed(Amqp::new(service.manifest().context, &settings).unwrap(), self)),
            store: Some(Arc::new(Postgres::new(&settings.database_url.unwrap(), 10).unwrap())),
            deployment: settings.deployment,
            browsers: None,
            clock: Clock::System,
        };
        let _running = service.start_on(adaptors).await.unwrap();
        std::future::pending().await
    }
}

type Consuming<'a> = BoxFuture<'a, Result<Box<dyn Consumer>, BrokerError>>;

impl Broker for Flawed<Amqp> {
    fn publish(&self, message: Message) -> BoxFuture<'_, Published> {
        Box::pin(async {
            match self.0.publish(message).await {
                Published::Returned if self.1 == Flaw::IgnoresReturns => Published::Routed,
                published => published,
            }
        })
    }

    fn consume<'a>(&'a self, queue: &'a str) -> Consuming<'a> {
        Box::pin(async { Ok(Box::new(Flawed(self.0.consume(queue).await?, self.1)) as Box<dyn Consumer>) })
    }

    fn listen<'a>(&'a self, exchange: &'a str, address: &'a str) -> Consuming<'a> {
        self.0.listen(exchange, address)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.0.close()
    }
}

impl Consumer for Flawed<Box<dyn Consumer>> {
    fn next(&mut self) -> BoxFuture<'_, Option<Delivery>> {
        Box::pin(async {
            let mut delivery = self.0.next().await?;
            match self.1 {
                Flaw::AcknowledgesFirst => {
                    std::mem::replace(&mut delivery.settle, Box::new(drop))(Verdict::Acknowledge)
                }
                // Under a new id, an event never finds its receipt.
                Flaw::SkipsReceipts if delivery.message.label.contains(".event.") => {
                    let opened = open::<EventMetadata>(delivery.message.body, |_| true).unwrap();
                    let (metadata, (number, payload)) = (opened.metadata, opened.member.unwrap());
                    let metadata = EventMetadata { event_id: Uuid::now_v7().to_string(), ..metadata };
                    delivery.message.body = seal(&metadata, number, &payload).into();
                }
                _ => {}
            }
            Some(delivery)
        })
    }

    fn widen(&mut self, more: u16) -> BoxFuture<'_, ()> {
        self.0.widen(more)
    }

    fn cancel(&mut self) -> BoxFuture<'_, ()> {
        self.0.cancel()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        self.0.close()
    }
}
