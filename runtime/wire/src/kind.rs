//! Identifiers of an owner's queries, commands and events.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;

use prost::Message;
use symbolon_core::NoRejection;

use crate::{Checked, Invalid, encode};

/// A context that offers contracts.
#[derive(Debug)]
pub struct Owner {
    /// As in `catalogue.json`.
    pub name: &'static str,
    /// All that it offers, private kinds included.
    pub kinds: &'static [&'static Kind],
    /// What its views are made of.
    pub streams: &'static [Stream],
}

/// One type of aggregate that a view has items of.
#[derive(Debug)]
pub struct Stream {
    /// The view's name.
    pub view: &'static str,
    /// The aggregate's name.
    pub name: &'static str,
}

/// What a kind is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// A read.
    Query,
    /// A write to one aggregate.
    Command,
    /// A fact that an owner committed.
    Event,
    /// What consumers may copy of the owner's aggregates, through checkpoints.
    View,
}

impl Role {
    /// As in a routing key.
    pub fn name(self) -> &'static str {
        match self {
            Self::Query => "query",
            Self::Command => "command",
            Self::Event => "event",
            Self::View => "view",
        }
    }

    /// Whether it is answered at once or not at all, and so is neither retried nor replayed.
    pub fn is_read(self) -> bool {
        matches!(self, Self::Query | Self::View)
    }
}

/// Who may be granted a kind. The numbers are those of `symbolon.v1.Visibility`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// Any context.
    Public = 0,
    /// The gateway alone.
    Gateway = 1,
    /// Its owner alone.
    Private = 2,
}

/// One member of an envelope, or a view.
pub struct Kind {
    /// Who offers it.
    pub owner: &'static Owner,
    /// The member's field name.
    pub name: &'static str,
    /// `<owner>.<role>.<name>`: the routing key, and the AMQP `type`.
    pub key: &'static str,
    /// What it is for.
    pub role: Role,
    /// Who may be granted it.
    pub visibility: Visibility,
    /// The member's field number.
    pub number: u32,
    /// The field number of its response in the reply envelope, or 0 if it has none.
    pub reply_number: u32,
    /// Encodes a plain message that a handler staged.
    pub encode_staged: fn(Box<dyn Any + Send>) -> Result<Vec<u8>, Invalid>,
}

impl Kind {
    /// The names of a view's streams. Any other kind has none.
    pub fn streams(&self) -> impl Iterator<Item = &'static str> + use<> {
        let view = self.name;
        let is_view = self.role == Role::View;
        self.owner.streams.iter().filter(move |stream| is_view && stream.view == view).map(|stream| stream.name)
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.key)
    }
}

/// A [`Kind`] with its message's and its response's wire types, and its rejection enum.
pub struct Typed<M, Response = (), Rejection = NoRejection> {
    /// The identifier.
    pub kind: Kind,
    message: PhantomData<fn(M, Response, Rejection)>,
}

impl<M, Response, Rejection> Typed<M, Response, Rejection> {
    /// For generated code.
    pub const fn new(kind: Kind) -> Self {
        Self { kind, message: PhantomData }
    }
}

/// For generated code: the value of [`Kind::encode_staged`].
pub fn encode_staged<W: Checked + Message>(message: Box<dyn Any + Send>) -> Result<Vec<u8>, Invalid> {
    let plain = message.downcast().map_err(|_| Invalid::malformed("the value is not of this kind"))?;
    encode::<W>(*plain)
}
