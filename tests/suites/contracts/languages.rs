//! One set of vectors in Rust, Python and Go. `tests/scripts/bindings` builds the other two programs.

use std::fmt::Debug;
use std::io::{Seek, Write};
use std::process::Command;

use prost::Message;
use serde_json::json;
use specimen_messaging::codec;
use specimen_model::v1::*;
use symbolon_core::{Duration, Value};
use symbolon_tests::bindings::Language;
use symbolon_wire::{Codec, Problem, decode};

use crate::random::{Maker, descriptor};

/// A value as Rust reads it, or the refusal.
type Reader = fn(&[u8]) -> Result<String, String>;

fn read<Crate, M: Codec<Crate> + Debug>(bytes: &[u8]) -> Result<String, String> {
    let refusal = |invalid: symbolon_wire::Invalid| match invalid.problem() {
        Problem::Malformed(_) => MALFORMED.to_owned(),
        _ => invalid.to_string(),
    };
    decode::<M::Wire>(bytes).map(|message| format!("{message:?}")).map_err(refusal)
}

/// Each library has its own account of where such bytes go wrong.
const MALFORMED: &str = "it is not what the contract describes";

fn vectors() -> Vec<(&'static str, Reader, Vec<u8>)> {
    let types: [(_, Reader); 7] = [
        ("Collections", read::<_, Collections>),
        ("Legacy", read::<_, Legacy>),
        ("Packed", read::<_, Packed>),
        ("Scalars", read::<_, Scalars>),
        ("Strict", read::<_, Strict>),
        ("Tree", read::<_, Tree>),
        ("WellKnown", read::<_, WellKnown>),
    ];
    let mut vectors = Vec::new();
    for (name, reader) in types {
        let of = descriptor(&format!("specimen.v1.{name}"));
        for seed in 0..200 {
            let [valid, other] =
                [false, true].map(|may_break| Maker::new(seed, may_break).message(&of, "").encode_to_vec());
            let merged = [&*valid, &other].concat();
            let cut = valid[..valid.len().saturating_sub(1)].to_vec();
            vectors.extend([valid, other, merged, cut].map(|bytes| (name, reader, bytes)));
        }
    }
    let nested = |levels| (1..levels).fold(vec![0x2a, 0], |inner: Vec<u8>, _| inner.encode_to_vec());
    vectors.extend([100, 101, 5000].map(|levels| ("Tree", types[5].1, nested(levels))));
    // A newer peer's field, bad UTF-8, and a string that comes as a number.
    let odd: [&[u8]; 3] = [b"\xa2\x1f\x01x", b"\x72\x01\xff", b"\x70\x01"];
    vectors.extend(odd.map(|bytes| ("Scalars", types[3].1, bytes.to_vec())));
    vectors
}

/// What each program also writes by hand, in its own types.
fn by_hand() -> [(Reader, Vec<u8>); 3] {
    let colour = Colour::Unrecognized(99);
    let maybe_text = Some(String::new());
    let scalars =
        Scalars { a_sint64: -5, a_float: 0.5, some_bytes: vec![0, 255], colour, maybe_text, ..Default::default() };
    let collections = Collections { items: vec![scalars], by_number: [(-1, Colour::Red)].into(), ..Default::default() };
    let known = WellKnown {
        time: "2027-01-02T03:04:05.000006Z".parse().ok(),
        duration: Some(Duration::milliseconds(-1500)),
        object: json!({"a": [null, 1, "b", true, {}]}).as_object().cloned(),
        value: Some(Value::Null),
        large: Some(0),
        ..Default::default()
    };
    let holding = |content| Tree { content: Some(content), ..Default::default() };
    let tree = holding(tree::Content::OnlyChild(Box::new(holding(tree::Content::Weight(0)))));
    [
        (read::<_, Collections>, codec::encode(collections).unwrap()),
        (read::<_, WellKnown>, codec::encode(known).unwrap()),
        (read::<_, Tree>, codec::encode(tree).unwrap()),
    ]
}

fn agrees(language: Language) {
    let vectors = vectors();
    let mut input = tempfile::tempfile().unwrap();
    for (name, _, bytes) in &vectors {
        writeln!(input, "{name} {}", String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")))).unwrap();
    }
    input.rewind().unwrap();
    let program = language.program("vectors");
    let output = Command::new(&program[0]).args(&program[1..]).stdin(input).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let all =
        Vec::from_iter(by_hand().into_iter().chain(vectors.into_iter().map(|(_, reader, bytes)| (reader, bytes))));
    let lines = Vec::from_iter(str::from_utf8(&output.stdout).unwrap().lines());
    assert_eq!(lines.len(), all.len());
    for ((reader, bytes), line) in all.iter().zip(&lines) {
        let theirs = match line.strip_prefix("ok ") {
            Some(hex) => reader(&Vec::from_iter(
                (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()),
            )),
            None if line.ends_with(MALFORMED) => Err(MALFORMED.to_owned()),
            None => Err((*line).to_owned()),
        };
        assert_eq!(theirs, reader(bytes), "{bytes:02x?}");
    }
    let accepted = lines.iter().filter(|line| line.starts_with("ok ")).count();
    assert!((lines.len() / 4..lines.len() * 3 / 4).contains(&accepted), "{accepted} of {}", lines.len());
}

#[test]
fn python_gives_the_same_values_and_refusals() {
    agrees(Language::Python);
}

#[test]
fn go_gives_the_same_values_and_refusals() {
    agrees(Language::Go);
}
