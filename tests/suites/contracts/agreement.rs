//! The generated codecs and serde against prost-reflect's dynamic messages, in both directions.

use std::fmt::Debug;

use prost::Message;
use prost_reflect::{DynamicMessage, SerializeOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use specimen_model::v1::*;
use symbolon_wire::{Codec, Problem, decode, encode};

use crate::random::{Maker, descriptor};

fn from_json(name: &str, text: &str) -> DynamicMessage {
    DynamicMessage::deserialize(descriptor(name), &mut serde_json::Deserializer::from_str(text)).unwrap()
}

/// A field that is set to its default looks like one that is not set.
fn normal(message: &DynamicMessage, name: &str) -> DynamicMessage {
    DynamicMessage::decode(descriptor(name), &*message.encode_to_vec()).unwrap()
}

fn keys(json: &serde_json::Value) -> Vec<&String> {
    json.as_object().unwrap().keys().collect()
}

fn agrees<Crate, M: Codec<Crate> + Clone + Debug + PartialEq + Serialize + DeserializeOwned>(name: &str) {
    for seed in 0..300 {
        let theirs = normal(&Maker::new(seed, false).message(&descriptor(name), ""), name);
        let ours = decode::<M::Wire>(&*theirs.encode_to_vec()).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let bytes = encode::<M::Wire>(ours.clone()).unwrap();
        assert_eq!(DynamicMessage::decode(descriptor(name), &*bytes).unwrap(), theirs, "bytes, seed {seed}");

        assert_eq!(
            normal(&from_json(name, &serde_json::to_string(&ours).unwrap()), name),
            theirs,
            "our JSON, seed {seed}"
        );
        assert_eq!(
            keys(&serde_json::to_value(&ours).unwrap()),
            keys(&serde_json::to_value(&theirs).unwrap()),
            "seed {seed}"
        );
        let lenient =
            SerializeOptions::new().use_proto_field_name(true).use_enum_numbers(true).stringify_64_bit_integers(false);
        for options in [SerializeOptions::new(), lenient] {
            let mut json = Vec::new();
            theirs.serialize_with_options(&mut serde_json::Serializer::new(&mut json), &options).unwrap();
            assert_eq!(serde_json::from_slice::<M>(&json).unwrap(), ours, "their JSON, seed {seed}");
        }
    }
}

fn refuses<Crate, M: Codec<Crate> + Debug + DeserializeOwned>(name: &str) {
    let mut refused = 0;
    for seed in 0..600 {
        let mut maker = Maker::new(seed, true);
        let theirs = maker.message(&descriptor(name), "");
        let Some((path, problem)) = maker.broken else { continue };
        let invalid = decode::<M::Wire>(&*theirs.encode_to_vec()).unwrap_err();
        assert_eq!((invalid.path(), invalid.problem()), (&*path, &problem), "seed {seed}");
        // A model can hold an unsafe integer, so encoding must refuse it in the same words.
        if problem == Problem::UnsafeInteger {
            let ours: M = serde_json::from_str(&serde_json::to_string(&theirs).unwrap()).unwrap();
            assert_eq!(encode::<M::Wire>(ours), Err(invalid), "seed {seed}");
        }
        refused += 1;
    }
    assert!(refused > 30, "only {refused} messages were broken");
}

macro_rules! properties {
    ($($module:ident: $model:ty = $name:literal,)+) => {$(
        mod $module {
            use super::*;

            #[test]
            fn agrees_with_dynamic_messages() {
                agrees::<_, $model>($name);
            }

            #[test]
            fn refuses_a_broken_rule_by_its_path() {
                refuses::<_, $model>($name);
            }
        }
    )+};
}

properties! {
    scalars: Scalars = "specimen.v1.Scalars",
    collections: Collections = "specimen.v1.Collections",
    well_known: WellKnown = "specimen.v1.WellKnown",
    tree: Tree = "specimen.v1.Tree",
    strict: Strict = "specimen.v1.Strict",
    legacy: Legacy = "specimen.v1.Legacy",
    plans: practice_model::v1::PlanList = "practice.v1.PlanList",
}
