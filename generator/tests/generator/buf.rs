//! `compat` beside `buf breaking`, on seeded mutations of Google's contracts.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::project::*;

const SOURCES: [&str; 3] =
    ["google/pubsub/v1/schema.proto", "google/firestore/v1/query.proto", "google/spanner/v1/type.proto"];
const SCALARS: [&str; 12] = [
    "int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32", "sfixed64", "bool", "string", "bytes",
    "double",
];

/// A file without its comments, and with reservations in each message and enum.
fn plain(import: &str) -> Vec<String> {
    let corpus = Command::new(repository().join("tests/scripts/corpus")).output().unwrap().stdout;
    let text = std::fs::read_to_string(format!("{}/{import}", String::from_utf8(corpus).unwrap().trim())).unwrap();
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"));
    let reserving = |line: &str| match line.starts_with("message ") || line.starts_with("enum ") {
        true if line.ends_with('{') => {
            vec![line.to_owned(), "reserved 900 to 909;".to_owned(), "reserved \"former\";".to_owned()]
        }
        _ => vec![line.to_owned()],
    };
    lines.flat_map(reserving).collect()
}

/// One change to one line that declares or reserves something.
fn mutate(lines: &[String], random: &mut fastrand::Rng) -> Vec<String> {
    let is_member = |line: &str| {
        line.ends_with(';')
            && line.split(' ').rev().nth(1) == Some("=")
            && line.as_bytes()[line.len() - 2].is_ascii_digit()
    };
    let is_reservation = random.u8(..8) == 0;
    let places: Vec<usize> = (0..lines.len())
        .filter(|at| if is_reservation { lines[*at].starts_with("reserved") } else { is_member(&lines[*at]) })
        .collect();
    let at = *random.choice(&places).unwrap();
    let mut lines = lines.to_vec();
    if is_reservation {
        lines[at] = random
            .choice(["", "reserved 900 to 905;", "reserved 900 to 909, 950; reserved \"former\";"])
            .unwrap()
            .to_owned();
        return lines;
    }
    let (declared, number) = lines[at].trim_end_matches(';').split_once(" = ").unwrap();
    let (ty, name) = declared.rsplit_once(' ').unwrap_or(("", declared));
    let bare = ty.trim_start_matches("repeated ").trim_start_matches("optional ");
    lines[at] = match random.u8(..13) {
        0 => String::new(),
        1 => format!("reserved {number};"),
        2 => format!("reserved \"{name}\";"),
        3 => format!("reserved {number}; reserved \"{name}\";"),
        4 => format!("{ty} {name}_2 = {number};"),
        5 => format!("{ty} {name} = 800;"),
        6 => format!("{} {name} = {number};", random.choice(SCALARS).unwrap()),
        7 => format!("{} {bare} {name} = {number};", random.choice(["", "repeated", "optional"]).unwrap()),
        8 => format!("oneof chosen {{ {bare} {name} = {number}; }}"),
        9 => format!("{ty} {name} = {number} [json_name = \"other\"];"),
        10 => format!("map<string, {bare}> {name} = {number};"),
        11 => format!("{bare} {name} = {number} [deprecated = true];"),
        _ => format!("{} {ty} {name}_2 = 801;", lines[at]),
    };
    lines
}

/// Each mutant has a package of its own, so that each tool runs once for all of them.
#[test]
fn what_buf_flags_is_flagged() {
    let count: usize = std::env::var("SYMBOLON_MUTATIONS").map_or(400, |count| count.parse::<usize>().unwrap() / 10);
    let sources = SOURCES.map(plain);
    let [old, new, trial] = [(); 3].map(|()| Project::empty());
    let corpus =
        String::from_utf8(Command::new(repository().join("tests/scripts/corpus")).output().unwrap().stdout).unwrap();
    for project in [&old, &new, &trial] {
        for import in [
            "api/annotations",
            "api/http",
            "api/client",
            "api/launch_stage",
            "api/field_behavior",
            "api/resource",
            "firestore/v1/document",
            "type/latlng",
        ] {
            project.write(
                &format!("contracts/google/{import}.proto"),
                std::fs::read(format!("{}/google/{import}.proto", corpus.trim())).unwrap(),
            );
        }
        project.write(CATALOGUE, json!({"system": "s", "owners": {"all": {"files": ["m*.proto"]}}}).to_string());
        project.write("buf.yaml", "version: v2\nmodules: [{path: contracts}]\nbreaking: {use: [WIRE_JSON]}\n");
    }
    let mut random = fastrand::Rng::with_seed(6);
    let mut made = 0;
    while made < count {
        let source = &sources[made % sources.len()];
        let text = |lines: &[String]| {
            let own_package = |line: &String| {
                line.strip_prefix("package ")
                    .map_or(line.clone(), |name| format!("package {}.m{made};", name.trim_end_matches(';')))
            };
            lines.iter().map(own_package).collect::<Vec<_>>().join("\n")
        };
        let mutant = text(&mutate(source, &mut random));
        if trial.write("contracts/m.proto", &mutant).check().exit_code() != 2 {
            old.write(&format!("contracts/m{made}.proto"), text(source));
            new.write(&format!("contracts/m{made}.proto"), mutant);
            made += 1;
        }
    }

    let mut buf = Command::new(tool("buf"));
    buf.arg("breaking").arg(new.path("")).arg("--against").arg(old.path("")).args(["--error-format", "json"]);
    let output = buf.env("BUF_CACHE_DIR", trial.path("cache")).output().unwrap();
    let findings: Vec<Value> =
        String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let name = |path: &str| path.rsplit('/').next().unwrap().to_owned();
    let theirs: BTreeSet<String> = findings.iter().map(|finding| name(finding["path"].as_str().unwrap())).collect();
    let rules: BTreeSet<&str> = findings.iter().map(|finding| finding["type"].as_str().unwrap()).collect();
    assert!(
        theirs.len() > count / 2 && rules.len() >= 12,
        "{rules:?} {:?} {}",
        &findings[..3],
        String::from_utf8_lossy(&output.stderr)
    );

    // A report holds 500 findings, so the mutants are compared a hundred at a time.
    let mut ours = BTreeSet::new();
    for from in (0..count).step_by(100) {
        let files = Vec::from_iter((from..count.min(from + 100)).map(|n| format!("m{n}.proto")));
        for project in [&old, &new] {
            project.write(CATALOGUE, json!({"system": "s", "owners": {"all": {"files": files}}}).to_string());
        }
        let report = new.compat(&old);
        ours.extend(
            marks(&report, |each| each.code.class() == symbolon::Class::Breaking)
                .into_iter()
                .map(|(_, file, _)| name(file)),
        );
    }
    assert_eq!(Vec::from_iter(theirs.difference(&ours)), Vec::<&String>::new());
    assert!(ours.len() < count * 9 / 10, "safe changes are flagged too");
}
