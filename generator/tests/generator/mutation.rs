//! Seeded damage to every input. The verdict may be anything, but it must be a verdict.

use std::process::Stdio;

use fastrand::Rng;
use symbolon::State;

use crate::project::*;

const WORDS: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    "\"",
    ";",
    ",",
    ":",
    "=",
    ".",
    "-1",
    "0",
    "1",
    "2",
    "536870911",
    "1e999",
    "null",
    "true",
    "_",
    "é",
    "\r",
    "\0",
    "\\",
    "/*",
    "//",
    "*",
    "Self",
    "type",
    "optional",
    "repeated",
    "required",
    "oneof",
    "group",
    "map<string,",
    "reserved",
    "option",
    "PRIVATE",
    "GATEWAY",
    "REPLY",
    "error",
    "metadata",
    "payload",
    "shared",
    "google.protobuf.Empty",
    "option map_entry = true;",
];

/// Words, and the characters between them.
fn tokens(text: &str) -> Vec<&str> {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    text.split_inclusive(|c| !in_word(c))
        .flat_map(|part| <[&str; 2]>::from(part.split_at(part.trim_end_matches(|c| !in_word(c)).len())))
        .collect()
}

fn mutate(text: &str, rng: &mut Rng) -> String {
    let by_line = rng.bool();
    let mut parts: Vec<&str> = if by_line { text.split_inclusive('\n').collect() } else { tokens(text) };
    parts.retain(|part| !part.is_empty());
    let words: Vec<usize> =
        (0..parts.len()).filter(|at| by_line || parts[*at].starts_with(char::is_alphanumeric)).collect();
    let Some((at, other)) = rng.choice(&words).copied().zip(rng.choice(&words).copied()) else { return String::new() };
    match rng.u8(..12) {
        0..3 => drop(parts.remove(at)),
        3..6 => parts[at] = parts[other],
        6..8 => parts.insert(at, parts[other]),
        8..11 => parts[at] = WORDS[rng.usize(..WORDS.len())],
        _ => parts.truncate(at),
    }
    parts.concat()
}

#[test]
fn no_damage_causes_a_panic() {
    let rounds = std::env::var("SYMBOLON_MUTATIONS").map_or(500, |rounds| rounds.parse().unwrap());
    let project = Project::with_routes();
    let inputs = Project::inputs();
    let mut verdicts = [0; 3];
    for seed in 0..rounds {
        let mut rng = Rng::with_seed(seed);
        let path = &inputs[rng.usize(..inputs.len())];
        let original = project.read(path);
        project.write(path, (0..rng.u8(1..3)).fold(original.clone(), |text, _| mutate(&text, &mut rng)));

        let report =
            std::panic::catch_unwind(|| project.check()).unwrap_or_else(|_| panic!("seed {seed} panicked on {path}"));
        verdicts[usize::from(report.exit_code())] += 1;
        for diagnostic in &report.diagnostics {
            assert!(diagnostic.position().is_some() && !diagnostic.help.is_empty(), "seed {seed}: {diagnostic:?}");
        }
        assert!(report.drift.iter().all(|file| file.state == State::Missing));
        if seed % 10 == 0 {
            let status =
                project.command(&["gen", "--check"]).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
            assert_eq!(status.code(), Some(report.exit_code().into()), "seed {seed}");
        }
        project.write(path, original);
    }
    assert!(
        verdicts[1] > rounds / 20 && verdicts[2] > rounds / 2,
        "the damage is too one-sided to test much: {verdicts:?}"
    );
}
