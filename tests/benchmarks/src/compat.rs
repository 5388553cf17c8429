//! `compat` beside `buf breaking`, as whole processes that each read the baseline from git.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::generate::{SIZES, write_project};
use crate::{Measured, median};

const RUNS: usize = 5;

pub(crate) fn run() -> Vec<Measured> {
    let [corpus, buf] = ["SYMBOLON_CORPUS", "SYMBOLON_BUF"].map(|name| PathBuf::from(std::env::var_os(name).unwrap()));
    let symbolon = std::env::current_exe().unwrap().with_file_name("symbolon");
    let mut measured = Vec::new();
    for (count, tree) in &SIZES[1..] {
        let scratch = tempfile::tempdir().unwrap();
        let earlier = tempfile::tempdir().unwrap();
        let project = scratch.path();
        write_project(project, &corpus, tree, *count);
        let files = copy_contracts(project, &corpus);
        for words in [
            "init --quiet",
            "add --all",
            "-c user.name=bench -c user.email=bench@example.invalid commit --quiet --message=baseline",
        ] {
            assert!(Command::new("git").args(words.split(' ')).current_dir(project).status().unwrap().success());
        }
        assert!(Command::new("cp").arg("-R").arg(project.join(".")).arg(earlier.path()).status().unwrap().success());
        // A pull request's worth: a field is renamed in every tenth file that has one.
        for file in files.iter().step_by(10).map(|file| project.join("contracts").join(file)) {
            fs::write(&file, fs::read_to_string(&file).unwrap().replace("string name = 1", "string renamed = 1"))
                .unwrap();
        }

        let folder = earlier.path().to_str().unwrap();
        for (suffix, ours, theirs) in [("", "HEAD", ".git#ref=HEAD"), ("-folder", folder, folder)] {
            let seconds = |program: &Path, arguments: [&str; 3], status| {
                let mut command = Command::new(program);
                let start = Instant::now();
                let finished = command.args(arguments).current_dir(project).stdout(Stdio::null()).status().unwrap();
                assert_eq!(finished.code(), Some(status), "{command:?}");
                start.elapsed().as_secs_f64()
            };
            let run = |_| {
                [
                    seconds(&symbolon, ["compat", "--against", ours], 1),
                    seconds(&buf, ["breaking", "--against", theirs], 100),
                ]
            };
            let runs: Vec<[f64; 2]> = (0..RUNS).map(run).collect();
            let [ours, theirs] = [0, 1].map(|side| 1000.0 * median(runs.iter().map(|run| run[side])));
            let ratio = median(runs.iter().map(|[ours, theirs]| theirs / ours));
            measured.push(Measured::new(
                format!("compat-{count}{suffix}"),
                ratio,
                format!("{ours:.0} ms against {theirs:.0} ms"),
            ));
        }
    }
    let worst = measured.iter().map(|each| each.ratio).fold(f64::MAX, f64::min);
    measured.push(Measured::new("compat", worst, "the lowest of these".to_owned()));
    measured
}

/// Copies the owner's files and what they import, so that both tools read exactly the same.
fn copy_contracts(project: &Path, corpus: &Path) -> Vec<String> {
    let mut catalogue: Value = serde_json::from_slice(&fs::read(project.join("catalogue.json")).unwrap()).unwrap();
    let files: Vec<String> = serde_json::from_value(catalogue["owners"]["google"]["files"].clone()).unwrap();
    let mut pending = files.clone();
    while let Some(import) = pending.pop() {
        let copy = project.join("contracts").join(&import);
        if !import.starts_with("google/protobuf/") && !copy.exists() {
            let text = fs::read_to_string(corpus.join(&import)).unwrap();
            pending.extend(
                text.lines()
                    .filter(|line| line.starts_with("import "))
                    .filter_map(|line| line.split('"').nth(1))
                    .map(str::to_owned),
            );
            fs::create_dir_all(copy.parent().unwrap()).and_then(|()| fs::write(copy, text)).unwrap();
        }
    }
    catalogue["include"] = json!(["contracts"]);
    fs::write(project.join("catalogue.json"), catalogue.to_string()).unwrap();
    fs::write(project.join("buf.yaml"), "version: v2\nmodules: [{path: contracts}]\nbreaking: {use: [WIRE_JSON]}\n")
        .unwrap();
    files
}
