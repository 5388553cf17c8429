//! One blocking AMQP channel that holds a dead queue's messages.
//!
//! lapin drops its connection at a property that is not UTF-8, and such messages end up in dead
//! queues. So frames are read here one by one, and one that does not parse costs only its properties.

use std::io::{BufRead, BufReader, Read, Write};
use std::time::Duration;

use amq_protocol::frame::{AMQPFrame, ProtocolVersion, gen_frame, parse_frame};
use amq_protocol::protocol::basic::AMQPMethod as Basic;
use amq_protocol::protocol::channel::AMQPMethod as Channel;
use amq_protocol::protocol::connection::AMQPMethod as Connection;
use amq_protocol::protocol::queue::AMQPMethod as Queue;
use amq_protocol::protocol::{AMQPClass as Class, basic, channel, connection, queue};
use anyhow::{Context, Result, anyhow, bail};
use lapin::BasicProperties;
use lapin::tcp::{AMQPUriTcpExt, TLSConfig, TcpStream};
use lapin::types::ShortString;
use lapin::uri::AMQPUri;
use symbolon_core::Uuid;

const FRAME_MAX: u32 = 128 << 10;
const FRAME_HEAD: usize = 7;
const CONTENT_HEADER: u8 = 2;
/// Where a content header's frame has its body's size.
const BODY_SIZE: std::ops::Range<usize> = 11..19;
const PATIENCE: Duration = Duration::from_secs(60);
const SILENCE: Duration = Duration::from_secs(2);

pub(super) struct Link(BufReader<TcpStream>);

/// It goes back to its queue when the link closes, unless it has been settled.
pub(super) struct Held {
    pub(super) tag: u64,
    /// `None` if they do not parse.
    pub(super) properties: Option<BasicProperties>,
    pub(super) body: Vec<u8>,
}

enum Frame {
    Method(Class),
    Header(u64, Box<Option<BasicProperties>>),
    Body(Vec<u8>),
}

impl Link {
    pub(super) fn open(url: &url::Url) -> Result<Self> {
        let mut uri: AMQPUri =
            url.as_str().parse().map_err(|_| anyhow!("the broker's address is not an amqp:// or amqps:// URL"))?;
        uri.query.connection_timeout = Some(10_000);
        let trusted =
            crate::ca_file().map(std::fs::read_to_string).transpose().context("cannot read SYMBOLON_CA_FILE")?;
        let stream = uri.connect_with_config(TLSConfig { identity: None, cert_chain: trusted.as_deref() });
        let stream = stream.map_err(|error| anyhow!("cannot reach the broker: {error}; see --amqp-url"))?;
        stream.set_nonblocking(false).and(stream.set_nodelay(true)).and(stream.set_read_timeout(Some(PATIENCE)))?;

        let (mut link, login) = (Self(BufReader::with_capacity(FRAME_MAX as usize, stream)), uri.authority.userinfo);
        link.write(&AMQPFrame::ProtocolHeader(ProtocolVersion::amqp_0_9_1()))?;
        link.read()?;
        let response = format!("\0{}\0{}", login.username, login.password).into();
        let start =
            connection::StartOk { mechanism: "PLAIN".into(), response, locale: "en_US".into(), ..Default::default() };
        let Class::Connection(Connection::Tune(offered)) = link.call(Class::Connection(Connection::StartOk(start)))?
        else {
            bail!("the broker refused the login")
        };
        let frame_max = if offered.frame_max == 0 { FRAME_MAX } else { offered.frame_max };
        link.send(Class::Connection(Connection::TuneOk(connection::TuneOk {
            channel_max: 1,
            frame_max,
            heartbeat: 0,
        })))?;
        link.call(Class::Connection(Connection::Open(connection::Open { virtual_host: short(&uri.vhost)? })))?;
        link.call(Class::Channel(Channel::Open(channel::Open {})))?;
        Ok(link)
    }

    /// How many messages nobody holds.
    pub(super) fn depth(&mut self, name: &str) -> Result<u32> {
        match self.call(look_at(name)?)? {
            Class::Queue(Queue::DeclareOk(found)) => Ok(found.message_count),
            _ => bail!("the broker did not say how long `{name}` is"),
        }
    }

    /// Takes hold of the next `count` messages, or of all that there are. They share a consumer, since
    /// a quorum queue makes one for each `basic.get`, and looks at all of them at every step.
    pub(super) fn take(&mut self, name: &str, count: u16, mut each: impl FnMut(Held)) -> Result<()> {
        self.call(Class::Basic(Basic::Qos(basic::Qos { prefetch_count: count, global: false })))?;
        let consumer_tag = short(&Uuid::new_v4().to_string())?;
        let consume = basic::Consume { queue: short(name)?, consumer_tag: consumer_tag.clone(), ..Default::default() };
        self.call(Class::Basic(Basic::Consume(consume)))?;
        let (cancel, mut left) = (Class::Basic(Basic::Cancel(basic::Cancel { consumer_tag, nowait: false })), count);
        let mut is_cancelled = false;
        loop {
            // Somebody else may have taken the rest.
            if !is_cancelled && self.is_silent()? {
                self.send(look_at(name)?)?;
            }
            let is_finished = match self.read()? {
                Frame::Method(Class::Basic(Basic::Deliver(delivery))) => {
                    each(self.content(delivery.delivery_tag)?);
                    left = left.saturating_sub(1);
                    left == 0
                }
                Frame::Method(Class::Queue(Queue::DeclareOk(found))) => found.message_count == 0,
                Frame::Method(Class::Basic(Basic::CancelOk(_))) => return Ok(()),
                _ => bail!("the broker answered out of turn"),
            };
            if is_finished && !std::mem::replace(&mut is_cancelled, true) {
                self.send(cancel.clone())?;
            }
        }
    }

