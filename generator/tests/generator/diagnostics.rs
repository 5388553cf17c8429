//! One mistake in the classroom for each code, and what must be underlined.

use std::fs;

use symbolon::{Class, Code};

use crate::project::*;

struct Case {
    mistake: fn(&Project) -> &Project,
    code: Code,
    file: &'static str,
    underlined: &'static str,
    help: &'static str,
}

macro_rules! cases {
    ($($name:ident: $mistake:expr => $code:ident $file:expr, $underlined:literal $(, $help:literal)?;)+) => {
        $(#[test]
        fn $name() {
            check(&Case { mistake: $mistake, code: Code::$code, file: $file, underlined: $underlined, help: concat!($($help)?) });
        })+

        #[test]
        fn every_code_has_a_case() {
            // The tests of the command line, of `compat` and of `arch` cover these.
            let covered = [
                Code::Usage, Code::MoreProblems, Code::UnusableBaseline, Code::EmptyBaseline, Code::UnusedAcceptance,
                Code::UnreadableService, Code::MissingService, $(Code::$code),+
            ];
            let is_about_input = |code: &&Code| matches!(code.class(), Class::Error | Class::Warning | Class::Note);
            assert_eq!(Code::ALL.iter().filter(is_about_input).find(|code| !covered.contains(code)), None);
        }
    };
}

fn check(case: &Case) {
    let project = Project::classroom();
    let report = (case.mistake)(&project).generate();
    let found: Vec<_> = (report.diagnostics.iter())
        .map(|diagnostic| {
            let at = diagnostic.position().unwrap();
            (diagnostic.code, at.file, &at.text[at.underline], &diagnostic.message, &diagnostic.help)
        })
        .collect();
    let expected = (case.code, case.file, case.underlined);
    assert!(
        found.iter().any(|(code, file, text, _, help)| (*code, *file, *text) == expected && help.contains(case.help)),
        "{found:#?}"
    );
    assert!(found.iter().all(|(code, ..)| *code == case.code), "one mistake gave other codes too: {found:#?}");
    if case.code.severity() == symbolon::Severity::Error {
        assert_eq!(report.exit_code(), 2);
        assert!(project.snapshot().is_empty(), "invalid input wrote files");
    } else {
        assert_eq!(report.exit_code(), 0);
    }
}

fn grant_a_thousand_long_kinds(project: &Project) -> &Project {
    let kinds: Vec<String> = (0..1000).map(|n| format!("a_kind_with_a_rather_long_name_{n}")).collect();
    let lines = |line: &dyn Fn(usize, &str) -> String| {
        kinds.iter().enumerate().map(|(n, kind)| line(n, kind)).collect::<String>()
    };
    let option = r#"option (symbolon.v1.query) = {owner: "estimates", response: "Estimate"};"#;
    project
        .append(ESTIMATES, &lines(&|n, _| format!("message Q{n} {{ {option} }}\n")))
        .replace(
            ESTIMATES,
            "    EstimatePractice e",
            &(lines(&|n, kind| format!("Q{n} {kind} = {};\n", n + 20)) + "EstimatePractice e"),
        )
        .replace(
            ESTIMATES,
            "    Estimate e",
            &(lines(&|n, kind| format!("Estimate {kind} = {};\n", n + 20)) + "Estimate e"),
        )
        .replace(BROKER, "\"estimate_practice\"", &format!("\"{}\"", kinds.join("\", \"")))
}

