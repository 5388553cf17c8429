//! Each rule of `compat`: a change that it refuses, what it underlines, and the safe way beside it.

use serde_json::Value;
use symbolon::{Class, Code};

use crate::project::*;

const PLANS: &str = "contracts/practice/v1/requests.proto";
const PLAN_ENVELOPES: &str = "contracts/practice/v1/envelopes.proto";
const EXTRA: &str = "contracts/catalog/v1/extra.proto";
const REQUIRED: &str = " [(symbolon.v1.required) = true]";

type Edit = fn(&Project) -> &Project;

/// The classroom, with some of what it lacks.
fn baseline() -> Project {
    let project = Project::classroom();
    project.write(
        EXTRA,
        "syntax = 'proto2'; package catalog.v1; message Old { optional int32 n = 1 [default = 5]; reserved 7 to 9; }",
    );
    let pick = "oneof pick { option (symbolon.v1.one_required) = true; string a = 20; string b = 21; }";
    project.replace(EVENTS, "string title = 1;", &format!("string title = 1; {pick}"));
    project.replace(BROKER, r#""publish_exercise", "retire_exercise"]"#, r#""publish_exercise"]"#);
    project.route(r#""GET /e/{id}": {"kind": "get_exercise", "expose": ["title"]}"#);
    project
}

fn remove_retire(p: &Project) -> &Project {
    p.replace(REQUESTS, "option (symbolon.v1.command) = {owner: \"catalog\", response: \"Exercise\"};\n}", "}")
        .replace(ENVELOPES, "RetireExercise retire_exercise = 11;", "")
        .replace(ENVELOPES, " Exercise retire_exercise = 12;", "")
}

fn retire(p: &Project) -> &Project {
    let reserving = |role, number| format!("role: {role}}}; reserved {number}; reserved 'retire_exercise';");
    remove_retire(p).replace(ENVELOPES, "role: COMMAND};", &reserving("COMMAND", 11)).replace(
        ENVELOPES,
        "role: REPLY};",
        &reserving("REPLY", 12),
    )
}

fn breaks(edit: Edit, expected: (Code, &str, &str)) {
    let old = baseline();
    let new = baseline();
    edit(&new);
    let report = new.compat(&old);
    let failing = marks(&report, |each| each.code.severity() == symbolon::Severity::Error);
    assert_eq!((failing, report.exit_code()), (vec![expected], 1));
}

fn passes(edit: Edit) {
    let old = baseline();
    let new = baseline();
    edit(&new);
    let report = new.compat(&old);
    assert_eq!((marks(&report, |each| each.code.class() != Class::Change), report.exit_code()), (vec![], 0));
}

macro_rules! rules {
    ($($name:ident: $breaking:expr => $code:ident $file:expr, $underlined:literal, but $safe:expr;)+) => {
        $(#[test]
        fn $name() {
            breaks($breaking, (Code::$code, $file, $underlined));
            passes($safe);
        })+

        #[test]
        fn every_rule_has_a_case() {
            let covered = [$(Code::$code),+];
            assert_eq!(Code::ALL.iter().find(|code| code.class() == Class::Breaking && !covered.contains(code)), None);
        }
    };
}

rules! {
    system: |p| p.replace(CATALOGUE, "classroom", "school") => SystemRenamed CATALOGUE, "\"school\"",
        but |p| p.replace(CATALOGUE, "\"catalog\": {}", "\"catalog\": {\"retry_seconds\": [2]}");
    deployment: |p| p.replace(CATALOGUE, "\"estimates\": { \"persistence\": \"none\" },", "") => OwnerUndeployed CATALOGUE, "\"estimates\"",
        but |p| p.replace(CATALOGUE, "\"catalog\": {}", "\"catalog\": {}, \"mailer\": {}");
    owner: |p| p.write(ESTIMATES, p.read(ESTIMATES).replace("owner: \"estimates\"", "owner: \"guesses\""))
            .write(CATALOGUE, p.read(CATALOGUE).replace("\"estimates\"", "\"guesses\"")).replace(BROKER, "estimates", "guesses")
        => OwnerChanged ESTIMATES, "owner",
        but |p| p.replace(ENVELOPES, "CatalogQuery", "Questions");
    role: |p| p.replace(REQUESTS, "command) = {owner: \"catalog\", response: \"Exercise\"};\n}", "query) = {owner: \"catalog\", response: \"Exercise\"};}")
            .replace(ENVELOPES, "RetireExercise retire_exercise = 11;", "").replace(ENVELOPES, "get_exercise = 10;", "get_exercise = 10; RetireExercise retire_exercise = 11;")
        => RoleChanged REQUESTS, "RetireExercise",
        but |p| p.append(EVENTS, "message Seen { option (symbolon.v1.event) = {owner: 'catalog'}; }").replace(ENVELOPES, "exercise_retired = 11;", "exercise_retired = 11; Seen seen = 12;").replace(BROKER, "\"exercise_retired\"", "\"exercise_retired\", \"seen\"");
    kind_name: |p| p.replace(ENVELOPES, "exercise_retired", "withdrawn").replace(BROKER, "exercise_retired", "withdrawn") => KindRenamed ENVELOPES, "withdrawn",
        but |p| p.write("contracts/catalog/v1/moved.proto", p.read(EVENTS)).write(EVENTS, "syntax = 'proto3'; package catalog.v1; import public 'catalog/v1/moved.proto';");
    kind_number: |p| p.replace(ENVELOPES, "exercise_retired = 11", "exercise_retired = 12") => KindRenumbered ENVELOPES, "exercise_retired",
        but |p| p.replace(ENVELOPES, "role: EVENT};", "role: EVENT}; reserved 12;");
    reply_number: |p| p.replace(ENVELOPES, "retire_exercise = 12", "retire_exercise = 13") => KindRenumbered ENVELOPES, "retire_exercise", but |p| p;
    granted_kind: |p| p.replace(EVENTS, "message ExerciseRetired {\n  option (symbolon.v1.event) = {owner: \"catalog\"};", "message ExerciseRetired {")
            .replace(ENVELOPES, "ExerciseRetired exercise_retired = 11;", "").replace(BROKER, ", \"exercise_retired\"", "")
        => KindRemoved ENVELOPES, "CatalogEvent", but retire;
    private_command: |p| p.replace(PLANS, "option (symbolon.v1.command) = {owner: \"practice\", visibility: PRIVATE};", "").replace(PLAN_ENVELOPES, "AddToRoster add_to_roster = 11;", "")
        => KindRemoved PLAN_ENVELOPES, "PracticeCommand", but |p| p.replace(BROKER, "\"list_plans\", ", "");
    unreserved_kind: remove_retire => KindNotReserved ENVELOPES, "CatalogCommand", but retire;
    message: |p| p.replace(EVENTS, "ExerciseRetired", "Gone").replace(ENVELOPES, "ExerciseRetired", "Gone") => MessageChanged ENVELOPES, "exercise_retired",
        but |p| p.replace(EXTRA, "Old", "Renamed");
    response: |p| p.replace(PLANS, "response: \"PlanReceipt\"", "response: \"Plan\"").replace(PLAN_ENVELOPES, "PlanReceipt save", "Plan save") => ResponseChanged PLANS, "response",
        but |p| p.replace(PLANS, "response: \"PlanReceipt\"", "response: \".practice.v1.PlanReceipt\"");
    rejection: |p| p.replace(PLANS, "rejection: \"SavePlanRejection\"", "") => RejectionChanged PLANS, "option (symbolon.v1.command) = {",
        but |p| p.replace(PLANS, "response: \"Plan\"", "response: \"Plan\", rejection: \"SavePlanRejection\"");
    visibility: |p| p.replace(PLANS, "response: \"Plan\"", "response: \"Plan\", visibility: GATEWAY") => VisibilityChanged PLANS, "visibility",
        but |p| p.replace(PLANS, "response: \"Plan\"", "response: \"Plan\", visibility: PUBLIC");
    exposure: |p| p.replace(CATALOGUE, "[\"title\"]", "[\"id\"]") => RouteChanged CATALOGUE, "\"GET /e/{id}\"", but |p| p.replace(CATALOGUE, "[\"title\"]", "[\"id\", \"title\"], \"public\": true");
shadowed_route: |p| p.replace(CATALOGUE, "/e/{id}", "/e/{id}\": {\"kind\": \"get_exercise\", \"expose\": [\"title\"]}, \"GET /e/all") => RouteChanged CATALOGUE, "\"GET /e/all\"", but |p| p.replace(CATALOGUE, "/e/{id}", "/e/{id}\": {\"kind\": \"get_exercise\", \"expose\": [\"title\"]}, \"GET /all");
    route: |p| p.replace(CATALOGUE, "/e/", "/f/") => RouteChanged CATALOGUE, "\"routes\"", but |p| p.replace(CATALOGUE, "\"expose", "\"roles\": [\"r\"], \"expose");
    streams: |p| p.replace(VIEWS, "[\"exercise\"]", "[\"task\"]") => StreamsChanged VIEWS, "streams", but |p| p.replace(BROKER, "\"all\"", "\"prefix:a\"").replace(BROKER, "\"exercise_retired\"]", "\"exercise_retired\"], \"scope\": \"all\"");
    view_name: |p| p.replace(VIEWS, "exercises", "all").replace(BROKER, "\"exercises\"", "\"all\"") => KindRenamed VIEWS, "name", but |p| p.replace(VIEWS, "retired = 2;", "retired = 2; string title = 3;");
    package: |p| p.replace(EXTRA, "catalog.v1", "catalog.v2") => PackageChanged EXTRA, "package catalog.v2;",
        but |p| p.write("contracts/catalog/v1/new.proto", "package catalog.v2; message Old {}");
    field_removal: |p| p.replace(REQUESTS, "bool retired = 5;", "reserved 5;") => FieldRemoved REQUESTS, "Exercise",
        but |p| p.replace(REQUESTS, "bool retired = 5;", "reserved 5; reserved 'retired';");
    field_name: |p| p.replace(REQUESTS, "bool retired", "bool gone") => FieldRenamed REQUESTS, "gone", but |p| p.replace(REQUESTS, "retired = 5;", "retired = 5; bool gone = 6;");
    json_name: |p| p.replace(REQUESTS, "retired = 5", "retired = 5 [json_name = 'gone']") => FieldRenamed REQUESTS, "retired",
        but |p| p.replace(REQUESTS, "retired = 5", "retired = 5 [json_name = 'retired', deprecated = true]");
    field_number: |p| p.replace(REQUESTS, "retired = 5", "retired = 6") => FieldRenumbered REQUESTS, "retired", but |p| p.replace(REQUESTS, "retired = 5", "retired = 0x5");
    field_type: |p| p.replace(REQUESTS, "string id", "bytes id") => FieldTypeChanged REQUESTS, "id", but |p| p.replace(REQUESTS, " common.v1.Diff", " .common.v1.Diff");
    narrowing: |p| p.replace(ESTIMATES, "uint64 repetitions", "uint32 repetitions") => IntegerNarrowed ESTIMATES, "repetitions",
        but |p| p.replace(ESTIMATES, "repetitions = 2", "repetitions = 2 [jstype = JS_STRING]");
    widening_a_response: |p| p.replace(ESTIMATES, "minutes = 1", "minutes = 1 [jstype = JS_STRING]") => IntegerNarrowed ESTIMATES, "minutes", but |p| p;
    cardinality: |p| p.replace(REQUESTS, "string id", "repeated string id") => CardinalityChanged REQUESTS, "id", but |p| p.replace(REQUESTS, "string id", "optional string id");
    oneof: |p| p.replace(REQUESTS, "string id = 1;", "oneof key { string id = 1; }") => OneofChanged REQUESTS, "id",
        but |p| p.replace(REQUESTS, "string id = 1;", "string id = 1; oneof key { string slug = 9; }");
    default: |p| p.replace(EXTRA, "default = 5", "default = 6") => DefaultChanged EXTRA, "n", but |p| p.replace(EXTRA, "default = 5", "default = 0x5");
    presence: |p| p.replace(PLANS, "optional string note = 3", "string note = 3") => PresenceLost PLANS, "note", but |p| p.replace(PLANS, "uint32 minutes", "optional uint32 minutes");
    required_in_a_request: |p| p.replace(PLANS, "note = 3", &format!("note = 3{REQUIRED}")) => RequiredAdded PLANS, "note",
        but |p| p.replace(PLANS, "note = 6", &format!("note = 6{REQUIRED}"));
    required_in_a_stored_answer: |p| p.replace(PLANS, "string plan_id = 1;", &format!("string plan_id = 1; optional bool new = 9{REQUIRED};")) => RequiredAdded PLANS, "new",
        but |p| p.replace(PLANS, "string plan_id = 1;", "string plan_id = 1; optional bool new = 9;");
    unrequired_in_a_response: |p| p.replace(PLANS, &format!("saved_at = 7{REQUIRED}"), "saved_at = 7") => RequiredRemoved PLANS, "saved_at",
        but |p| p.replace(PLANS, &format!("student_id = 1{REQUIRED}"), "student_id = 1");
    unrequired_oneof: |p| p.replace(EVENTS, "option (symbolon.v1.one_required) = true;", "") => RequiredRemoved EVENTS, "pick", but |p| p;
    member_of_a_required_oneof: |p| p.replace(EVENTS, "b = 21;", "b = 21; string c = 22;") => RequiredRemoved EVENTS, "c", but |p| p.replace(EVENTS, "title = 1;", "title = 1; string c = 22;");
    enum_removal: |p| p.replace(COMMON, "DIFFICULTY_ADVANCED = 3;", "reserved 'DIFFICULTY_ADVANCED';") => EnumValueRemoved COMMON, "Difficulty",
        but |p| p.replace(COMMON, "DIFFICULTY_ADVANCED = 3;", "reserved 3; reserved 'DIFFICULTY_ADVANCED'; DIFFICULTY_EXPERT = 4;");
    enum_name: |p| p.replace(COMMON, "ADVANCED", "HARD") => EnumValueRenamed COMMON, "DIFFICULTY_HARD",
        but |p| p.replace(COMMON, "= 3;", "= 3; DIFFICULTY_HARD = 3; option allow_alias = true;");
    reservation: |p| p.replace(EXTRA, "7 to 9", "7, 9") => ReservationRemoved EXTRA, "Old", but |p| p.replace(EXTRA, "7 to 9", "6, 7, 8 to max");
}

#[test]
fn the_report_says_whom_a_break_affects_and_what_authority_changed() {
    let old = baseline();
    let new = baseline();
    new.replace(COMMON, "ADVANCED", "HARD").replace(REQUESTS, "retired = 5;", "retired = 5; bool extra = 6;");
    new.replace(BROKER, "\"publish_exercise\"]", "\"retire_exercise\"]").assert_generates();
    let run = |format| {
        String::from_utf8(new.run(&["compat", "--against", old.path("").to_str().unwrap(), "--format", format]).stdout)
            .unwrap()
    };

    let json: Value = serde_json::from_str(&run("json")).unwrap();
    assert_eq!(json["diagnostics"][0]["affects"], serde_json::json!(["api", "practice"]));
    assert_eq!(json["diagnostics"][0]["finding"], "enum-value-renamed:common.v1.Difficulty.DIFFICULTY_ADVANCED");
    let codes =
        Vec::from_iter(json["diagnostics"].as_array().unwrap().iter().map(|each| each["code"].as_str().unwrap()));
    assert_eq!(codes, ["enum-value-renamed", "authority-lost", "authority-gained", "safe-change"]);
    let in_order = [
        "affects api, practice",
        "Authority",
        "api may no longer send catalog.publish_exercise",
        "api may now send catalog.retire_exercise, with an actor",
        "Safe changes",
        "Exercise.extra",
    ];
    for text in [run("text"), run("markdown")] {
        assert!(
            in_order.map(|part| text.find(part).unwrap_or_else(|| panic!("{part}: {text}"))).is_sorted()
                && text.contains("1 breaking change"),
            "{text}"
        );
    }
    assert!(run("github").starts_with("::error file=contracts/common/v1/common.proto,line="));
}

#[test]
fn an_entry_accepts_one_finding_once() {
    let old = baseline();
    let new = baseline();
    new.replace(REQUESTS, "bool retired", "bool gone").replace(REQUESTS, "string id", "bytes id");
    let entry = |finding: &str, reason: &str| serde_json::json!({"accepted": {finding: reason}}).to_string();
    let codes = || Vec::from_iter(new.compat(&old).diagnostics.iter().map(|each| each.code));

    new.write("compat.json", entry("field-renamed:catalog.v1.Exercise.retird", "x"));
    assert_eq!(codes(), [Code::FieldTypeChanged, Code::FieldRenamed, Code::UnusedAcceptance]);
    new.write("compat.json", entry("field-renamed:catalog.v1.Exercise.retired", " "));
    assert_eq!(new.compat(&old).exit_code(), 2);
    new.write("compat.json", entry("field-renamed:catalog.v1.Exercise.retired", "Nobody\n# reads <b>it</b>, @all"));
    assert_eq!(codes(), [Code::FieldTypeChanged, Code::AcceptedBreak]);
    new.replace(REQUESTS, "bytes id", "string id");
    let comment = new.run(&["compat", "--against", old.path("").to_str().unwrap(), "--format", "markdown"]);
    let text = String::from_utf8(comment.stdout).unwrap();
    assert!(comment.status.success() && text.contains("Nobody # reads &lt;b") && !text.contains("@all"), "{text}");

    old.write("compat.json", new.read("compat.json"));
    assert_eq!(codes(), [Code::FieldRenamed]);
}

fn breaking(new: &Project, old: &Project) -> Vec<Code> {
    new.compat(old).diagnostics.iter().map(|each| each.code).filter(|code| code.class() == Class::Breaking).collect()
}

#[test]
fn one_break_hides_no_other_and_a_page_still_sends_a_reserved_field() {
    let with = |field: &str| {
        let project = baseline();
        project.replace(REQUESTS, "message GetExercise {", &format!("message GetExercise {{ {field}"));
        project
    };
    let old = with("optional string hint = 9;");
    let both = breaking(&with("optional string tip = 9 [(symbolon.v1.required) = true];"), &old);
    assert!(both.len() == 2 && both.contains(&Code::FieldRenamed) && both.contains(&Code::RequiredAdded), "{both:?}");
    assert_eq!(breaking(&with("reserved 9; reserved 'hint';"), &old), [Code::RouteChanged]);
}