    fn is_silent(&mut self) -> Result<bool> {
        if !self.0.buffer().is_empty() {
            return Ok(false);
        }
        self.0.get_ref().set_read_timeout(Some(SILENCE))?;
        let is_silent = self.0.fill_buf().is_err();
        self.0.get_ref().set_read_timeout(Some(PATIENCE))?;
        Ok(is_silent)
    }

    fn content(&mut self, tag: u64) -> Result<Held> {
        let Frame::Header(size, properties) = self.read()? else { bail!("a message has no header") };
        let mut body = Vec::new();
        while (body.len() as u64) < size {
            let Frame::Body(part) = self.read()? else { bail!("a message's body ends early") };
            body.extend(part);
        }
        Ok(Held { tag, properties: *properties, body })
    }

    /// A dead queue's dead-letter exchange leads back to its work queue.
    pub(super) fn replay(&mut self, delivery_tag: u64) -> Result<()> {
        self.send(Class::Basic(Basic::Reject(basic::Reject { delivery_tag, requeue: false })))
    }

    pub(super) fn discard(&mut self, delivery_tag: u64) -> Result<()> {
        self.send(Class::Basic(Basic::Ack(basic::Ack { delivery_tag, multiple: false })))
    }

    /// A busy channel holds settlements back until the queue has applied its earlier ones, and
    /// forgets them if it closes. Each read waits for all that was sent before it.
    pub(super) fn flush(&mut self, name: &str) -> Result<()> {
        for _ in 0..3 {
            let get = Class::Basic(Basic::Get(basic::Get { queue: short(name)?, no_ack: false }));
            if let Class::Basic(Basic::GetOk(got)) = self.call(get)? {
                self.content(got.delivery_tag)?;
            }
        }
        Ok(())
    }

    pub(super) fn close(mut self) -> Result<()> {
        self.call(Class::Channel(Channel::Close(channel::Close { reply_code: 200, ..Default::default() })))?;
        self.call(Class::Connection(Connection::Close(connection::Close { reply_code: 200, ..Default::default() })))
            .map(drop)
    }

    fn call(&mut self, method: Class) -> Result<Class> {
        self.send(method)?;
        let Frame::Method(answer) = self.read()? else { bail!("the broker answered out of turn") };
        Ok(answer)
    }

    fn send(&mut self, method: Class) -> Result<()> {
        self.write(&AMQPFrame::Method(u16::from(!matches!(method, Class::Connection(_))), method))
    }

    fn write(&mut self, frame: &AMQPFrame) -> Result<()> {
        let bytes = gen_frame(frame)(Vec::new().into())?.into_inner().0;
        let stream = self.0.get_mut();
        stream.write_all(&bytes).and_then(|()| stream.flush()).context("lost the broker")
    }

    fn read(&mut self) -> Result<Frame> {
        let mut bytes = vec![0; FRAME_HEAD];
        self.0.read_exact(&mut bytes).context("lost the broker")?;
        let size = u32::from_be_bytes(bytes[3..].try_into()?);
        self.0.by_ref().take(u64::from(size) + 1).read_to_end(&mut bytes).context("lost the broker")?;
        Ok(match parse_frame(&bytes[..]).map(|(_, frame)| frame) {
            Ok(AMQPFrame::Method(_, Class::Connection(Connection::Close(close)))) => {
                bail!("the broker says: {}", close.reply_text)
            }
            Ok(AMQPFrame::Method(_, Class::Channel(Channel::Close(close)))) => {
                bail!("the broker says: {}", close.reply_text)
            }
            Ok(AMQPFrame::Method(_, method)) => Frame::Method(method),
            Ok(AMQPFrame::Header(_, header)) => Frame::Header(header.body_size, Box::new(Some(header.properties))),
            Ok(AMQPFrame::Body(_, part)) => Frame::Body(part),
            Err(_) if bytes[0] == CONTENT_HEADER && bytes.len() > BODY_SIZE.end => {
                Frame::Header(u64::from_be_bytes(bytes[BODY_SIZE].try_into()?), Box::new(None))
            }
            _ => bail!("the broker sent a frame that cannot be read"),
        })
    }
}

fn look_at(name: &str) -> Result<Class> {
    Ok(Class::Queue(Queue::Declare(queue::Declare { queue: short(name)?, passive: true, ..Default::default() })))
}

fn short(text: &str) -> Result<ShortString> {
    ShortString::try_new(text).map_err(|_| anyhow!("`{text}` is longer than 255 bytes"))
}
