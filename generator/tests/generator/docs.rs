//! The generated reference and the AsyncAPI document.

use std::process::Command;

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::project::*;

const PIECES: [&str; 30] = [
    "`",
    "``",
    "```",
    "\n//",
    "\n//\n//",
    " ",
    "|",
    "<script>",
    "-->",
    "<!--",
    "# ",
    "- ",
    "1. ",
    "[a](b)",
    "![a](b)",
    "**",
    "_",
    "a",
    "\\",
    "&lt;",
    "~~",
    "> ",
    "===",
    "\"",
    ": ",
    "{{",
    "`a`",
    "https://example.invalid",
    "\t",
    "[^a]",
];

/// The page's structure, without its text.
fn structure(page: &str) -> Vec<String> {
    let events =
        Parser::new_ext(page, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_FOOTNOTES);
    let name = |event: Event<'_>| match event {
        Event::Text(_) | Event::Code(_) | Event::End(_) => None,
        Event::Start(Tag::Link { dest_url, .. }) => Some(dest_url.to_string()),
        other => Some(format!("{other:?}")),
    };
    events.filter_map(name).collect()
}

fn commented(comment: &str) -> Project {
    let project = Project::classroom();
    project.replace(REQUESTS, "message GetExercise", &format!("// {comment}x\nmessage GetExercise"));
    project.replace(REQUESTS, "  string title = 3;", &format!("// {comment}x\nstring title = 3;")).assert_generates();
    project
}

#[test]
fn no_comment_changes_a_pages_structure_or_reaches_the_map() {
    let plain = commented("plain");
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..60 {
        let comment: String = (0..random.usize(1..12)).map(|_| random.choice(PIECES).unwrap()).collect();
        let project = commented(&comment);
        assert_eq!(
            structure(&project.read("generated/docs/catalog.md")),
            structure(&plain.read("generated/docs/catalog.md")),
            "{comment}"
        );
        assert_eq!(project.read("generated/docs/README.md"), plain.read("generated/docs/README.md"));
    }
}

#[test]
fn a_page_says_who_may_call_and_who_listens() {
    let project = Project::generated();
    let page = project.read("generated/docs/practice.md");
    let map = project.read("generated/docs/README.md");
    for said in [
        "| Who may send it | `api`, with an actor |",
        "| Who listens | `notifications` |",
        "SAVE_PLAN_REJECTION_STALE_CATALOG",
        "Creates or replaces a plan",
    ] {
        assert!(page.contains(said), "{said}");
    }
    assert!(map.contains(r#"c_catalog -.->|"exercise_published<br>exercise_retired"| c_practice"#), "{map}");
}

#[test]
fn a_new_field_reaches_no_route() {
    let project = Project::with_routes();
    project.assert_generates();
    let outputs = ["generated/docs/openapi.json", "generated/rust/api-context/src/lib.rs"];
    let plans = "contracts/practice/v1/requests.proto";
    let before = outputs.map(|path| project.read(path));
    project.replace(plans, "string teacher_id = 3;", "string teacher_id = 3; string salary = 30;").assert_generates();
    assert_eq!(outputs.map(|path| project.read(path)), before);
}

#[test]
fn the_asyncapi_parser_accepts_the_documents() {
    let hostile = commented(&PIECES.concat());
    let script = "const {Parser} = require('@asyncapi/parser');
        new Parser().parse(require('fs').readFileSync(process.argv[1], 'utf8')).then(({document, diagnostics}) =>
            console.log(document?.operations().length, JSON.stringify(diagnostics.filter(each => each.severity == 0))))";
    for (project, operations) in [(hostile.path(""), 15), (repository().join("tests/owners"), 8)] {
        let mut node = Command::new("node");
        node.args(["-e", script]).arg(project.join("generated/docs/asyncapi.json")).env("NODE_PATH", tool(""));
        let output = node.output().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&output.stdout),
            format!("{operations} []\n"),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