cases! {
    no_catalogue: |p| { fs::remove_file(p.path(CATALOGUE)).unwrap(); p } => UnreadableFile CATALOGUE, "", "-C DIR";
    no_include_root: |p| p.replace(CATALOGUE, "\"owners\"", "\"include\": [\"protos\"], \"owners\"") => UnreadableFile CATALOGUE, "\"protos\"";
    huge_contract: |p| p.write(EVENTS, vec![b' '; (16 << 20) + 1]) => FileTooLarge EVENTS, "";
    latin_1_contract: |p| p.write(EVENTS, b"// caf\xe9\n") => NotUtf8 EVENTS, "";
    utf_16_policy: |p| p.write(BROKER, b"\xff\xfe{\0}\0") => NotUtf8 BROKER, "";
    deep_json: |p| p.write(BROKER, "[".repeat(65) + &"]".repeat(65)) => TooDeep BROKER, "[";
    bottomless_json: |p| p.write(BROKER, "[".repeat(100_000)) => TooDeep BROKER, "[";
    deep_option_literal: |p| p.append(COMMON, &format!("option (x) = {}", "{a:".repeat(10_000))) => TooDeep COMMON, "{";
    deep_option_name: |p| p.append(COMMON, &format!("option (x){} = 1;", ".a".repeat(200))) => TooDeep COMMON, ".";
    deep_messages: |p| p.append(COMMON, &("message M {".repeat(40) + &"}".repeat(40))) => TooDeep COMMON, "message";
    trailing_comma: |p| p.replace(BROKER, "\"estimate_practice\"]", "\"estimate_practice\",]") => JsonSyntax BROKER, ",";
    comment_in_json: |p| p.replace(BROKER, "\"gateway\"", "/* who */ \"gateway\"") => JsonSyntax BROKER, "/* who */";
    empty_policy: |p| p.write(BROKER, "") => JsonSyntax BROKER, "";
    misspelt_key: |p| p.replace(BROKER, "allow_actor", "allow_actors") => UnknownKey BROKER, "\"allow_actors\"", "did you mean `allow_actor`";
    no_kinds: |p| p.replace(BROKER, "{ \"kinds\": [\"estimate_practice\"] }", "{}") => MissingKey BROKER, "{}", "add `kinds`";
    key_twice: |p| p.replace(BROKER, "\"gateway\": \"api\"", "\"gateway\": \"api\", \"gateway\": \"catalog\"") => Duplicate BROKER, "\"gateway\"";
    kind_twice: |p| p.replace(BROKER, "\"plan_saved\"]", "\"plan_saved\", \"plan_saved\"]") => Duplicate BROKER, "\"plan_saved\"";
    string_for_a_flag: |p| p.replace(BROKER, "true", "\"true\"") => InvalidValue BROKER, "\"true\"";
    misspelt_choice: |p| p.replace(CATALOGUE, "\"none\"", "\"postgress\"") => InvalidValue CATALOGUE, "\"postgress\"", "did you mean `postgres`";
    no_wait_between_retries: |p| p.replace(CATALOGUE, "\"catalog\": {}", "\"catalog\": {\"retry_seconds\": [0]}") => InvalidValue CATALOGUE, "0";
    system_with_underscore: |p| p.replace(CATALOGUE, "classroom", "class_room") => InvalidName CATALOGUE, "\"class_room\"";
    context_named_shared: |p| p.replace(CATALOGUE, "\"catalog\": {}", "\"shared\": {}") => InvalidName CATALOGUE, "\"shared\"";
    consumer_that_is_a_path: |p| p.replace(CATALOGUE, "[\"api\"]", "[\"../api\"]") => InvalidName CATALOGUE, "\"../api\"";
    upper_case_kind: |p| p.replace(ENVELOPES, "exercise_retired", "ExerciseGone") => InvalidName ENVELOPES, "ExerciseGone";
    wildcard_kind: |p| p.replace(BROKER, "estimate_practice", "*") => Wildcard BROKER, "\"*\"";
    wildcard_caller: |p| p.replace(BROKER, "\"api\": { \"kinds\": [\"est", "\"#\": { \"kinds\": [\"est") => Wildcard BROKER, "\"#\"";
    long_database_name: |p| p.replace(CATALOGUE, "classroom", &"c".repeat(50)) => NameTooLong CATALOGUE, "\"notifications\"";
    huge_permission_pattern: grant_a_thousand_long_kinds => TooManyGrants CATALOGUE, "\"api\"";
    misspelt_folder: |p| p.replace(CATALOGUE, "catalog/v1", "catalogue/v1") => NoMatchingFiles CATALOGUE, "\"catalogue/v1/*.proto\"", "`catalog/v1/*.proto`";
    pattern_with_its_root: |p| p.replace(CATALOGUE, "\"catalog/", "\"contracts/catalog/") => NoMatchingFiles CATALOGUE, "\"contracts/catalog/v1/*.proto\"", "`catalog/v1/*.proto`";
    pattern_outside_the_roots: |p| p.replace(CATALOGUE, "catalog/v1/*.proto", "../**") => NoMatchingFiles CATALOGUE, "\"../**\"";
    file_of_two_owners: |p| p.replace(CATALOGUE, "practice/v1/*.proto", "[pe]*/v1/*.proto") => FileClaimedTwice CATALOGUE, "\"[pe]*/v1/*.proto\"";
    missing_semicolon: |p| p.replace(EVENTS, "title = 1;", "title = 1") => ProtoSyntax EVENTS, "common";
    editions: |p| p.write(COMMON, "edition = \"2023\";\nmessage M { int32 a = 1; }") => Editions COMMON, "edition";
    group: |p| p.write("contracts/catalog/v1/old.proto", "message M { optional group G = 1 {} }") => Group "contracts/catalog/v1/old.proto", "G";
    misspelt_import: |p| p.replace(EVENTS, "v1/options", "v1/option") => ImportNotFound EVENTS, "symbolon/v1/option.proto", "`symbolon/v1/options.proto`";
    import_circle: |p| p.append(COMMON, "import \"catalog/v1/events.proto\";") => ImportCycle COMMON, "catalog/v1/events.proto";
    misspelt_field_type: |p| p.replace(EVENTS, "v1.Difficulty", "v1.Dificulty") => UnknownType EVENTS, "common.v1.Dificulty", "`common.v1.Difficulty`";
    misspelt_response: |p| p.replace(REQUESTS, "\"Exercise\"", "\"Exercize\"") => UnknownType REQUESTS, "Exercize", "did you mean `Exercise`";
    response_not_imported: |p| p.replace(REQUESTS, "\"Exercise\"", "\"ExerciseRetired\"") => UnknownType REQUESTS, "ExerciseRetired", "import \"catalog/v1/events.proto\"";
    message_as_rejection: |p| p.replace(REQUESTS, "\"Exercise\"", "\"Exercise\", rejection: \"GetExercise\"") => UnknownType REQUESTS, "GetExercise";
    typo_in_option_literal: |p| p.replace(REQUESTS, "response:", "respons:") => InvalidOption REQUESTS, "respons", "did you mean `response`";
    typo_in_option_enum: |p| p.replace(ENVELOPES, "role: QUERY", "role: QUERRY") => InvalidOption ENVELOPES, "QUERRY", "did you mean `QUERY`";
    typo_in_option_name: |p| p.replace(REQUESTS, "v1.required", "v1.require") => InvalidOption REQUESTS, "(symbolon.v1.require) = true", "`symbolon.v1.required`";
    number_twice: |p| p.replace(EVENTS, "difficulty = 2", "difficulty = 1") => InvalidContract EVENTS, "1";
    reserved_field_name: |p| p.replace(EVENTS, "string title", "reserved \"title\"; string title") => ReservedName EVENTS, "title";
    enum_values_alike: |p| p.append(EVENTS, "enum E { E_A = 0; A = 1; }") => EnumNameClash EVENTS, "A";
    required_scalar: |p| p.replace(REQUESTS, "optional string id", "string id") => RequiredWithoutPresence REQUESTS, "id", "Add `optional`";
    required_list: |p| p.replace(REQUESTS, "optional string id", "repeated string id") => RequiredWithoutPresence REQUESTS, "id", "empty list";
    shared_type_uses_its_user: |p| p
        .write("contracts/bridge.proto", "import \"catalog/v1/requests.proto\"; message Bridge { optional catalog.v1.Exercise e = 1; }")
        .append(EVENTS, "import \"bridge.proto\"; message Uses { Bridge b = 1; }") => CrateCycle "contracts/bridge.proto", "Bridge";
    query_and_event: |p| p.replace(REQUESTS, "\"Exercise\"};", "\"Exercise\"};\noption (symbolon.v1.event) = {};") => ConflictingRoles REQUESTS, "option (symbolon.v1.event) = {};";
    misspelt_owner: |p| p.replace(EVENTS, "\"catalog\"", "\"catalogue\"") => UnknownOwner EVENTS, "catalogue", "did you mean `catalog`";
    misspelt_owner_in_policy: |p| p.replace(BROKER, "\"owners\": {", "\"owners\": {\"estimate\": {},") => UnknownOwner BROKER, "\"estimate\"", "`estimates`";
    event_in_another_owners_file: |p| p.replace(EVENTS, "\"catalog\"", "\"practice\"") => WrongOwner EVENTS, "practice";
    event_in_a_shared_file: |p| p.append(COMMON, "import \"symbolon/v1/options.proto\"; message M { option (symbolon.v1.event).owner = \"catalog\"; }") => WrongOwner COMMON, "catalog";
    no_response: |p| p.replace(ESTIMATES, ", response: \"Estimate\"", "") => MissingResponse ESTIMATES, "option (symbolon.v1.query) = {owner: \"estimates\"};";
    private_command_answers: |p| p.replace(REQUESTS, "command) = {", "command) = {visibility: PRIVATE, ") => PrivateWithAnswer REQUESTS, "Exercise";
    private_query: |p| p.replace(REQUESTS, "query) = {", "query) = {visibility: PRIVATE, ") => InvalidVisibility REQUESTS, "visibility";
    gateway_event: |p| p.replace(EVENTS, "event) = {", "event) = {visibility: GATEWAY, ") => InvalidVisibility EVENTS, "visibility";
    wrong_metadata: |p| p.replace(ENVELOPES, "QueryMetadata", "EventMetadata") => EnvelopeShape ENVELOPES, "metadata", "QueryMetadata metadata = 1;";
    field_beside_the_payload: |p| p.replace(ENVELOPES, "metadata = 1;", "metadata = 1; string extra = 3;") => EnvelopeShape ENVELOPES, "extra";
    reply_without_error: |p| p.replace(ENVELOPES, "symbolon.v1.RequestError error = 2;", "") => EnvelopeShape ENVELOPES, "CatalogReply", "error = 2;";
    envelope_without_role: |p| p.replace(ENVELOPES, ", role: QUERY", "") => EnvelopeShape ENVELOPES, "option (symbolon.v1.envelope) = {owner: \"catalog\"};";
    envelope_in_a_field: |p| p.append(ENVELOPES, "message M { CatalogQuery inner = 1; }") => EnvelopeAsValue ENVELOPES, "inner";
    second_query_envelope: |p| p.append(ENVELOPES, "message More { option (symbolon.v1.envelope) = {owner: \"catalog\", role: QUERY}; }") => DuplicateEnvelope ENVELOPES, "More";
    first_event_of_an_owner: |p| p.append(ESTIMATES, "message Made { option (symbolon.v1.event) = {owner: \"estimates\"}; }") => MissingEnvelope ESTIMATES, "Made", "Made made = 10;";
    event_without_member: |p| p
        .replace(ENVELOPES, "role: EVENT};", "role: EVENT}; reserved 12 to 14;")
        .append(EVENTS, "message ExerciseLiked { option (symbolon.v1.event) = {owner: \"catalog\"}; }") => MissingMember EVENTS, "ExerciseLiked", "`ExerciseLiked exercise_liked = 15;`";
    request_without_reply: |p| p.replace(ENVELOPES, "    Exercise get_exercise = 10;", "") => MissingMember REQUESTS, "GetExercise", "`Exercise get_exercise = 13;`";
    member_without_declaration: |p| p.replace(ENVELOPES, "exercise_retired = 11;", "exercise_retired = 11; Exercise plain = 12;") => UndeclaredMember ENVELOPES, "plain";
    reply_without_request: |p| p.replace(ENVELOPES, "error = 2;", "error = 2; Exercise stray = 20;") => UndeclaredMember ENVELOPES, "stray";
    message_under_two_kinds: |p| p.replace(ENVELOPES, "exercise_retired = 11;", "exercise_retired = 11; ExerciseRetired again = 12;") => DuplicateKind ENVELOPES, "again";
    reply_of_another_type: |p| p.replace(ENVELOPES, "    Exercise get_exercise", "    ExerciseRetired get_exercise") => WrongResponse ENVELOPES, "ExerciseRetired", "`Exercise get_exercise = 10;`";
    unknown_gateway: |p| p.replace(BROKER, "\"api\"", "\"apj\"") => UnknownContext BROKER, "\"apj\"", "`api`";
    no_callers: |p| p.replace(BROKER, "\"callers\": {\n        \"api\": { \"kinds\": [\"estimate_practice\"] }\n      }", "") => MissingCallers BROKER, "\"estimates\"";
    misspelt_kind: |p| p.replace(BROKER, "save_plan", "safe_plan") => UnknownKind BROKER, "\"safe_plan\"", "did you mean `save_plan`";
    event_for_a_caller: |p| p.replace(BROKER, "\"save_plan\"", "\"plan_saved\"") => WrongRole BROKER, "\"plan_saved\"";
    caller_is_no_consumer: |p| p.replace(CATALOGUE, "[\"api\"]", "[]") => NotAConsumer BROKER, "\"api\"";
    events_of_every_id_for_a_reader_of_some: |p| p.replace(BROKER, "\"scope\": \"all\"", "\"scope\": \"prefix:a\"") => EventsBeyondScope BROKER, "\"practice\"";
    actor_without_a_gateway: |p| p.replace(BROKER, "\"gateway\": \"api\",", "") => GatewayOnly BROKER, "\"allow_actor\"";
    gateway_kind_for_a_service: |p| p
        .replace(REQUESTS, "query) = {", "query) = {visibility: GATEWAY, ")
        .replace(BROKER, "\"callers\": {", "\"callers\": {\"practice\": {\"kinds\": [\"get_exercise\"]},") => GatewayOnly BROKER, "\"get_exercise\"";
    private_command_granted: |p| p.replace(BROKER, "\"save_plan\"", "\"add_to_roster\"") => PrivateKind BROKER, "\"add_to_roster\"";
    private_event_granted: |p| p.replace(BROKER, "\"plan_saved\"]", "\"plan_saved\", \"plan_recorded\"]") => PrivateKind BROKER, "\"plan_recorded\"";
    caller_without_messaging: |p| p.replace(CATALOGUE, "\"persistence\"", "\"messaging\"") => NeedsMessaging CATALOGUE, "\"none\"";
    owner_without_messaging: |p| p.replace(CATALOGUE, "\"estimates\": { \"persistence\"", "\"estimates\": { \"messaging\"") => NeedsMessaging CATALOGUE, "\"none\"";
    commands_without_a_database: |p| p.replace(CATALOGUE, "\"catalog\": {}", "\"catalog\": {\"persistence\": \"none\"}") => NeedsPersistence CATALOGUE, "\"none\"";
owner_in_python: |p| p.replace(CATALOGUE, "\"estimates\": { \"persistence\": \"none\"", "\"estimates\": { \"language\": \"python\"") => NeedsRust CATALOGUE, "\"language\"";
    receipts_in_go: |p| p.replace(CATALOGUE, "\"notifications\": {}", "\"notifications\": {\"language\": \"go\", \"persistence\": \"postgres\"}") => NeedsRust CATALOGUE, "\"language\"";
    subscriber_without_a_database: |p| p.replace(CATALOGUE, "\"notifications\": {}", "\"notifications\": {\"persistence\": \"none\"}") => NeedsPersistence CATALOGUE, "\"none\"";
    event_without_subscriber: |p| p.replace(BROKER, ", \"exercise_retired\"", "") => UnheardEvent EVENTS, "ExerciseRetired";
    subscriber_not_deployed: |p| p.replace(CATALOGUE, "\"notifications\": {},", "") => UnheardEvent "contracts/practice/v1/events.proto", "PlanSaved";
    misspelt_context: |p| p.replace(CATALOGUE, "\"estimates\": { \"pers", "\"estimate\": { \"pers") => MisspeltContext CATALOGUE, "\"estimate\"", "`estimates`";
    options_not_imported: |p| p.append(COMMON, "message M { option (symbolon.v1.event) = {}; }") => InvalidOption COMMON, "option (symbolon.v1.event) = {};", "import \"symbolon/v1/options.proto\"";
    jstype_on_a_map: |p| p.append(EVENTS, "message M { map<string, int64> m = 1 [jstype = JS_STRING]; }") => InvalidOption EVENTS, "m";
    reserved_twice: |p| p.append(EVENTS, "message M { reserved 1 to 5, 5; }") => InvalidContract EVENTS, "M";
    route_without_a_method: |p| p.route(r#""/a": {"kind": "get_exercise", "expose": []}"#) => InvalidRoute CATALOGUE, "\"/a\"";
    route_with_a_wildcard: |p| p.route(r#""GET /{*all}": {"kind": "get_exercise", "expose": []}"#) => InvalidRoute CATALOGUE, "\"GET /{*all}\"";
    command_without_an_aggregate: |p| p.route(r#""POST /a/{id}": {"kind": "retire_exercise", "aggregate": "key", "expose": []}"#) => InvalidRoute CATALOGUE, "\"aggregate\"";
    public_command: |p| p.route(r#""POST /{id}": {"kind": "retire_exercise", "aggregate": "id", "public": true, "expose": []}"#) => InvalidRoute CATALOGUE, "\"public\"";
    route_to_an_event: |p| p.route(r#""GET /": {"kind": "exercise_retired", "expose": []}"#) => RouteNotGranted CATALOGUE, "\"exercise_retired\"";
    ungranted_route: |p| p.route(r#""GET /": {"kind": "get_exercise", "expose": []}"#).replace(BROKER, "\"get_exercise\", ", "") => RouteNotGranted CATALOGUE, "\"get_exercise\"";
    colliding_routes: |p| p.route(r#""GET /{id}": {"kind": "get_exercise", "expose": []}, "POST /{key}": {"kind": "retire_exercise", "aggregate": "key", "expose": []}"#) => RouteCollision CATALOGUE, "\"POST /{key}\"";
    route_of_the_gateways_own: |p| p.route(r#""GET /openapi.json": {"kind": "get_exercise", "expose": []}"#) => RouteCollision CATALOGUE, "\"GET /openapi.json\"";
    unknown_path_parameter: |p| p.route(r#""GET /{key}": {"kind": "get_exercise", "expose": []}"#) => UnknownField CATALOGUE, "key", "id";
    misspelt_exposure: |p| p.route(r#""GET /": {"kind": "get_exercise", "expose": ["titel"]}"#) => UnknownField CATALOGUE, "\"titel\"", "`title`";
any_exposed: |p| p.route(r#""GET /": {"kind": "get_exercise", "expose": ["any"]}"#).replace(REQUESTS, "retired = 5;", "retired = 5; google.protobuf.Any any = 6;").append(REQUESTS, "import 'google/protobuf/any.proto';") => UnknownField CATALOGUE, "\"any\"";
    message_exposed_whole: |p| p.route(r#""GET /": {"kind": "get_exercise", "expose": ["next"]}"#).replace(REQUESTS, "retired = 5;", "retired = 5; Exercise next = 6;") => UnknownField CATALOGUE, "\"next\"", "next.title";
    view_without_streams: |p| p.replace(VIEWS, "[\"exercise\"]", "[]") => InvalidOption VIEWS, "streams";
    view_named_as_a_kind: |p| p.replace(VIEWS, "exercises", "get_exercise") => DuplicateKind VIEWS, "ExerciseStanding";
    view_for_a_caller: |p| p.replace(BROKER, "\"get_exercise\"", "\"exercises\"") => WrongRole BROKER, "\"exercises\"";
    unknown_scope: |p| p.replace(BROKER, "\"all\"", "\"*\"") => InvalidValue BROKER, "\"*\"";
    absolute_service_path: |p| p.replace(CATALOGUE, "\"catalog\": {}", "\"catalog\": {\"path\": \"/srv\"}") => InvalidValue CATALOGUE, "\"/srv\"";
    long_package_name: |p| p.write("contracts/catalog/v1/x.proto", format!("package {}; message M {{}}", "p".repeat(260))) => NameTooLong CATALOGUE, "";
    crate_without_a_manifest: |p| p.write("generated/rust/old/.DS_Store", "") => ForeignFile "generated/rust/old", "";
    notes_among_the_outputs: |p| p.write("generated/notes.txt", "mine") => ForeignFile "generated/notes.txt", "";
    folder_in_an_outputs_place: |p| { fs::create_dir_all(p.path("generated/broker/plan.json")).unwrap(); p } => CannotWrite "generated/broker/plan.json", "";
}

fn codes(project: &Project) -> Vec<Code> {
    project.check().diagnostics.iter().map(|diagnostic| diagnostic.code).collect()
}

#[test]
fn all_errors_of_a_phase_come_together() {
    let config = Project::classroom();
    config
        .replace(BROKER, "allow_actor", "actor")
        .replace(BROKER, "allow_actor", "actor")
        .replace(CATALOGUE, "\"none\"", "1");
    assert_eq!(codes(&config), [Code::UnknownKey, Code::UnknownKey, Code::InvalidValue]);

    let syntax = Project::classroom();
    syntax.replace(REQUESTS, "id = 1;", "id = ;").replace(REQUESTS, "retired = 5;", "retired = ;").replace(
        EVENTS,
        "title = 1;",
        "= 1;",
    );
    assert_eq!(codes(&syntax), [Code::ProtoSyntax; 3]);

    let names = Project::classroom();
    names
        .replace(REQUESTS, "string id", "strng id")
        .replace(REQUESTS, "bool", "boolean")
        .replace(ESTIMATES, "uint64", "u64");
    assert_eq!(codes(&names), [Code::UnknownType; 3]);

    let rules = Project::classroom();
    rules.replace(BROKER, "save_plan", "safe_plan").replace(REQUESTS, "optional string id", "string id").replace(
        ESTIMATES,
        "\"Estimate\"",
        "\"Guess\"",
    );
    assert_eq!(codes(&rules), [Code::UnknownKind, Code::RequiredWithoutPresence, Code::UnknownType]);
}

#[test]
fn a_position_counts_lines_and_characters_past_a_byte_order_mark() {
    let project = Project::with_contract("\u{feff}syntax = \"proto3\";\r\n/* é→ */ message M { Nope a = 1; }\r\n");
    let report = project.check();
    let at = report.diagnostics[0].position().unwrap();
    assert_eq!((at.line, at.column, &at.text[at.underline]), (2, 22, "Nope"));
}

#[test]
fn the_manual_lists_every_code() {
    let printed = Project::classroom().run(&["explain"]).stdout;
    let manual = fs::read(repository().join("docs/diagnostics.md")).unwrap();
    assert!(printed == manual, "run `cargo run -p symbolon -- explain > docs/diagnostics.md`");
}
