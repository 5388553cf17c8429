//! `init`, `add` and `gen --watch`. `tests/scripts/tutorial` compiles and runs what they make.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::project::*;

fn run(project: &Project, words: &str) -> (i32, String) {
    let output = project.run(&Vec::from_iter(words.split(' ')));
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn inputs(project: &Project) -> Vec<String> {
    let paths = files_under(&project.path(""), "contracts").into_iter().chain([CATALOGUE, BROKER].map(str::to_owned));
    paths.map(|path| project.read(&path)).collect()
}

#[test]
fn init_overwrites_nothing() {
    let project = Project::empty();
    project.write("README.md", "mine");
    assert_eq!(run(&project, "init . --runtime nowhere").0, 2);
    assert_eq!(run(&project, "init . --runtime https://example.invalid/a\"b").0, 0);
    assert!(project.read("Cargo.toml").contains(r#"symbolon-core = { git = "https://example.invalid/a\"b" }"#));
    assert_eq!((&*project.read("README.md"), run(&project, "gen --check").0), ("mine", 0));

    let other = Project::empty();
    other.write("broker.json", "mine");
    let (code, printed) = run(&other, "init .");
    assert!(code == 2 && printed.contains("`broker.json`") && !other.path("Cargo.toml").exists(), "{printed}");

    let other = Project::empty();
    let page = "generated/docs/README.md";
    let (code, printed) = run(other.write(page, "mine"), "init .");
    assert!(code == 2 && printed.contains(page) && other.read(page) == "mine", "{printed}");
    assert_eq!(files_under(&other.path(""), ""), [page]);
}

#[test]
fn add_only_inserts_and_grants_only_what_is_named() {
    let project = Project::classroom();
    project.replace(ENVELOPES, "RetireExercise retire_exercise = 11;", "RetireExercise retire_exercise = 11; // last");
    project.replace(ENVELOPES, "role: COMMAND};", "role: COMMAND}; reserved 12 to 14;");
    project.write(ENVELOPES, format!("\u{feff}{}", project.read(ENVELOPES).replace('\n', "\r\n")));
    let before = inputs(&project);
    let (code, printed) = run(&project, "add command catalog.rate_exercise --caller notifications");
    assert!(code == 0 && printed.contains("impl catalog_model::RateExerciseHandler for"), "{printed}");
    for (before, after) in before.iter().zip(inputs(&project)) {
        let mut rest = after.chars();
        assert!(before.chars().all(|kept| rest.any(|found| found == kept)), "{after}");
    }
    assert!(project.read(ENVELOPES).contains("= 11; // last\r\n    RateExercise rate_exercise = 15;\r\n  }"));
    let grants: serde_json::Value = serde_json::from_str(&project.read(BROKER)).unwrap();
    assert_eq!(
        grants["owners"]["catalog"]["callers"]["notifications"],
        serde_json::json!({"kinds": ["rate_exercise"]})
    );
    assert_eq!(project.read(BROKER).matches("rate_exercise").count(), 1);

    for words in [
        "add owner stock",
        "add query stock.get_level",
        "add command stock.expire --private",
        "add event stock.ran_out --subscriber catalog --subscriber stock",
        "add context mailer",
        "add event catalog.rated --subscriber stock",
        "add event catalog.rated --subscriber stock --subscriber mailer",
        "gen --check",
    ] {
        let (code, printed) = run(&project, words);
        assert_eq!(code, 0, "{words}: {printed}");
    }
    assert!(project.read("services/mailer/Cargo.toml").contains("catalog-model"));
    assert_eq!(project.read(BROKER).matches("\"rated\"").count(), 2);
    let stock = project.read("contracts/stock/v1/stock.proto");
    assert!(stock.find("message RanOut").unwrap() < stock.find("symbolon.v1.envelope").unwrap(), "{stock}");
    assert!(run(&project, "add command stock.audit --private").1.contains("Result<symbolon_core::Empty, "));
}

#[test]
fn a_manifest_gains_only_the_crates_that_it_lacks() {
    let project = Project::classroom();
    let manifest = "services/api/Cargo.toml";
    let own = "[package]\nname = 'api'\n\n[dependencies] # ours\n";
    let rest = "\n[dependencies.catalog-model]\npath = 'x'\n\n[dev-dependencies]\ncatalog-messaging = '1'\n";
    project.write(manifest, format!("{own}{rest}"));
    assert_eq!(run(&project, "add query catalog.find --caller api").0, 0);
    let added = "catalog-messaging = { path = \"../../generated/rust/catalog-messaging\" }\n";
    assert_eq!(project.read(manifest), format!("{own}{added}{rest}"));
    let (_, printed) = run(&project, "add query estimates.guess --caller api");
    assert!(printed.contains("`estimates` sees no actor"), "{printed}");
}

#[test]
fn an_input_keeps_its_link_and_its_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let project = Project::classroom();
    std::fs::rename(project.path(BROKER), project.path("grants.json")).unwrap();
    std::fs::set_permissions(project.path("grants.json"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("grants.json", project.path(BROKER)).unwrap();
    assert_eq!(run(&project, "add query catalog.find --caller api").0, 0);
    assert!(project.path(BROKER).is_symlink() && project.read("grants.json").contains("\"find\""));
    assert_eq!(project.path(BROKER).metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_refused_addition_leaves_everything_as_it_was() {
    let project = Project::generated();
    let before = inputs(&project);
    for (words, says) in [
        ("add query catalogue.find", "`catalog`"),
        ("add query catalog.find --caller ap", "`api`"),
        ("add query catalog.get_exercise", "already"),
        ("add query catalog.exercise", "Exercise"),
        ("add query catalog.Find", "place_order"),
        ("add event estimates.made --subscriber practice", "persistence"),
        ("add gateway web", "`api` is the gateway"),
        ("add owner shared", "reserved"),
        ("add owner ../up", "cannot be"),
        ("add context tokio", "crate"),
        ("add event catalog.exercise_retired --private --subscriber catalog", "not private"),
    ] {
        let (code, printed) = run(&project, words);
        assert!(code == 2 && printed.contains(says), "{words}: {printed}");
        assert!(inputs(&project) == before && !project.path("services").exists(), "{words}");
    }
}

#[test]
fn watching_outlasts_a_mistake() {
    let project = Project::generated();
    let (reader, writer) = std::io::pipe().unwrap();
    let mut command = project.command(&["gen", "--watch"]);
    let mut watching = command.stdout(writer.try_clone().unwrap()).stderr(writer).stdin(Stdio::null()).spawn().unwrap();
    drop(command);
    let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("is up to date")));
    project.write("contracts/catalog/v1/new.proto", "nonsense");
    assert!(lines.any(|line| line.contains("stopped by")));
    project.write("contracts/catalog/v1/new.proto", "syntax = 'proto3'; package catalog.v1; message New {}");
    assert!(lines.any(|line| line.contains("updated")));
    watching.kill().and_then(|()| watching.wait()).unwrap();
}

#[test]
fn completions_and_the_built_in_contracts_are_written_out() {
    let project = Project::empty();
    assert!(run(&project, "completions bash").1.contains("--against"));
    assert_eq!(run(&project, "protos vendor").0, 0);
    assert!(project.read("vendor/symbolon/v1/options.proto").contains("bool required"));
}

#[test]
fn the_workspace_names_each_rust_service_so_that_others_can_lie_beside_them() {
    let project = Project::empty();
    assert_eq!(run(&project, "init . --runtime https://example.invalid/symbolon").0, 0);
    project.write("services/mailer/main.py", "");
    assert_eq!(run(&project, "add owner billing").0, 0);
    let cargo = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = std::process::Command::new(env!("CARGO")).args(cargo).current_dir(project.path("")).output().unwrap();
    let packages = String::from_utf8(output.stdout).unwrap();
    assert!(packages.contains(r#""name":"billing""#), "{}", String::from_utf8_lossy(&output.stderr));

    project.replace("Cargo.toml", r#""services/notes", "services/billing""#, r#""services/*""#);
    let before = project.read("Cargo.toml");
    assert_eq!((run(&project, "add owner shipping").0, project.read("Cargo.toml")), (0, before));
}
