//! The corners of the Protobuf JSON mapping.

use serde_json::{from_value, json, to_value};
use specimen_model::v1::*;

#[test]
fn output_is_canonical() {
    let scalars =
        Scalars { an_int64: 5, a_double: f64::NAN, some_bytes: vec![251], colour: Colour::Red, ..Default::default() };
    assert_eq!(
        to_value(scalars).unwrap(),
        json!({"anInt64": "5", "aDouble": "NaN", "someBytes": "+w==", "colour": "COLOUR_RED"})
    );
    let times = json!({"time": "2027-01-02T03:04:05.060Z", "duration": "-1000.500s", "mask": "a.bC,d"});
    assert_eq!(to_value(from_value::<WellKnown>(times.clone()).unwrap()).unwrap(), times);
}

#[test]
fn input_may_take_every_form_that_the_mapping_allows() {
    let read: Scalars = from_value(json!({"an_int32": "1e2", "aUint64": 2.0, "aFloat": "0.5", "someBytes": "-w", "colour": "COLOUR_CRIMSON", "aString": null})).unwrap();
    assert_eq!(
        read,
        Scalars {
            an_int32: 100,
            a_uint64: 2,
            a_float: 0.5,
            some_bytes: vec![251],
            colour: Colour::Red,
            ..Default::default()
        }
    );
    let read: WellKnown =
        from_value(json!({"time": "1970-01-01T01:00:00+01:00", "value": null, "text": null})).unwrap();
    assert_eq!((read.time.unwrap().timestamp(), read.value, read.text), (0, Some(json!(null)), None));
}

#[test]
fn doubtful_input_is_refused() {
    fn refused<M: serde::de::DeserializeOwned + std::fmt::Debug>(text: &str, cause: &str) {
        let error = serde_json::from_str::<M>(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
    refused::<Scalars>(r#"{"anInt": 1}"#, "unknown field `anInt`");
    refused::<Scalars>(r#"{"anInt32": 1, "an_int32": 2}"#, "duplicate field `anInt32`");
    refused::<Scalars>(r#"{"anInt32": 1.5}"#, "fits i32");
    refused::<Scalars>(r#"{"aUint32": -1}"#, "fits u32");
    refused::<Scalars>(r#"{"wide": 9007199254740993.0}"#, "fits u64");
    refused::<Scalars>(r#"{"aFloat": 1e39}"#, "fits f32");
    refused::<Scalars>(r#"{"colour": "RED"}"#, "enum's names");
    refused::<Collections>(r#"{"byNumber": {"1": 0, "01": 1}}"#, "appears twice");
    refused::<Collections>(r#"{"texts": [null]}"#, "null");
    refused::<Tree>(r#"{"label": "", "weight": 0}"#, "second member");
    refused::<Strict>(r#"{"name": null, "scalars": {}, "flag": true}"#, "missing field `name`");
    refused::<Strict>(r#"{"name": "", "scalars": {}}"#, "missing field `choice`");
    refused::<WellKnown>(r#"{"duration": "--1s"}"#, "duration");
    refused::<WellKnown>(r#"{"time": "0000-01-01T00:00:00Z"}"#, "years 1 to 9999");
}
