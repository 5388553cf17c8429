//! Plain values to bytes and back, by way of prost's wire types.

use prost::Message;
use prost::bytes::Buf;

use crate::{Invalid, Problem};

/// A wire type and its plain twin. Both conversions move, and apply the same rules.
pub trait Checked: Sized + 'static {
    /// The model's type.
    type Plain: Send + 'static;

    /// Checks a received value.
    fn into_plain(self, depth: Depth) -> Result<Self::Plain, Invalid>;

    /// Checks a value that is to be sent.
    fn from_plain(plain: Self::Plain, depth: Depth) -> Result<Self, Invalid>;
}

/// Leads from a plain type to its wire type. `Crate` is a marker in the messaging crate, which the
/// orphan rule asks for.
pub trait Codec<Crate>: Sized {
    /// prost-build's type.
    type Wire: Checked<Plain = Self> + Message + Default;
}

/// How many more messages may be nested.
#[derive(Clone, Copy, Debug)]
pub struct Depth(u8);

impl Depth {
    /// Stock parsers stop at 100 levels, and the payload itself is the first.
    const PAYLOAD: Self = Self(99);

    #[inline]
    pub(crate) fn deeper(self) -> Result<Self, Invalid> {
        self.0.checked_sub(1).map(Self).ok_or_else(|| Problem::TooDeep.into())
    }
}

/// Checks and encodes a message. Equal values give equal bytes, maps included.
#[inline]
pub fn encode<W: Checked + Message>(plain: W::Plain) -> Result<Vec<u8>, Invalid> {
    Ok(W::from_plain(plain, Depth::PAYLOAD)?.encode_to_vec())
}

/// Decodes and checks a message. Unknown fields are skipped.
#[inline]
pub fn decode<W: Checked + Message + Default>(bytes: impl Buf) -> Result<W::Plain, Invalid> {
    let mut wire = W::default();
    wire.merge(bytes).map_err(Invalid::malformed)?;
    wire.into_plain(Depth::PAYLOAD)
}
