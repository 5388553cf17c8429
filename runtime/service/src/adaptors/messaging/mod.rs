//! The broker port on lapin.
//!
//! Publishing has a connection of its own, since a blocked connection cannot even acknowledge. So
//! has each work queue, since one malformed delivery ends its connection.

mod connection;
mod consumer;
mod properties;
mod publisher;
mod settler;
mod size_check;

use std::sync::Arc;

use symbolon_core::BoxFuture;
use symbolon_wire::names;

use crate::Settings;
use connection::{Endpoint, Shared};
use publisher::Publisher;
use size_check::SizeCheck;
use symbolon_engine::ports::{Broker, BrokerError, Consumer, Message, Published};

/// RabbitMQ, under one context's login.
pub struct Amqp {
    endpoint: Arc<Endpoint>,
    publisher: Publisher,
    replies: Shared,
    retry_exchange: String,
    size_check: Option<SizeCheck>,
    /// The name of the environment variable that holds the URL.
    variable: String,
}

impl Amqp {
    /// Opens no connection.
    pub fn new(context: &str, settings: &Settings) -> Result<Self, String> {
        let variable = names::variable(context, "BROKER_URL");
        let url = settings.broker_url.as_ref().ok_or_else(|| {
            format!("{variable} is not set; `symbolon-admin dev` and `symbolon-admin provision` give its value")
        })?;
        let endpoint =
            Arc::new(Endpoint::new(url, context, settings).map_err(|problem| format!("{variable} {problem}"))?);
        let shared = |purpose| Shared::new(Arc::clone(&endpoint), purpose);
        Ok(Self {
            publisher: Publisher::start(shared("publishing")),
            replies: shared("replies"),
            endpoint,
            retry_exchange: names::retry_exchange(context),
            size_check: None,
            variable,
        })
    }

    /// Nothing is consumed while the broker refuses messages of this size.
    pub(crate) fn requiring_size(self, bytes: usize) -> Self {
        Self { size_check: Some(SizeCheck::new(self.retry_exchange.clone(), bytes)), ..self }
    }

    /// Finds a wrong password or size at the start, rather than in a log later. A broker that is away is no error.
    pub async fn check_login(&self) -> Result<(), String> {
        let logging_in = async {
            self.publisher.connection.get().await?;
            self.check_size().await
        };
        match logging_in.await {
            Err(error) if error.is_permanent => {
                Err(format!("the broker at {} refuses this service: {}", self.variable, error.cause))
            }
            _ => Ok(()),
        }
    }

    async fn check_size(&self) -> Result<(), BrokerError> {
        match &self.size_check {
            Some(check) => check.run(&self.endpoint).await,
            None => Ok(()),
        }
    }
}

impl Broker for Amqp {
    fn publish(&self, message: Message) -> BoxFuture<'_, Published> {
        Box::pin(self.publisher.publish(message))
    }

    fn consume<'a>(&'a self, queue: &'a str) -> BoxFuture<'a, Result<Box<dyn Consumer>, BrokerError>> {
        Box::pin(async move {
            self.check_size().await?;
            consumer::work(self.endpoint.connect(queue).await?, queue).await
        })
    }

    fn listen<'a>(
        &'a self,
        exchange: &'a str,
        address: &'a str,
    ) -> BoxFuture<'a, Result<Box<dyn Consumer>, BrokerError>> {
        Box::pin(async move { consumer::replies(&*self.replies.get().await?, exchange, address).await })
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            tokio::join!(self.publisher.connection.close(), self.replies.close());
        })
    }
}
