//! The Protobuf JSON mapping, for generated models. Their tables name the fields; the logic is here.

mod collections;
mod macros;
pub mod member;
mod scalars;
mod well_known;

pub use serde;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A value with a form in the Protobuf JSON mapping, which often differs from its own serde form.
pub trait Json: Sized {
    /// Whether `null` is a value of this type, rather than the absence of one.
    const NULL_IS_A_VALUE: bool = false;

    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
}

/// Serializes by [`Json`].
pub struct Out<'a, T>(pub &'a T);

impl<T: Json> Serialize for Out<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.write(serializer)
    }
}

/// Deserializes by [`Json`].
pub struct In<T>(pub T);

impl<'de, T: Json> Deserialize<'de> for In<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::read(deserializer).map(Self)
    }
}

pub use scalars::{read_enum, write_enum};
pub use well_known::number_value;
