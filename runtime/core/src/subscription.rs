//! What a subscription turns an event into. A handler's `Output` is one of these.

use sha2::{Digest, Sha256};

use crate::contract::StagedCommand;
use crate::{Command, Event, Timestamp, Value};

/// One of the sorts of subscription.
pub trait Sort: Send + 'static + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

impl<T: Send + 'static + sealed::Sealed> Sort for T {}
impl sealed::Sealed for Reaction {}
impl<E: Event> sealed::Sealed for Publication<E> {}
impl sealed::Sealed for Realtime {}
impl<T> sealed::Sealed for Projection<T> {}
impl<T> sealed::Sealed for Increment<T> {}
impl sealed::Sealed for Effect {}

/// Any number of one-way commands.
#[derive(Debug, Default)]
#[must_use]
pub struct Reaction {
    /// In the order in which they were added.
    pub commands: Vec<StagedCommand>,
}

impl Reaction {
    /// No commands yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a command: a private one, or one that another owner has granted.
    pub fn send(mut self, aggregate_id: impl Into<String>, command: impl Command) -> Self {
        self.commands.push(StagedCommand::new(aggregate_id.into(), command, None));
        self
    }

    /// Adds a command that is sent when `due` comes.
    pub fn send_at(mut self, due: Timestamp, aggregate_id: impl Into<String>, command: impl Command) -> Self {
        self.commands.push(StagedCommand::new(aggregate_id.into(), command, Some(due)));
        self
    }
}

/// A public event that keeps the fact's time and revision, or none.
#[derive(Debug)]
pub struct Publication<E>(pub Option<E>);

/// An update for the browsers that listen on a channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Realtime {
    /// ASCII, at most 255 characters.
    pub channel: String,
    /// What the browsers receive.
    pub data: Value,
}

impl Realtime {
    /// An update on [`Realtime::channel`]`(namespace, id)`.
    pub fn on(namespace: &'static str, id: &str, data: Value) -> Self {
        Self { channel: Self::channel(namespace, id), data }
    }

    /// `<namespace>:<id>`. An id that is long, or holds more than letters, digits and `-_.`, is
    /// replaced by `=` and its SHA-256, since Centrifugo gives other characters a meaning.
    ///
    /// ```
    /// # use symbolon_core::Realtime;
    /// assert_eq!(Realtime::channel("plans", "ada"), "plans:ada");
    /// assert!(Realtime::channel("plans", "ada#bob").starts_with("plans:="));
    /// ```
    pub fn channel(namespace: &str, id: &str) -> String {
        if id.len() <= 128 && id.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b)) {
            return format!("{namespace}:{id}");
        }
        Sha256::digest(id).iter().fold(format!("{namespace}:="), |name, byte| format!("{name}{byte:02x}"))
    }

    /// Whether `name` is 1 to 255 visible ASCII characters.
    pub fn is_channel(name: &str) -> bool {
        (1..=255).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_graphic())
    }
}

/// A change to the context's own read model.
#[derive(Clone, Debug, PartialEq)]
pub enum Projection<T> {
    /// The aggregate's whole state, unless a newer one is stored.
    Replace(T),
    /// The aggregate's removal, unless a newer state is stored.
    Remove,
    /// An increment, applied once and in any order.
    Add(T),
}

impl<T> Projection<T> {
    /// The same change, with a reference to its state.
    pub fn as_ref(&self) -> Projection<&T> {
        match self {
            Self::Replace(state) => Projection::Replace(state),
            Self::Remove => Projection::Remove,
            Self::Add(increment) => Projection::Add(increment),
        }
    }

    /// The same change, with its state converted.
    pub fn try_map<U, E>(self, convert: impl FnOnce(T) -> Result<U, E>) -> Result<Projection<U>, E> {
        Ok(match self {
            Self::Replace(state) => Projection::Replace(convert(state)?),
            Self::Remove => Projection::Remove,
            Self::Add(increment) => Projection::Add(convert(increment)?),
        })
    }
}

/// A projection that only ever adds. It reaches its read model as [`Projection::Add`].
///
/// Prefer it to returning that variant: a store that cannot add is then refused by the compiler, and the test kit sums
/// the increments with `T`'s `+`.
#[derive(Clone, Debug, PartialEq)]
pub struct Increment<T>(pub T);

/// A call to the outside has been made, and these commands follow it. The handler runs at least
/// once for each event, so the recipient must deduplicate by `cx.idempotency_key`.
#[derive(Debug, Default)]
pub struct Effect(pub Reaction);
