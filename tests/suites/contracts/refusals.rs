//! Rules that random messages do not reach.

use prost::Message;
use serde_json::json;
use specimen_messaging::codec::{decode, encode};
use specimen_model::v1::*;
use symbolon_core::{Any, Duration, Timestamp};
use symbolon_wire::Problem;

fn refusal(message: WellKnown) -> (String, Problem) {
    let invalid = encode(message).unwrap_err();
    (invalid.path().to_owned(), invalid.problem().clone())
}

#[test]
fn time_that_protobuf_cannot_hold_is_not_sent() {
    let leap_second = Timestamp::from_timestamp(59, 1_500_000_000).unwrap();
    for time in [Timestamp::MAX_UTC, Timestamp::MIN_UTC, leap_second] {
        let message = WellKnown { times: vec![Timestamp::UNIX_EPOCH, time], ..Default::default() };
        assert!(serde_json::to_string(&message).is_err());
        assert_eq!(refusal(message), ("times[1]".to_owned(), Problem::InvalidTimestamp));
    }
    assert_eq!(
        refusal(WellKnown { duration: Some(Duration::MIN), ..Default::default() }),
        ("duration".to_owned(), Problem::InvalidDuration)
    );
}

#[test]
fn an_integer_that_a_value_would_round_is_not_sent() {
    let message = WellKnown { value: Some(json!({"secret": [1, 9_007_199_254_740_993_u64]})), ..Default::default() };
    assert_eq!(refusal(message), ("value[*][1]".to_owned(), Problem::UnsafeInteger));
}

#[test]
fn what_is_too_deep_to_read_is_too_deep_to_send() {
    let nested = |levels| {
        (1..levels).fold(Tree::default(), |inner, _| Tree { left: Some(Box::new(inner)), ..Default::default() })
    };
    let deepest = encode(nested(100)).unwrap();
    assert_eq!(decode::<Tree>(&deepest).unwrap(), nested(100));
    assert_eq!(encode(nested(101)).unwrap_err().problem(), &Problem::TooDeep);

    // A bytes wrapper is field 1, as `left` is.
    let wrapped = |levels| (0..levels).fold(deepest.clone(), |inner: Vec<u8>, _| inner.encode_to_vec());
    assert_eq!(decode::<Tree>(&wrapped(1)).unwrap_err().problem(), &Problem::TooDeep);
    assert!(decode::<Tree>(&wrapped(5_000)).is_err());
}

#[test]
fn absent_is_not_empty() {
    for maybe_text in [None, Some(String::new())] {
        let sent = Scalars { maybe_text, ..Default::default() };
        assert_eq!(decode::<Scalars>(&encode(sent.clone()).unwrap()).unwrap(), sent);
    }
}

#[test]
fn a_newer_peers_fields_and_enum_values_are_tolerated() {
    let colour_99_then_field_500 = [0x80, 0x01, 99, 0xa2, 0x1f, 1, b'x'];
    assert_eq!(decode::<Scalars>(&colour_99_then_field_500).unwrap().colour, Colour::Unrecognized(99));
}

#[test]
fn malformed_bytes_name_the_field_and_not_its_value() {
    let error = decode::<Scalars>(b"\x72\x07secret\xff").unwrap_err().to_string();
    assert!(error.contains("a_string") && !error.contains("secret"), "{error}");
}

#[test]
fn aliases_defaults_and_any_keep_their_meaning() {
    assert_eq!(Colour::CRIMSON, Colour::Red);
    let legacy = Legacy::default();
    assert_eq!((legacy.name_or_default(), legacy.level_or_default()), ("no \"name\"\n", legacy::Level::High));
    assert_eq!(
        (legacy.ratio_or_default(), legacy.magic_or_default(), legacy.offset_or_default()),
        (f64::NEG_INFINITY, &[0, 255][..], -5)
    );

    let packed = Packed { any: Some(Any { type_url: "t/x".to_owned(), value: vec![8, 1] }) };
    assert_eq!(encode(packed.clone()).unwrap(), b"\x0a\x09\x0a\x03t/x\x12\x02\x08\x01");
    assert_eq!(serde_json::to_value(packed).unwrap(), json!({"any": {"@type": "t/x", "value": "CAE="}}));
}
