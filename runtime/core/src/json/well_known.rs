//! The well-known types that have a JSON form of their own.

use chrono::{DateTime, Datelike, SecondsFormat};
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Json;
use super::scalars::{mapping, whole};
use crate::{Any, Duration, Empty, FieldMask, NullValue, Struct, Timestamp, Value};

const TIMESTAMP: &str = "expected an RFC 3339 time in the years 1 to 9999";
const DURATION: &str = "expected a duration such as \"1.5s\", within 10,000 years";
const FIELD_MASK: &str = "a field mask's path has no camel-case form";
const MAX_DURATION_SECONDS: i64 = 315_576_000_000;

crate::json_message!(Empty {});
crate::json_message!(Any { type_url: implicit "@type", value: implicit "value", });
crate::serde_by_json!(FieldMask);

mapping!(Struct: |object, out| object.serialize(out), |input| {
    let mut object = Self::deserialize(input)?;
    object.values_mut().for_each(make_whole);
    Ok(object)
});

mapping!(Timestamp: |time, out| {
    let time = valid_time(*time).ok_or_else(|| S::Error::custom(TIMESTAMP))?;
    out.serialize_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true))
}, |input| {
    let time = DateTime::parse_from_rfc3339(&String::deserialize(input)?).ok();
    time.and_then(|time| valid_time(time.to_utc())).ok_or_else(|| D::Error::custom(TIMESTAMP))
});

mapping!(Duration: |duration, out| {
    out.serialize_str(&duration_text(*duration).ok_or_else(|| S::Error::custom(DURATION))?)
}, |input| parse_duration(&String::deserialize(input)?).ok_or_else(|| D::Error::custom(DURATION)));

mapping!(FieldMask: |mask, out| {
    let paths: Vec<String> = mask.paths.iter().map(|path| to_camel(path)).collect();
    let survives = |(camel, path): (&String, &String)| {
        to_snake(camel) == *path && !path.is_empty() && !path.contains(',')
    };
    if !paths.iter().zip(&mask.paths).all(survives) {
        return Err(S::Error::custom(FIELD_MASK));
    }
    out.serialize_str(&paths.join(","))
}, |input| {
    let text = String::deserialize(input)?;
    if text.contains('_') {
        return Err(D::Error::custom("expected camel-case paths"));
    }
    Ok(Self { paths: text.split(',').filter(|path| !path.is_empty()).map(to_snake).collect() })
});

impl Json for Value {
    const NULL_IS_A_VALUE: bool = true;

    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.serialize(serializer)
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut value = Self::deserialize(deserializer)?;
        make_whole(&mut value);
        Ok(value)
    }
}

fn make_whole(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => *value = number.as_f64().map_or(Value::Null, number_value),
        Value::Array(items) => items.iter_mut().for_each(make_whole),
        Value::Object(object) => object.values_mut().for_each(make_whole),
        _ => {}
    }
}

/// A `Value` has only floats. Whole ones are read as integers, so that `json!(1)` comes back equal.
pub fn number_value(number: f64) -> Value {
    whole(number).map_or(number.into(), Value::from)
}

impl Json for NullValue {
    const NULL_IS_A_VALUE: bool = true;

    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_unit()
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            value if value.is_null() || value == "NULL_VALUE" || value == 0 => Ok(Self),
            _ => Err(D::Error::custom("expected null")),
        }
    }
}

/// Protobuf has no leap seconds, which chrono writes as a second's worth of extra nanoseconds.
fn valid_time(time: Timestamp) -> Option<Timestamp> {
    ((1..=9999).contains(&time.year()) && time.timestamp_subsec_nanos() < 1_000_000_000).then_some(time)
}

fn duration_text(duration: Duration) -> Option<String> {
    let sign = if duration < Duration::zero() { "-" } else { "" };
    let seconds = duration.num_seconds().abs();
    let nanos = duration.subsec_nanos().abs();
    let text = format!("{sign}{seconds}.{nanos:09}");
    // The mapping writes 0, 3, 6 or 9 digits of a fraction.
    let text = text.trim_end_matches("000").trim_end_matches('.');
    (seconds <= MAX_DURATION_SECONDS).then(|| format!("{text}s"))
}

fn parse_duration(text: &str) -> Option<Duration> {
    let text = text.strip_suffix('s')?;
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if fraction.len() > 9 || !whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit()) {
        return None;
    }
    let seconds = whole.parse().ok().filter(|seconds| *seconds <= MAX_DURATION_SECONDS)?;
    let duration = Duration::new(seconds, format!("{fraction:0<9}").parse().ok()?)?;
    Some(if text.starts_with('-') { -duration } else { duration })
}

fn to_camel(path: &str) -> String {
    let mut camel = String::with_capacity(path.len());
    let mut letters = path.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '_' => camel.extend(letters.next().map(|next| next.to_ascii_uppercase())),
            _ => camel.push(letter),
        }
    }
    camel
}

fn to_snake(path: &str) -> String {
    let mut snake = String::with_capacity(path.len());
    for letter in path.chars() {
        if letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}
