//! Each rule of `arch`: code that it refuses, what it underlines, and code beside it that passes.

use symbolon::{Class, Code, Report};

use crate::project::*;

const MANIFEST: &str = r#"
[package]
name = "practice"
edition = "2024"
[dependencies]
amqp = { package = "lapin", version = "1" }
catalog-model = "1"
practice-messaging = "1"
practice-model = "1"
prost = "1"
reqwest = "1"
sqlx = "1"
symbolon-core = "1"
symbolon-runtime = "1"
symbolon-wire = "1"
[dev-dependencies]
catalog = { path = "../catalog" }
"#;
const HANDLERS: &str = "
use practice_model::{GetPlanHandler, SavePlanHandler};
use symbolon_core::Repository;
pub struct Get;
impl GetPlanHandler for Get { fn get_plan(&self) {} }
pub struct Save;
impl SavePlanHandler for Save { fn save_plan(&self, plan: &mut Repository<u8>) {} }
";

fn source(name: &str) -> String {
    format!("services/practice/src/{name}.rs")
}

/// `added` goes at the end of the files that it names.
fn service(added: &[(&str, &str)]) -> Project {
    let project = Project::classroom();
    project.write("Cargo.toml", "[workspace]\nmembers = ['services/*']\nresolver = '3'");
    project.write("services/practice/Cargo.toml", MANIFEST);
    project
        .write("services/catalog/Cargo.toml", "[package]\nname = 'catalog'\nedition = '2024'")
        .write("services/catalog/src/lib.rs", "");
    project
        .write(&source("lib"), "mod adaptors; mod application; mod domain; mod util;\n")
        .write(&source("application"), HANDLERS);
    project.write(&source("adaptors/mod"), "pub mod messaging; pub mod persistence;\n");
    for empty in ["domain", "util", "adaptors/messaging", "adaptors/persistence"] {
        project.write(&source(empty), "");
    }
    for (name, text) in added {
        project.append(&source(name), text);
    }
    project
}

fn arch(project: &Project) -> Report {
    symbolon::arch(&project.path(""))
}

fn findings(report: &Report) -> Vec<(Code, &str, &str)> {
    marks(report, |each| each.code != Code::MissingService)
}

macro_rules! rules {
    ($($name:ident: $file:literal $text:literal $(with $other:literal $more:literal)? => $code:ident $underlined:literal, but $fine_file:literal $fine:literal;)+) => {
        $(#[test]
        fn $name() {
            let report = arch(&service(&[($file, $text) $(, ($other, $more))?]));
            assert_eq!((findings(&report), report.exit_code()), (vec![(Code::$code, &*source($file), $underlined)], 1));
            let report = arch(&service(&[($fine_file, $fine) $(, ($other, $more))?]));
            assert_eq!((findings(&report), report.exit_code()), (vec![], 0));
        })+

        #[test]
        fn every_rule_has_a_case() {
            let covered = [$(Code::$code),+];
            assert_eq!(Code::ALL.iter().find(|code| code.class() == Class::Boundary && !covered.contains(code)), None);
        }
    };
}

