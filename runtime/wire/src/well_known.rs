//! Checked conversions of the well-known types.

use prost_types::value::Kind;
use symbolon_core as plain;

use crate::rules::{self, Message, Repeated, Rule, each_entry};
use crate::{Checked, Depth, Invalid, Problem};

const TIMESTAMP_SECONDS: std::ops::RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
const MAX_DURATION_SECONDS: u64 = 315_576_000_000;
const NANOS: i32 = 1_000_000_000;

macro_rules! checked {
    ($($wire:ty => $plain:ty),+; |$value:pat_param, $depth:pat_param| $to_plain:expr, $to_wire:expr) => {$(
        impl Checked for $wire {
            type Plain = $plain;

            #[inline]
            fn into_plain(self, $depth: Depth) -> Result<$plain, Invalid> {
                let $value = self;
                $to_plain
            }

            #[inline]
            fn from_plain($value: $plain, $depth: Depth) -> Result<Self, Invalid> {
                $to_wire
            }
        }
    )+};
}

// prost encodes a bare scalar as its wrapper message.
checked!(bool => bool, i32 => i32, u32 => u32, f32 => f32, f64 => f64, String => String, Vec<u8> => Vec<u8>;
    |value, _| Ok(value), Ok(value));
checked!(i64 => i64, u64 => u64; |n, depth| rules::FitsJson::plain(n, depth), rules::FitsJson::wire(n, depth));
impl Checked for () {
    type Plain = plain::Empty;

    fn into_plain(self, _: Depth) -> Result<plain::Empty, Invalid> {
        Ok(plain::Empty {})
    }

    fn from_plain(_: plain::Empty, _: Depth) -> Result<Self, Invalid> {
        Ok(())
    }
}

checked!(prost_types::Any => plain::Any; |any, _|
    Ok(plain::Any { type_url: any.type_url, value: any.value }),
    Ok(Self { type_url: any.type_url, value: any.value }));

checked!(prost_types::FieldMask => plain::FieldMask; |mask, _|
    Ok(plain::FieldMask { paths: mask.paths }),
    Ok(Self { paths: mask.paths }));

checked!(prost_types::Timestamp => plain::Timestamp; |time, _|
    timestamp(time),
    valid_timestamp(crate::metadata::wire_time(time)));

checked!(prost_types::Duration => plain::Duration; |duration, _|
    valid_duration(duration).map(|valid| {
        plain::Duration::seconds(valid.seconds) + plain::Duration::nanoseconds(valid.nanos.into())
    }),
    valid_duration(Self { seconds: duration.num_seconds(), nanos: duration.subsec_nanos() }));

checked!(prost_types::Struct => plain::Struct; |object, depth|
    each_entry(object.fields, depth, |key, value, depth| Ok((key, Message::plain(value, depth)?))).map(FromIterator::from_iter),
    each_entry(object, depth, |key, value, depth| Ok((key, Message::wire(value, depth)?))).map(|fields| Self { fields: fields.into_iter().collect() }));

checked!(prost_types::ListValue => Vec<plain::Value>; |list, depth|
    Repeated::<Message>::plain(list.values, depth),
    Repeated::<Message>::wire(list, depth).map(|values| Self { values }));

checked!(prost_types::Value => plain::Value; |value, depth|
Ok(match value.kind.ok_or(Problem::Missing)? {
    Kind::NullValue(_) => plain::Value::Null,
    Kind::NumberValue(n) if !n.is_finite() => return Err(Problem::NotFinite.into()),
    Kind::NumberValue(n) => plain::json::number_value(n),
    Kind::StringValue(text) => text.into(),
    Kind::BoolValue(flag) => flag.into(),
    Kind::StructValue(object) => plain::Value::Object(Message::plain(object, depth)?),
    Kind::ListValue(list) => plain::Value::Array(Message::plain(list, depth)?),
}),
Ok(Self::from(match value {
    plain::Value::Null => Kind::NullValue(0),
    plain::Value::Number(n) => {
        let magnitude = n.as_u64().or(n.as_i64().map(i64::unsigned_abs)).unwrap_or(0);
        Kind::NumberValue(rules::safe(n.as_f64().ok_or(Problem::NotFinite)?, magnitude)?)
    }
    plain::Value::String(text) => Kind::StringValue(text),
    plain::Value::Bool(flag) => Kind::BoolValue(flag),
    plain::Value::Object(object) => Kind::StructValue(Message::wire(object, depth)?),
    plain::Value::Array(list) => Kind::ListValue(Message::wire(list, depth)?),
})));

#[inline]
pub(crate) fn timestamp(wire: prost_types::Timestamp) -> Result<plain::Timestamp, Invalid> {
    let valid = valid_timestamp(wire)?;
    plain::Timestamp::from_timestamp(valid.seconds, valid.nanos.unsigned_abs())
        .ok_or_else(|| Problem::InvalidTimestamp.into())
}

#[inline]
fn valid_timestamp(time: prost_types::Timestamp) -> Result<prost_types::Timestamp, Invalid> {
    let valid = TIMESTAMP_SECONDS.contains(&time.seconds) && (0..NANOS).contains(&time.nanos);
    if valid { Ok(time) } else { Err(Problem::InvalidTimestamp.into()) }
}

#[inline]
fn valid_duration(duration: prost_types::Duration) -> Result<prost_types::Duration, Invalid> {
    let valid = duration.seconds.unsigned_abs() <= MAX_DURATION_SECONDS
        && (1 - NANOS..NANOS).contains(&duration.nanos)
        && duration.seconds.signum() * i64::from(duration.nanos) >= 0;
    if valid { Ok(duration) } else { Err(Problem::InvalidDuration.into()) }
}
