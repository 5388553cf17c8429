//! A message's members. Each form of presence is a module with the same functions, so that a
//! generated table can name it.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::{Error, MapAccess};
use serde::ser::SerializeMap;

use super::{In, Json, Out};

/// An object's key, borrowed where the input allows.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// The members of a oneof stand directly in their message's object.
pub trait Oneof: Sized {
    fn write<M: SerializeMap>(&self, object: &mut M) -> Result<(), M::Error>;

    /// Reads the value of `key` into `slot`, and says whether `key` is a member.
    fn read<'de, A: MapAccess<'de>>(key: &str, object: &mut A, slot: &mut Option<Self>) -> Result<bool, A::Error>;
}

fn read_value<'de, T: Json, A: MapAccess<'de>>(object: &mut A) -> Result<Option<T>, A::Error> {
    let value: Option<In<T>> = if T::NULL_IS_A_VALUE { Some(object.next_value()?) } else { object.next_value()? };
    Ok(value.map(|value| value.0))
}

/// The outer `Option` of `slot` says whether the key was seen, the inner whether it was not `null`.
pub fn read_field<'de, T: Json, A: MapAccess<'de>>(
    name: &'static str,
    object: &mut A,
    slot: &mut Option<Option<T>>,
) -> Result<(), A::Error> {
    match slot.replace(read_value(object)?) {
        Some(_) => Err(A::Error::duplicate_field(name)),
        None => Ok(()),
    }
}

pub fn read_variant<'de, T: Json, O, A: MapAccess<'de>>(
    name: &'static str,
    variant: fn(T) -> O,
    object: &mut A,
    slot: &mut Option<O>,
) -> Result<bool, A::Error> {
    if let Some(value) = read_value(object)?
        && slot.replace(variant(value)).is_some()
    {
        return Err(A::Error::custom(format_args!("`{name}` is a second member of its oneof")));
    }
    Ok(true)
}

pub fn write_field<T: Json, M: SerializeMap>(
    name: &'static str,
    value: Option<&T>,
    object: &mut M,
) -> Result<(), M::Error> {
    value.map_or(Ok(()), |value| object.serialize_entry(name, &Out(value)))
}

/// No presence: the default value is left out.
pub mod implicit {
    pub fn get<T: Default + PartialEq>(value: &T) -> Option<&T> {
        (*value != T::default()).then_some(value)
    }

    pub fn finish<T: Default, E>(_: &'static str, value: Option<T>) -> Result<T, E> {
        Ok(value.unwrap_or_default())
    }
}

pub mod optional {
    pub fn get<T>(value: &Option<T>) -> Option<&T> {
        value.as_ref()
    }

    pub fn finish<T, E>(_: &'static str, value: Option<T>) -> Result<Option<T>, E> {
        Ok(value)
    }
}

pub mod required {
    pub fn get<T>(value: &T) -> Option<&T> {
        Some(value)
    }

    pub fn finish<T, E: super::Error>(name: &'static str, value: Option<T>) -> Result<T, E> {
        value.ok_or_else(|| E::missing_field(name))
    }
}
