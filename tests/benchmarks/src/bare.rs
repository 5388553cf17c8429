//! The least that answers a query on lapin with the same durability: decode, reply, await the
//! confirm, acknowledge. It checks nothing and counts nothing.

use futures_util::StreamExt;
use lapin::options::BasicPublishOptions;
use lapin::{BasicProperties, Channel, Consumer};
use prost::Message;
use symbolon_tests::real::{connect, required};
use symbolon_wire::metadata::{CommandMetadata, ReplyMetadata};
use testbed_messaging::wire::package_v1 as wire;

#[derive(Message)]
#[prost(skip_debug)]
struct Query {
    #[prost(message, required, tag = "1")]
    metadata: CommandMetadata,
    #[prost(message, required, tag = "10")]
    echo: wire::Echo,
}

#[derive(Message)]
#[prost(skip_debug)]
struct Reply {
    #[prost(message, required, tag = "1")]
    metadata: ReplyMetadata,
    #[prost(message, required, tag = "10")]
    echo: wire::Echoed,
}

pub(crate) async fn consumer(credential: &str, queue: &str) -> Consumer {
    let channel = connect(&required(credential)).await.create_channel().await.unwrap();
    channel.basic_qos(256, Default::default()).await.unwrap();
    channel.basic_consume(queue.into(), "".into(), Default::default(), Default::default()).await.unwrap()
}

/// On a connection of its own, as ours is.
#[derive(Clone)]
pub(crate) struct Publisher(Channel, BasicProperties);

impl Publisher {
    pub(crate) async fn connect() -> Self {
        let connection = connect(&required("TESTBED_BROKER_URL")).await;
        let channel = connection.create_channel().await.unwrap();
        channel.confirm_select(Default::default()).await.unwrap();
        let properties =
            BasicProperties::default().with_delivery_mode(2).with_content_type("application/x-protobuf".into());
        Self(channel, properties.with_user_id(connection.status().username().into()))
    }

    pub(crate) async fn publish(&self, exchange: &str, key: &str, label: &str, id: &str, body: &[u8]) {
        let properties =
            self.1.clone().with_type(label.into()).with_message_id(id.into()).with_correlation_id(id.into());
        let mandatory = BasicPublishOptions { mandatory: true, immediate: false };
        assert!(
            self.0
                .basic_publish(exchange.into(), key.into(), mandatory, body, properties)
                .await
                .unwrap()
                .await
                .unwrap()
                .is_ack()
        );
    }
}

pub(crate) async fn respond() {
    let mut queries = consumer("TESTBED_BROKER_URL", "testbed.queries").await;
    let publisher = Publisher::connect().await;
    while let Some(Ok(delivery)) = queries.next().await {
        let publisher = publisher.clone();
        tokio::spawn(async move {
            let Query { metadata, echo } = Query::decode(&*delivery.data).unwrap();
            let echo = wire::Echoed { data: echo.data, caller: "testbed_peer".to_owned(), ..Default::default() };
            let reply = Reply { metadata: ReplyMetadata { request_id: metadata.request_id, version: None }, echo };
            let address = delivery.properties.reply_to().as_ref().unwrap().as_str();
            publisher
                .publish(
                    "testbed.replies",
                    address,
                    "testbed.reply",
                    &reply.metadata.request_id,
                    &reply.encode_to_vec(),
                )
                .await;
            delivery.ack(Default::default()).await.unwrap();
        });
    }
}
