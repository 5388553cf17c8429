//! A checked encode or decode beside bare prost's, on the same bytes.
//!
//! Both sides own the message, as a sender or a receiver does, so both pay for freeing it.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::Instant;

use practice_messaging::wire::package_v1 as wire;
use practice_model::v1::{Plan, PlanItem, PlanList, SavePlan};
use prost::Message;
use specimen_model::v1::{Collections, Scalars};
use symbolon_core::Timestamp;
use symbolon_wire::{Codec, decode, encode};

use crate::{Measured, median};

const ROUNDS: usize = 301;
const BYTES_PER_ROUND: usize = 100_000;

/// What prost-build makes of the contract itself. Our wire type has lists where this has maps.
#[derive(Clone, Message)]
#[prost(skip_debug)]
struct BareCollections {
    #[prost(int64, repeated, tag = "1")]
    numbers: Vec<i64>,
    #[prost(btree_map = "string, string", tag = "6")]
    labels: BTreeMap<String, String>,
    #[prost(btree_map = "uint32, message", tag = "9")]
    by_index: BTreeMap<u32, specimen_messaging::wire::package_v1::Scalars>,
    #[prost(btree_map = "string, uint64", tag = "10")]
    counts: BTreeMap<String, u64>,
}

pub(crate) fn run() -> Vec<Measured> {
    let id = |n: u64| format!("0b9c2f6e-7d1a-4c53-9e0f-{n:012}");
    let items =
        |count| (0..count).map(|n| PlanItem { exercise_id: id(n), exercise_revision: n + 1, minutes: 15 }).collect();
    let note = || Some("Slowly, with the metronome.".to_owned());
    let saved_at = Timestamp::from_timestamp(1_800_000_000, 5000).unwrap();
    let plan = |n| Plan {
        id: id(n),
        revision: 3,
        teacher_id: id(1),
        student_id: id(2),
        items: items(5),
        note: note(),
        saved_at,
    };
    let maps = Collections {
        labels: (0..20).map(|n| (id(n), id(n))).collect(),
        counts: (0..20).map(|n| (id(n), n)).collect(),
        by_index: (0..20).map(|n| (n, Scalars { a_string: id(7), an_int64: 1 << 40, ..Default::default() })).collect(),
        numbers: (0..100).collect(),
        ..Default::default()
    };
    let mut measured = Vec::new();
    measured.extend(compare::<practice_messaging::codec::Marker, _, wire::SavePlan>(
        "small",
        &SavePlan { student_id: id(1), items: items(3), note: note() },
    ));
    measured.extend(compare::<practice_messaging::codec::Marker, _, wire::PlanList>(
        "large",
        &PlanList { plans: (0..200).map(plan).collect(), next_page_token: None },
    ));
    measured.extend(compare::<specimen_messaging::codec::Marker, _, BareCollections>("maps", &maps));
    let worst = measured.iter().map(|each| each.ratio).fold(f64::MAX, f64::min);
    measured.push(Measured::new("codec", worst, "the lowest of these".to_owned()));
    measured
}

fn compare<Crate, M: Codec<Crate> + Clone, Bare: Message + Default + Clone>(name: &str, plain: &M) -> [Measured; 2] {
    let bytes = encode::<M::Wire>(plain.clone()).unwrap();
    let wire = Bare::decode(&*bytes).unwrap();
    let count = BYTES_PER_ROUND.div_ceil(bytes.len());
    let report = |direction: &str, rounds: Vec<[f64; 2]>| {
        let nanos = |side: usize| median(rounds.iter().map(|round| round[side]));
        let detail = format!("{:.0} ns against {:.0} ns; {} bytes", nanos(0), nanos(1), bytes.len());
        Measured::new(
            format!("codec-{direction}-{name}"),
            median(rounds.iter().map(|[ours, bare]| bare / ours)),
            detail,
        )
    };
    let encoding = |_| {
        [
            nanos_each(plain, count, |plain| encode::<M::Wire>(plain).unwrap()),
            nanos_each(&wire, count, |wire| wire.encode_to_vec()),
        ]
    };
    let decoding = |_| {
        [
            nanos_each(&&*bytes, count, |bytes| decode::<M::Wire>(bytes).unwrap()),
            nanos_each(&&*bytes, count, |bytes| Bare::decode(bytes).unwrap()),
        ]
    };
    [report("encode", (0..ROUNDS).map(encoding).collect()), report("decode", (0..ROUNDS).map(decoding).collect())]
}

fn nanos_each<In: Clone, Out>(input: &In, count: usize, work: impl Fn(In) -> Out) -> f64 {
    let mut inputs = vec![input.clone(); count];
    let start = Instant::now();
    while let Some(input) = inputs.pop() {
        black_box(work(black_box(input)));
    }
    start.elapsed().as_nanos() as f64 / count as f64
}
