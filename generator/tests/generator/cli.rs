//! Exit codes and the four report formats.

use std::process::{Output, Stdio};

use serde_json::{Value, json};

use crate::drift::{ADDED, DELETED, EDITED, drifted};
use crate::project::*;

fn stdout(output: &Output) -> &str {
    std::str::from_utf8(&output.stdout).unwrap()
}

fn json_of(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn text_gives_a_summary_then_diffs_then_the_mend() {
    let output = drifted().run(&["gen", "--check"]);
    let text = stdout(&output);
    assert_eq!(output.status.code(), Some(1));
    assert!(text.starts_with("generated/ has drifted: 1 missing, 1 changed, 1 obsolete\n"), "{text}");
    for part in [
        format!("--- /dev/null\n+++ b/{DELETED}"),
        format!("--- a/{ADDED}\n+++ /dev/null"),
        "\n-    pub ```name: String,\n+    pub title: String,\n".to_owned(),
    ] {
        assert!(text.contains(&part), "{part}");
    }
    assert!(text.ends_with("Run symbolon gen to mend this.\n") && !text.contains('\x1b'));
}

#[test]
fn colour_follows_the_environment() {
    let project = drifted();
    let coloured = |variables: &[(&str, &str)]| {
        stdout(&project.command(&["gen", "--check"]).envs(variables.iter().copied()).output().unwrap())
            .contains("\x1b[32m+")
    };
    assert!(coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_diagnostic_reads_like_the_compilers() {
    let output =
        Project::classroom().replace(BROKER, "[\"estimate_practice\"]", "[\"estimate_practise\"]").run(&["gen"]);
    let expected = r#"error[unknown-kind]: `estimates` has no kind `estimate_practise`
  --> broker.json:17:28
   |
17 |         "api": { "kinds": ["estimate_practise"] }
   |                            ^^^^^^^^^^^^^^^^^^^
   |
   = help: did you mean `estimate_practice`?

stopped by 1 error
"#;
    assert_eq!((output.status.code(), std::str::from_utf8(&output.stderr).unwrap()), (Some(2), expected));
}

#[test]
fn json_is_always_one_object() {
    let project = drifted();
    let drift = json!([{"path": DELETED, "state": "missing"}, {"path": EDITED, "state": "changed"}, {"path": ADDED, "state": "obsolete"}]);
    assert_eq!(
        json_of(&project.run(&["gen", "--check", "--format", "json"])),
        json!({"drift": drift, "diagnostics": []})
    );

    let invalid =
        json_of(&project.replace(CATALOGUE, "\"system\"", "\"sistem\": 1, \"system\"").run(&["gen", "--format=json"]));
    let expected = json!({"severity": "error", "code": "unknown-key", "message": "unknown key `sistem`",
        "help": "did you mean `system`?", "file": CATALOGUE, "line": 2, "column": 3});
    assert_eq!(invalid, json!({"drift": [], "diagnostics": [expected]}));

    let usage = project.run(&["gen", "--format", "json", "--chek"]);
    assert_eq!((usage.status.code(), &json_of(&usage)["diagnostics"][0]["code"]), (Some(2), &json!("usage")));
}

#[test]
fn a_flood_of_problems_is_cut_short() {
    let kinds: Vec<String> = (0..600).map(|n| format!("\"k{n}\"")).collect();
    let project = Project::classroom();
    let report =
        json_of(&project.replace(BROKER, "\"estimate_practice\"", &kinds.join(",")).run(&["gen", "--format", "json"]));
    assert_eq!(report["diagnostics"][500]["code"], "more-problems");
    assert_eq!(report["diagnostics"][500]["message"], "100 more problems are not shown");
}

#[test]
fn annotations_name_files_from_the_repository_and_cannot_be_forged() {
    let project = drifted();
    let root = project.path("").canonicalize().unwrap();
    let output = project
        .command(&["gen", "--check", "--format", "github"])
        .env("GITHUB_WORKSPACE", root.parent().unwrap())
        .output()
        .unwrap();
    let folder = root.file_name().unwrap().to_str().unwrap();
    assert!(stdout(&output).starts_with(&format!("::error file={folder}/{DELETED},line=1,title=missing::")));

    let forged = project.replace(BROKER, "save_plan", r"a\n::add-mask::100%").run(&["gen", "--format", "github"]);
    assert_eq!(stdout(&forged).lines().count(), 2);
    assert!(stdout(&forged).contains("`a%0A::add-mask::100%25`"));
}

#[test]
fn markdown_fences_outgrow_their_content_and_fit_a_comment() {
    let output = drifted().run(&["gen", "--check", "--format", "markdown"]);
    assert!(stdout(&output).contains(&format!("\n````diff\n--- a/{EDITED}")));
    let everything_missing = Project::classroom().run(&["gen", "--check", "--format", "markdown"]);
    assert!(everything_missing.stdout.len() < 65_536 && stdout(&everything_missing).contains("Left out for length"));
}

#[test]
fn a_closed_pipe_keeps_the_verdict() {
    let project = Project::classroom();
    for format in ["text", "json", "github", "markdown"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = project
            .command(&["gen", "--check", "--format", format])
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()), "{format}");
    }
}

#[test]
fn the_project_is_found_upwards_or_by_name() {
    let project = Project::generated();
    assert!(
        project
            .command(&["gen", "--check"])
            .current_dir(project.path("contracts/catalog"))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(
        project
            .command(&["-C", "../..", "gen", "--check"])
            .current_dir(project.path("contracts/catalog"))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(project.run(&["-C", "contracts", "gen"]).status.code(), Some(2));
}

#[test]
fn explain_knows_codes_and_near_misses() {
    let project = Project::classroom();
    assert!(stdout(&project.run(&["explain", "wildcard"])).contains("Authority is always explicit"));
    let near = project.run(&["explain", "wildcart"]);
    assert_eq!(near.status.code(), Some(2));
    assert!(String::from_utf8(near.stderr).unwrap().contains("did you mean `wildcard`?"));
}
