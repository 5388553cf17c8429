//! Cold `gen` and `gen --check` beside protox with formatted prost-build, as whole processes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::{Measured, median};

const RUNS: usize = 9;

/// The first `count` files, in order of path, of one tree of Google's contracts.
pub(crate) const SIZES: [(usize, &str); 3] =
    [(10, "google/cloud/bigquery/storage"), (100, "google/cloud/dialogflow"), (1000, "google/cloud")];

pub(crate) fn run() -> Vec<Measured> {
    let corpus = PathBuf::from(std::env::var_os("SYMBOLON_CORPUS").unwrap());
    let own = std::env::current_exe().unwrap();
    let mut measured = Vec::new();
    let mut worst = [f64::MAX; 2];
    for (count, tree) in SIZES {
        let scratch = tempfile::tempdir_in(own.parent().unwrap()).unwrap();
        let project = scratch.path();
        let bytes = write_project(project, &corpus, tree, count);
        let symbolon = |arguments: &[&str]| {
            seconds(Command::new(own.with_file_name("symbolon")).arg("-C").arg(project).args(arguments))
        };
        let runs: Vec<[f64; 3]> = (0..RUNS)
            .map(|_| {
                ["generated", "baseline"].iter().for_each(|output| drop(fs::remove_dir_all(project.join(output))));
                [
                    symbolon(&["gen"]),
                    symbolon(&["gen", "--check"]),
                    seconds(Command::new(&own).arg("prost-build").arg(project)),
                ]
            })
            .collect();
        let megabytes = peak_megabytes(&own.with_file_name("symbolon"), project);
        for (side, name) in ["gen", "gen-check"].into_iter().enumerate() {
            let milliseconds = |side: usize| 1000.0 * median(runs.iter().map(|run| run[side]));
            let ratio = median(runs.iter().map(|run| run[2] / run[side]));
            let detail = format!(
                "{:.1} ms against {:.1} ms; {} KB of contracts; peak {megabytes} MB",
                milliseconds(side),
                milliseconds(2),
                bytes / 1000
            );
            measured.push(Measured::new(format!("{name}-{count}"), ratio, detail));
            if count >= 100 {
                worst[side] = worst[side].min(ratio);
            }
        }
    }
    let overall = ["gen", "gen-check"]
        .into_iter()
        .zip(worst)
        .map(|(name, ratio)| Measured::new(name, ratio, "the lower of 100 and 1,000 files".to_owned()));
    measured.into_iter().chain(overall).collect()
}

/// Compute's few contracts are megabytes each, and would make the number of files meaningless.
/// Dialogflow is a sample of its own, and cutting it in two would make the halves need each other.
fn is_ordinary(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "proto")
        && !path.iter().any(|step| step == "compute" || step == "dialogflow")
}

pub(crate) fn write_project(project: &Path, corpus: &Path, tree: &str, count: usize) -> u64 {
    let all = WalkDir::new(corpus.join(tree)).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let files: Vec<PathBuf> =
        all.filter(|path| is_ordinary(path.strip_prefix(corpus.join(tree)).unwrap())).take(count).collect();
    assert_eq!(files.len(), count);
    let imports: Vec<&Path> = files.iter().map(|path| path.strip_prefix(corpus).unwrap()).collect();
    let catalogue = json!({"system": "bench", "include": [corpus], "owners": {"google": {"files": imports}}});
    fs::write(project.join("catalogue.json"), catalogue.to_string()).unwrap();
    files.iter().map(|path| path.metadata().unwrap().len()).sum()
}

fn seconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    assert!(command.stdout(Stdio::null()).status().unwrap().success(), "{command:?}");
    start.elapsed().as_secs_f64()
}

/// The kernel's high-water mark, read until the process is gone.
fn peak_megabytes(symbolon: &Path, project: &Path) -> u64 {
    fs::remove_dir_all(project.join("generated")).unwrap();
    let mut child = Command::new(symbolon).arg("-C").arg(project).arg("gen").stdout(Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(crate::peak_kilobytes(child.id()).unwrap_or(0));
    }
    child.wait().unwrap();
    peak / 1000
}

/// What a `build.rs` with protox and prost-build does. Its own copies of Google's files come first,
/// since it cannot parse the corpus's.
pub(crate) fn baseline(project: &Path) {
    use protox::file::{ChainFileResolver, GoogleFileResolver, IncludeFileResolver};

    let catalogue: Value = serde_json::from_slice(&fs::read(project.join("catalogue.json")).unwrap()).unwrap();
    let mut resolver = ChainFileResolver::new();
    resolver.add(GoogleFileResolver::new());
    resolver.add(IncludeFileResolver::new(catalogue["include"][0].as_str().unwrap().into()));
    let mut compiler = protox::Compiler::with_file_resolver(resolver);
    let files = catalogue["owners"]["google"]["files"].as_array().unwrap().iter().map(|file| file.as_str().unwrap());
    compiler.include_imports(true).include_source_info(true).open_files(files).unwrap();
    fs::create_dir_all(project.join("baseline")).unwrap();
    prost_build::Config::new().out_dir(project.join("baseline")).compile_fds(compiler.file_descriptor_set()).unwrap();
}
