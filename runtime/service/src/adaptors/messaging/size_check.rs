//! Finding out whether the broker takes the largest message that a handler may stage.
//!
//! A larger one would be committed and could then never leave the outbox. AMQP has no way to ask for the broker's
//! limit, so one message of that size is published under a key that routes nowhere.

use std::sync::atomic::{AtomicBool, Ordering};

use lapin::BasicProperties;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};

use super::connection::{self, Endpoint, promptly};
use super::properties::short;
use symbolon_engine::ports::BrokerError;

pub(super) struct SizeCheck {
    exchange: String,
    bytes: usize,
    has_passed: AtomicBool,
}

impl SizeCheck {
    pub(super) fn new(exchange: String, bytes: usize) -> Self {
        // No broker takes more than 512 MiB, so one byte past that gives the same answer as any greater size.
        Self { exchange, bytes: bytes.min((512 << 20) + 1), has_passed: AtomicBool::new(false) }
    }

    /// Fails only if the broker says no. One that blocks publishers cannot answer, and needs its consumers most.
    pub(super) async fn run(&self, endpoint: &Endpoint) -> Result<(), BrokerError> {
        if self.has_passed.load(Ordering::Relaxed) {
            return Ok(());
        }
        let connection = endpoint.connect("size check").await?;
        let published = promptly(async {
            let channel = connection.create_channel().await?;
            channel.confirm_select(ConfirmSelectOptions::default()).await?;
            let exchange = short(&self.exchange)?;
            let options = BasicPublishOptions::default();
            channel
                .basic_publish(exchange, "".into(), options, &vec![0; self.bytes], BasicProperties::default())
                .await?
                .await
        })
        .await;
        connection::close(&connection).await;
        match published {
            Ok(_) => self.has_passed.store(true, Ordering::Relaxed),
            Err(error) if error.cause.contains("message size") => {
                let cause = format!("lower `message_bytes`, or raise the broker's `max_message_size`: {}", error.cause);
                return Err(BrokerError { cause, is_permanent: true });
            }
            Err(_) => {}
        }
        Ok(())
    }
}