rules! {
    contract_in_domain: "domain" "use practice_model::v1::Plan as Stored; struct A(Stored);" => DomainBoundary "Plan", but "domain" "use symbolon_core::Timestamp; // sqlx::query";
    inline_path: "domain" "/* é */ fn f() { ::sqlx::query(\"\"); }" => DomainBoundary "sqlx::query", but "domain" "mod sqlx { pub fn query() {} } fn f() { sqlx::query(); }";
    renamed_dependency: "domain" "fn f(_: amqp::Channel) {}" => DomainBoundary "amqp::Channel", but "domain" "fn f(amqp: u8) { println!(\"{}\", amqp); }";
    re_export: "domain" "fn f(_: super::util::Pool) {}" with "util" "pub use sqlx::PgPool as Pool; pub struct Own;" => DomainBoundary "super::util::Pool", but "domain" "fn f(_: super::util::Own) {}";
    type_alias: "domain" "use crate::util::Db;" with "util" "pub type Db = std::sync::Arc<sqlx::PgPool>; pub type Id = String;" => DomainBoundary "Db", but "domain" "use crate::util::Id;";
    glob: "domain" "use super::*; fn f(_: PgPool) {}" with "lib" "use sqlx::{PgPool, query};" => DomainBoundary "PgPool", but "domain" "use super::*; fn f(query: u8) -> u8 { query }";
    glob_of_a_glob: "domain" "use crate::util::*;" with "util" "pub use sqlx::*; pub use crate::domain::*;" => DomainBoundary "*", but "domain" "use std::io::*;";
    inside_a_macro: "domain" "fn f() { dbg!(sqlx::query(\"\")); }" => DomainBoundary "sqlx::query", but "domain" "#[cfg(test)] mod tests { use sqlx::query; }";
    in_a_derive: "domain" "#[derive(Clone, sqlx::FromRow)] struct Row;" => DomainBoundary "sqlx::FromRow", but "adaptors/persistence" "#[derive(sqlx::FromRow)] struct Row;";
    nested_module: "domain" "mod rules { use super::super::adaptors::persistence::Table; }" with "adaptors/persistence" "pub struct Table;" => DomainBoundary "Table",
        but "lib" "use adaptors::persistence::Table;";
    messaging_in_application: "application" "use practice_messaging::Client;" => ApplicationBoundary "Client", but "application" "use catalog_model::CatalogQueries;";
    runtime_in_application: "application" "fn f(_: symbolon_runtime::postgres::Database) {}" => ApplicationBoundary "symbolon_runtime::postgres::Database", but "lib" "use symbolon_runtime::postgres;";
    database_in_messaging: "adaptors/messaging" "use sqlx::PgPool;" => AdaptorBoundary "PgPool", but "adaptors/messaging" "use amqp::Channel;";
    http_in_persistence: "adaptors/persistence" "fn f() { reqwest::get(\"\"); }" => AdaptorBoundary "reqwest::get", but "adaptors/mod" "fn f() { reqwest::get(\"\"); }";
    anothers_file: "util" "#[path = \"../../catalog/src/lib.rs\"] mod theirs;" => ForeignContext "theirs", but "util" "#[cfg(test)] use catalog::service;";
    registration_elsewhere: "util" "use practice_messaging as m; fn f() { m::get_plan(1); }" => StrayRegistration "m::get_plan", but "lib" "fn f() { practice_messaging::get_plan(application::Get); }";
    builder_elsewhere: "adaptors/mod" "use symbolon_runtime::*; fn f() { Service::builder(1); }" => StrayRegistration "Service::builder", but "lib" "mod composition { fn f() { symbolon_runtime::Service::builder(1); } }";
    kind_by_hand: "lib" "static K: u8 = symbolon_wire::Kind { number: 1 };" => HandWrittenRegistration "symbolon_wire::Kind", but "lib" "fn f(_: &symbolon_wire::Kind) {}";
    key_by_hand: "util" "const KEY: &str = \"practice.command.save_plan\";" => HandWrittenRegistration "\"practice.command.save_plan\"", but "util" "/// practice.command.save_plan\nconst WORD: &str = \"save_plan\";";
    registration_by_hand: "lib" "fn f() { practice_messaging::kinds::GET_PLAN.query(1, 2); }" => HandWrittenRegistration "query", but "lib" "fn f(db: u8) { db.query(1); }";
    event_by_hand: "application" "impl symbolon_core::Event for u8 {}" => HandWrittenRegistration "symbolon_core::Event", but "application" "fn f(_: impl symbolon_core::Event) {}";
    copied_message: "application" "struct Receipt { revision: u64, plan_id: String }" => CopiedShape "Receipt", but "application" "type Receipt = practice_model::v1::PlanReceipt;";
    copied_command: "domain" "struct SavePlan { student_id: u8, items: u8, note: u8 }" => CopiedShape "SavePlan", but "domain" "struct Item { exercise_id: u8, exercise_revision: u8, minutes: u8 }";
    copied_enum: "util" "enum Difficulty { Beginner, Advanced }" => CopiedShape "Difficulty", but "domain" "enum Level { Beginner, Intermediate, Advanced }";
    protobuf_by_hand: "util" "use prost::Message; #[derive(Message)] struct Mine;" => CopiedShape "Message", but "util" "use prost::Message; fn f(_: impl Message) {}";
    held_handler: "application" "struct Inner(Box<Get>); struct Outer(Inner); impl SavePlanHandler for Outer {}" => NestedHandler "Get", but "application" "struct All(Get, Save);";
    held_by_its_trait: "application" "struct Outer<H: GetPlanHandler>(H); impl<H> SavePlanHandler for Outer<H> {}" => NestedHandler "GetPlanHandler",
        but "application" "struct Outer(Box<dyn catalog_model::CatalogQueries>); impl SavePlanHandler for Outer {}";
    held_command_port: "application" "struct Outer(Box<dyn catalog_model::CatalogCommands>); impl SavePlanHandler for Outer {}" => NestedHandler "catalog_model::CatalogCommands",
        but "application" "struct Outer(Box<dyn catalog_model::CatalogCommands>); impl practice_model::PlanRecordedHandler for Outer {}";
    called_handler: "application" "fn helper() { Get.get_plan(); }" => NestedHandler "get_plan", but "application" "fn helper(client: u8) { client.get_plan(); }";
    handler_made_in_another: "application" "impl Save { fn f() { let other = Get; } }" => NestedHandler "Get", but "application" "impl Save { fn new() -> Save { Save } }";
    called_on_itself: "application" "impl GetPlanHandler for Save { fn get_plan(&self) { self.save_plan(); } }" => NestedHandler "save_plan",
        but "application" "impl GetPlanHandler for Save { fn get_plan(&self) { self.shared(); } }";
    transaction_port: "application" "trait Work { fn in_transaction(&self, work: impl AsyncFnOnce()); }" => TransactionCallback "in_transaction", but "application" "fn each_plan(work: impl Fn()) {}";
    transaction_call: "util" "fn f(db: u8) { db.transaction(|tx| 1); }" => TransactionCallback "transaction", but "adaptors/persistence" "fn f(db: u8) { db.transaction(|tx| 1); }";
    repository_in_a_query: "application" "impl Get { fn f(_: &mut Repository<u8>) {} }" => StrayRepository "Repository", but "application" "fn shared(_: &mut Repository<u8>) {}";
    repository_kept: "application" "struct Kept(Repository<u8>);" => StrayRepository "Repository", but "application" "struct Kept(Box<dyn symbolon_core::Reader<u8>>);";
    repository_made: "application" "impl Save { fn f() { Repository::new(None, 0); } }" => StrayRepository "Repository::new", but "application" "#[test] fn f() { Repository::new(None, 0); }";
}

