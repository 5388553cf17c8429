//! Valid input that trips the libraries underneath.

use crate::project::*;

const PROTO3: &str = "syntax = \"proto3\";\n";

#[test]
fn vendored_copies_of_built_in_files_are_ignored() {
    let project = Project::generated();
    project
        .write("contracts/google/protobuf/descriptor.proto", "edition = \"2030\";")
        .write("contracts/symbolon/v1/options.proto", "junk");
    project.replace(CATALOGUE, "catalog/v1/*.proto", "{catalog,google,symbolon}/**/*.proto");
    assert_eq!(project.check().exit_code(), 0);
}

#[test]
fn an_editors_hidden_files_are_no_contracts() {
    let project = Project::generated();
    project.write("contracts/catalog/v1/._events.proto", [0, 5, 0xff]);
    std::os::unix::fs::symlink("nobody@nowhere", project.path("contracts/catalog/v1/.#events.proto")).unwrap();
    assert_eq!(project.check().exit_code(), 0);
}

#[test]
fn a_long_chain_of_messages_overflows_nothing() {
    let chain: String = (0..20_000).map(|n| format!("message M{n} {{ M{} next = 1; }}\n", n + 1)).collect();
    Project::with_contract(&format!("{PROTO3}{chain}message M20000 {{}}")).assert_generates();
}

#[test]
fn shared_substructure_is_not_explored_exponentially() {
    let diamonds: String = (0..200).map(|n| format!("message M{n} {{ M{0} a = 1; M{0} b = 2; }}\n", n + 1)).collect();
    Project::with_contract(&format!("{PROTO3}{diamonds}message M200 {{}}")).assert_generates();
}

#[test]
fn a_long_chain_of_imports_overflows_nothing() {
    let project = Project::with_contract("import \"0.proto\";");
    for n in 0..3_000 {
        project.write(&format!("contracts/{n}.proto"), format!("import \"{}.proto\";", n + 1));
    }
    project.write("contracts/3000.proto", "").assert_generates();
}

#[test]
fn an_option_literal_at_the_limit_is_read() {
    let head = "import \"google/protobuf/descriptor.proto\"; import \"symbolon/v1/options.proto\";
        message R { optional R r = 1; } extend google.protobuf.MessageOptions { optional R deep = 50000; }";
    Project::with_contract(&format!(
        "{head} message M {{ option (deep) = {{{}{}}}; }}",
        "r {".repeat(62),
        "}".repeat(62)
    ))
    .assert_generates();
}

#[test]
fn brackets_in_comments_and_strings_are_not_nesting() {
    let many = "{[<.".repeat(100);
    Project::with_contract(&format!("// {many}\n/* {many} */ option java_package = \"\\\"{many}\";"))
        .assert_generates();
}

#[test]
fn a_retired_envelope_keeps_only_its_reservations() {
    let retired = "message Gone { option (symbolon.v1.envelope) = {owner: \"estimates\", role: EVENT}; reserved 10; reserved \"made\"; }";
    let project = Project::generated();
    assert_eq!(project.append(ESTIMATES, retired).check().exit_code(), 0);
}

#[test]
fn an_owner_may_span_packages() {
    let project = Project::classroom();
    let second = "package catalog.v2; import \"symbolon/v1/options.proto\";
        message ExerciseRetired { option (symbolon.v1.event) = {owner: \"catalog\"}; }";
    project.write("contracts/catalog/v2/events.proto", format!("{PROTO3}{second}")).replace(
        CATALOGUE,
        "catalog/v1/*",
        "catalog/**/*",
    );
    project.replace(
        ENVELOPES,
        "exercise_retired = 11;",
        "exercise_retired = 11; v2.ExerciseRetired exercise_retired_v2 = 12;",
    );
    project.append(ENVELOPES, "import \"catalog/v2/events.proto\";").assert_generates();
    assert!(project.read("generated/rust/catalog-model/src/ports.rs").contains("event: crate::v2::ExerciseRetired"));
}

#[test]
fn only_reached_shared_types_are_generated() {
    let project = Project::generated();
    assert_eq!(project.append(COMMON, "message Unused {}").check().exit_code(), 0);
}

#[test]
fn comments_stay_text() {
    let comment = "// See [x], <b> and `Vec<u8>` at https://example.com/a.\n//\n// ```\n// boom\n// ```\n";
    let project = Project::with_contract(&format!("{PROTO3}{comment}message M {{}}"));
    project.assert_generates();
    let expected = "/// See \\[x\\], \\<b> and `Vec<u8>` at <https://example.com/a>.\n///\n/// ````text\n/// ```\n/// boom\n/// ```\n/// ````\n";
    let text = project.read("generated/rust/one-model/src/packages/_.rs");
    assert!(text.contains(expected), "{text}");
}
