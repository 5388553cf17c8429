//! Messages to and from lapin's types.

use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable, ShortString};

use symbolon_engine::ports::Message;

const PERSISTENT: u8 = 2;

/// `ShortString::from` panics past 255 bytes.
pub(super) fn short(text: &str) -> lapin::Result<ShortString> {
    ShortString::try_new(text).map_err(|_| std::io::Error::other("a name or property is longer than 255 bytes").into())
}

pub(super) fn outgoing(message: &Message, user: &str) -> lapin::Result<BasicProperties> {
    let mut properties = BasicProperties::default()
        .with_delivery_mode(PERSISTENT)
        .with_content_type(short("application/x-protobuf")?)
        .with_user_id(short(user)?)
        .with_type(short(&message.message_type)?)
        .with_message_id(short(&message.message_id)?);
    if !message.correlation_id.is_empty() {
        properties = properties.with_correlation_id(short(&message.correlation_id)?);
    }
    if !message.reply_to.is_empty() {
        properties = properties.with_reply_to(short(&message.reply_to)?);
    }
    if !message.headers.is_empty() {
        let mut headers = FieldTable::default();
        for (name, value) in &message.headers {
            headers.insert(short(name)?, AMQPValue::LongString(value.as_str().into()));
        }
        properties = properties.with_headers(headers);
    }
    Ok(properties)
}

pub(super) fn incoming(delivery: lapin::message::Delivery) -> Message {
    let text =
        |property: &Option<ShortString>| property.as_ref().map_or_else(String::new, |text| text.as_str().to_owned());
    let properties = &delivery.properties;
    let headers = properties.headers().iter().flat_map(FieldTable::inner).filter_map(|(name, value)| {
        Some((name.as_str().to_owned(), str::from_utf8(value.as_long_string()?.as_bytes()).ok()?.to_owned()))
    });
    Message {
        exchange: delivery.exchange.as_str().to_owned(),
        routing_key: delivery.routing_key.as_str().to_owned(),
        message_type: text(properties.kind()),
        message_id: text(properties.message_id()),
        correlation_id: text(properties.correlation_id()),
        reply_to: text(properties.reply_to()),
        user_id: text(properties.user_id()),
        headers: headers.collect(),
        body: delivery.data.into(),
        is_background: false,
    }
}
