//! A blocking AMQP connection, frame by frame.
//!
//! lapin drops its connection at a property that is not UTF-8, and such messages end up in dead
//! queues. So frames are read here one by one, and one that does not parse costs only its properties.

use std::io::{BufRead, BufReader, Read, Write};
use std::time::Duration;

use amq_protocol::frame::{AMQPFrame, ProtocolVersion, gen_frame, parse_frame};
use amq_protocol::protocol::channel::AMQPMethod as Channel;
use amq_protocol::protocol::connection::AMQPMethod as Connection;
use amq_protocol::protocol::{AMQPClass as Class, connection};
use anyhow::{Context, Result, anyhow, bail};
use lapin::BasicProperties;
use lapin::tcp::{AMQPUriTcpExt, TLSConfig, TcpStream};
use lapin::types::ShortString;
use lapin::uri::AMQPUri;

const FRAME_MAX: u32 = 128 << 10;
const FRAME_HEAD: usize = 7;
const CONTENT_HEADER: u8 = 2;
/// Where a content header's frame has its body's size.
const BODY_SIZE: std::ops::Range<usize> = 11..19;
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const SILENCE: Duration = Duration::from_secs(2);

pub(super) struct Frames {
    stream: BufReader<TcpStream>,
    /// The one that methods are sent on.
    pub(super) channel: u16,
    pub(super) max_channels: u16,
}

pub(super) enum Frame {
    Method(Class),
    Header(u64, Box<Option<BasicProperties>>),
    Body(Vec<u8>),
}

impl Frames {
    pub(super) fn open(url: &url::Url) -> Result<Self> {
        let mut uri: AMQPUri =
            url.as_str().parse().map_err(|_| anyhow!("the broker's address is not an amqp:// or amqps:// URL"))?;
        uri.query.connection_timeout = Some(10_000);
        let trusted =
            crate::ca_file().map(std::fs::read_to_string).transpose().context("cannot read SYMBOLON_CA_FILE")?;
        let stream = uri.connect_with_config(TLSConfig { identity: None, cert_chain: trusted.as_deref() });
        let stream = stream.map_err(|error| anyhow!("cannot reach the broker: {error}; see --amqp-url"))?;
        stream.set_nonblocking(false).and(stream.set_nodelay(true)).and(stream.set_read_timeout(Some(READ_TIMEOUT)))?;

        let stream = BufReader::with_capacity(FRAME_MAX as usize, stream);
        let login = uri.authority.userinfo;
        let mut frames = Self { stream, channel: 0, max_channels: u16::MAX };
        frames.write(&AMQPFrame::ProtocolHeader(ProtocolVersion::amqp_0_9_1()))?;
        frames.read()?;
        let response = format!("\0{}\0{}", login.username, login.password).into();
        let start =
            connection::StartOk { mechanism: "PLAIN".into(), response, locale: "en_US".into(), ..Default::default() };
        let Class::Connection(Connection::Tune(offered)) =
            frames.call(Class::Connection(Connection::StartOk(start)))?
        else {
            bail!("the broker refused the login")
        };
        let frame_max = if offered.frame_max == 0 { FRAME_MAX } else { offered.frame_max };
        if offered.channel_max > 0 {
            frames.max_channels = offered.channel_max;
        }
        frames.send(Class::Connection(Connection::TuneOk(connection::TuneOk {
            channel_max: frames.max_channels,
            frame_max,
            heartbeat: 0,
        })))?;
        frames.call(Class::Connection(Connection::Open(connection::Open { virtual_host: short(&uri.vhost)? })))?;
        Ok(frames)
    }

    pub(super) fn is_silent(&mut self) -> Result<bool> {
        if !self.stream.buffer().is_empty() {
            return Ok(false);
        }
        self.stream.get_ref().set_read_timeout(Some(SILENCE))?;
        let is_silent = self.stream.fill_buf().is_err();
        self.stream.get_ref().set_read_timeout(Some(READ_TIMEOUT))?;
        Ok(is_silent)
    }

    pub(super) fn close(mut self) -> Result<()> {
        let close = connection::Close { reply_code: 200, ..Default::default() };
        self.call(Class::Connection(Connection::Close(close))).map(drop)
    }

    pub(super) fn call(&mut self, method: Class) -> Result<Class> {
        self.send(method)?;
        let Frame::Method(answer) = self.read()? else { bail!("the broker answered out of turn") };
        Ok(answer)
    }

    pub(super) fn send(&mut self, method: Class) -> Result<()> {
        let channel = if matches!(method, Class::Connection(_)) { 0 } else { self.channel };
        self.write(&AMQPFrame::Method(channel, method))
    }

    fn write(&mut self, frame: &AMQPFrame) -> Result<()> {
        let bytes = gen_frame(frame)(Vec::new().into())?.into_inner().0;
        let stream = self.stream.get_mut();
        stream.write_all(&bytes).and_then(|()| stream.flush()).context("lost the broker")
    }

    pub(super) fn read(&mut self) -> Result<Frame> {
        let mut bytes = vec![0; FRAME_HEAD];
        self.stream.read_exact(&mut bytes).context("lost the broker")?;
        let size = u32::from_be_bytes(bytes[3..].try_into()?);
        self.stream.by_ref().take(u64::from(size) + 1).read_to_end(&mut bytes).context("lost the broker")?;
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

pub(super) fn short(text: &str) -> Result<ShortString> {
    ShortString::try_new(text).map_err(|_| anyhow!("`{text}` is longer than 255 bytes"))
}
