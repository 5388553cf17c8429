//! Numbers, text, bytes and enums.

use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Json;
use crate::Enumeration;

/// A JSON number or string. The mapping accepts either for every number.
enum Scalar<'de> {
    Integer(i128),
    Float(f64),
    Text(Cow<'de, str>),
}

impl<'de> Scalar<'de> {
    fn read<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor)
    }

    fn integer<T: TryFrom<i128>, E: Error>(self) -> Result<T, E> {
        let whole = |n| whole(n).map(i128::from);
        let integer = match self {
            Self::Integer(n) => Some(n),
            Self::Float(n) => whole(n),
            Self::Text(text) => text.parse().ok().or_else(|| whole(text.parse().ok()?)),
        };
        integer
            .and_then(|n| T::try_from(n).ok())
            .ok_or_else(|| E::custom(format_args!("expected an integer that fits {}", std::any::type_name::<T>())))
    }

    fn float<E: Error>(self) -> Result<f64, E> {
        match self {
            Self::Integer(n) => Ok(n as f64),
            Self::Float(n) => Ok(n),
            Self::Text(text) => match &*text {
                "NaN" => Ok(f64::NAN),
                "Infinity" => Ok(f64::INFINITY),
                "-Infinity" => Ok(f64::NEG_INFINITY),
                text => {
                    (text.parse().ok()).filter(|n: &f64| n.is_finite()).ok_or_else(|| E::custom("expected a number"))
                }
            },
        }
    }
}

/// From 2^53 on, a float no longer says which integer was meant.
pub(super) fn whole(n: f64) -> Option<i64> {
    (n.fract() == 0.0 && n.abs() < 2f64.powi(53)).then_some(n as i64)
}

struct ScalarVisitor;

impl<'de> Visitor<'de> for ScalarVisitor {
    type Value = Scalar<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number or a string")
    }

    fn visit_i64<E>(self, n: i64) -> Result<Self::Value, E> {
        Ok(Scalar::Integer(n.into()))
    }

    fn visit_u64<E>(self, n: u64) -> Result<Self::Value, E> {
        Ok(Scalar::Integer(n.into()))
    }

    fn visit_f64<E>(self, n: f64) -> Result<Self::Value, E> {
        Ok(Scalar::Float(n))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Scalar::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Scalar::Text(text.to_owned().into()))
    }
}

macro_rules! mapping {
    ($($ty:ty),+: |$value:ident, $out:ident| $write:expr, |$input:ident| $read:expr) => {$(
        impl Json for $ty {
            fn write<S: Serializer>(&self, $out: S) -> Result<S::Ok, S::Error> {
                let $value = self;
                $write
            }

            fn read<'de, D: Deserializer<'de>>($input: D) -> Result<Self, D::Error> {
                $read
            }
        }
    )+};
}
pub(super) use mapping;

mapping!(bool, String: |value, out| value.serialize(out), |input| Self::deserialize(input));
mapping!(i32, u32: |n, out| n.serialize(out), |input| Scalar::read(input)?.integer());
mapping!(i64, u64: |n, out| out.collect_str(n), |input| Scalar::read(input)?.integer());
mapping!(f64: |n, out| write_float(*n, out), |input| Scalar::read(input)?.float());
mapping!(f32: |n, out| write_float(*n, out), |input| narrow(Scalar::read(input)?.float()?));
mapping!(Vec<u8>: |bytes, out| out.serialize_str(&STANDARD.encode(bytes)), |input| {
    let text = String::deserialize(input)?;
    // The mapping allows both alphabets, with or without padding.
    let alphabet = if text.contains(['-', '_']) { URL_SAFE_NO_PAD } else { STANDARD_NO_PAD };
    alphabet.decode(text.trim_end_matches('=')).map_err(|_| D::Error::custom("expected base64"))
});

fn write_float<T: Copy + Into<f64> + Serialize, S: Serializer>(n: T, out: S) -> Result<S::Ok, S::Error> {
    match n.into() {
        f64::INFINITY => out.serialize_str("Infinity"),
        f64::NEG_INFINITY => out.serialize_str("-Infinity"),
        wide if wide.is_nan() => out.serialize_str("NaN"),
        _ => n.serialize(out),
    }
}

fn narrow<E: Error>(wide: f64) -> Result<f32, E> {
    let narrow = wide as f32;
    if narrow.is_finite() == wide.is_finite() { Ok(narrow) } else { Err(E::custom("expected a number that fits f32")) }
}

pub fn write_enum<T: Enumeration + Into<i32>, S: Serializer>(value: T, out: S) -> Result<S::Ok, S::Error> {
    match value.name() {
        Some(name) => out.serialize_str(name),
        None => out.serialize_i32(value.into()),
    }
}

pub fn read_enum<'de, T: Enumeration + From<i32>, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
    match Scalar::read(input)? {
        Scalar::Text(name) => T::from_name(&name).ok_or_else(|| D::Error::custom("expected one of the enum's names")),
        number => number.integer::<i32, _>().map(T::from),
    }
}
