//! Holding a dead queue's messages, and settling some of them.

use amq_protocol::protocol::basic::AMQPMethod as Basic;
use amq_protocol::protocol::channel::AMQPMethod as Channel;
use amq_protocol::protocol::queue::AMQPMethod as Queue;
use amq_protocol::protocol::{AMQPClass as Class, basic, channel, queue};
use anyhow::{Result, bail};
use lapin::BasicProperties;
use symbolon_core::Uuid;

use super::frames::{Frame, Frames, short};

/// To settle a message, the broker walks past all that its channel holds before it.
const HELD_PER_CHANNEL: u64 = 1024;
const MAX_CHANNELS: u16 = 512;

pub(crate) struct Link {
    frames: Frames,
    opened: u16,
    /// By the channel that was opened last.
    held: u64,
}

/// A channel, and a delivery's number there.
pub(super) type Tag = (u16, u64);

#[derive(Clone, Copy)]
pub(super) enum Fate {
    Replayed,
    Discarded,
}

/// It goes back to its queue when the link closes, unless it has been settled.
pub(super) struct Held {
    pub(super) tag: Tag,
    /// `None` if they do not parse.
    pub(super) properties: Option<BasicProperties>,
    pub(super) body: Vec<u8>,
}

impl Link {
    pub(crate) fn open(url: &url::Url) -> Result<Self> {
        let mut link = Self { frames: Frames::open(url)?, opened: 0, held: 0 };
        link.open_channel().map(|()| link)
    }

    fn open_channel(&mut self) -> Result<()> {
        self.opened += 1;
        self.frames.channel = self.opened;
        self.held = 0;
        self.frames.call(Class::Channel(Channel::Open(channel::Open {}))).map(drop)
    }

    /// How many messages nobody holds.
    pub(crate) fn depth(&mut self, name: &str) -> Result<u32> {
        match self.frames.call(look_at(name)?)? {
            Class::Queue(Queue::DeclareOk(found)) => Ok(found.message_count),
            _ => bail!("the broker did not say how long `{name}` is"),
        }
    }

    /// Takes hold of the next `count` messages, and says `false` if there were fewer. They share a consumer,
    /// since a quorum queue makes one for each `basic.get`, and looks at all of them at every step.
    pub(super) fn take(&mut self, name: &str, count: u16, mut each: impl FnMut(Held)) -> Result<bool> {
        if self.held >= HELD_PER_CHANNEL && self.opened < MAX_CHANNELS.min(self.frames.max_channels) {
            self.open_channel()?;
        }
        self.held += u64::from(count);
        self.frames.call(Class::Basic(Basic::Qos(basic::Qos { prefetch_count: count, global: false })))?;
        let consumer_tag = short(&Uuid::new_v4().to_string())?;
        let consume = basic::Consume { queue: short(name)?, consumer_tag: consumer_tag.clone(), ..Default::default() };
        self.frames.call(Class::Basic(Basic::Consume(consume)))?;
        let cancel = Class::Basic(Basic::Cancel(basic::Cancel { consumer_tag, nowait: false }));
        let mut left = count;
        let mut is_cancelled = false;
        loop {
            // Somebody else may have taken the rest.
            if !is_cancelled && self.frames.is_silent()? {
                self.frames.send(look_at(name)?)?;
            }
            let is_finished = match self.frames.read()? {
                Frame::Method(Class::Basic(Basic::Deliver(delivery))) => {
                    each(self.content(delivery.delivery_tag)?);
                    left = left.saturating_sub(1);
                    left == 0
                }
                Frame::Method(Class::Queue(Queue::DeclareOk(found))) => found.message_count == 0,
                Frame::Method(Class::Basic(Basic::CancelOk(_))) => return Ok(left == 0),
                _ => bail!("the broker answered out of turn"),
            };
            if is_finished && !std::mem::replace(&mut is_cancelled, true) {
                self.frames.send(cancel.clone())?;
            }
        }
    }

    fn content(&mut self, number: u64) -> Result<Held> {
        let Frame::Header(size, properties) = self.frames.read()? else { bail!("a message has no header") };
        let mut body = Vec::new();
        while (body.len() as u64) < size {
            let Frame::Body(part) = self.frames.read()? else { bail!("a message's body ends early") };
            body.extend(part);
        }
        Ok(Held { tag: (self.frames.channel, number), properties: *properties, body })
    }

    /// `tags` are in the order in which they were taken.
    pub(super) fn settle(&mut self, name: &str, tags: &[Tag], fate: Fate, progress: impl Fn(u64)) -> Result<()> {
        for of_one_channel in tags.chunk_by(|(a, _), (b, _)| a == b) {
            for &(channel, delivery_tag) in of_one_channel {
                self.frames.channel = channel;
                self.frames.send(Class::Basic(match fate {
                    // A dead queue's dead-letter exchange leads back to its work queue.
                    Fate::Replayed => Basic::Reject(basic::Reject { delivery_tag, requeue: false }),
                    Fate::Discarded => Basic::Ack(basic::Ack { delivery_tag, multiple: false }),
                }))?;
            }
            self.flush(name)?;
            progress(of_one_channel.len() as u64);
        }
        Ok(())
    }

    /// A busy channel holds settlements back until the queue has applied its earlier ones, and
    /// forgets them if it closes. Each read waits for all that was sent before it.
    fn flush(&mut self, name: &str) -> Result<()> {
        for _ in 0..3 {
            let get = Class::Basic(Basic::Get(basic::Get { queue: short(name)?, no_ack: false }));
            if let Class::Basic(Basic::GetOk(got)) = self.frames.call(get)? {
                self.content(got.delivery_tag)?;
            }
        }
        Ok(())
    }

    pub(crate) fn close(mut self) -> Result<()> {
        for channel in 1..=self.opened {
            self.frames.channel = channel;
            self.frames
                .call(Class::Channel(Channel::Close(channel::Close { reply_code: 200, ..Default::default() })))?;
        }
        self.frames.close()
    }
}

fn look_at(name: &str) -> Result<Class> {
    Ok(Class::Queue(Queue::Declare(queue::Declare { queue: short(name)?, passive: true, ..Default::default() })))
}