#[test]
fn another_contexts_package_and_an_unconsumed_contract_are_refused() {
    let project = service(&[("util", "fn f() { catalog::service(); }")]);
    let manifest = "services/practice/Cargo.toml";
    project.replace(manifest, "[dev-dependencies]", "estimates-model = '1'");
    let expected = [(manifest, "estimates-model"), (manifest, "catalog"), (&source("util"), "catalog::service")]
        .map(|(file, text)| (Code::ForeignContext, file.to_owned(), text));
    let report = arch(&project);
    let mut found =
        Vec::from_iter(findings(&report).into_iter().map(|(code, file, text)| (code, file.to_owned(), text)));
    found.sort_by_key(|each| expected.iter().position(|wanted| wanted == each));
    assert_eq!(found, expected);
}

#[test]
fn a_layer_may_be_a_package_of_its_own() {
    let project = service(&[]);
    project.replace("services/practice/Cargo.toml", "prost =", "practice-domain = { path = 'domain' }\nprost =");
    project.write(
        "services/practice/domain/Cargo.toml",
        "[package]\nname = 'practice-domain'\n[dependencies]\nsqlx = '1'",
    );
    project
        .write("services/practice/domain/src/lib.rs", "\u{feff}include!(\"more.rs\");\r\n")
        .write("services/practice/domain/src/more.rs", "use sqlx::Row;");
    assert_eq!(findings(&arch(&project)), [(Code::DomainBoundary, "services/practice/domain/src/more.rs", "Row")]);
}

#[test]
fn what_cannot_be_read_is_an_error_and_what_is_absent_a_warning() {
    for text in [
        "fn (".to_owned(),
        "fn f() -> {}".to_owned(),
        format!("const A: u8 = {}1{};", "(".repeat(9000), ")".repeat(9000)),
    ] {
        let report = arch(&service(&[("domain", &text)]));
        assert_eq!((report.exit_code(), findings(&report)[0].0), (2, Code::UnreadableService));
    }
    let report = arch(service(&[]).write("services/practice/Cargo.toml", "nonsense"));
    assert_eq!((report.exit_code(), report.diagnostics[0].code), (2, Code::UnreadableService));
    let report = arch(&service(&[]));
    assert_eq!(marks(&report, |_| true)[0], (Code::MissingService, CATALOGUE, "\"api\""));
}
