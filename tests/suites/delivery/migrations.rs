//! `symbolon-admin migrate`, and what a runtime role may do afterwards.

use std::fs;

use sqlx::{Connection, PgConnection};
use symbolon_admin::management::URL_VARIABLE;
use symbolon_tests::TESTBED;
use symbolon_tests::real::{Real, repository, required};
use symbolon_tests::testbed::{self, Probe};

use crate::admin::admin;
use crate::support::run_with_psql;

/// The testbed's plan and migrations, in a folder where they can be changed.
pub(crate) fn scratch_project() -> Real {
    let mut real = Real::unprovisioned(&repository().join("tests/owners"), &required(URL_VARIABLE));
    for file in [symbolon_wire::plan::PATH, "testbed/migrations/0001_counters.sql"] {
        let copy = real.scratch.path().join(file);
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(real.deployment.project.join(file), copy).unwrap();
    }
    fs::create_dir_all(real.scratch.path().join("services/testbed_listener")).unwrap();
    real.deployment.project = real.scratch.path().to_owned();
    real
}

#[tokio::test]
async fn migrations_apply_once_in_order_and_an_altered_one_is_refused() {
    let real = scratch_project();
    let write =
        |name: &str, sql: &str| fs::write(real.scratch.path().join("testbed/migrations").join(name), sql).unwrap();
    let (code, report) = admin(&real, &["migrate", "--check"]).await;
    assert!(code == 1 && report.contains("create the database"), "{report}");
    assert!(
        real.server().connect(Some(&real.deployment.principal("testbed"))).await.is_err(),
        "--check changed something"
    );

    write("2_first.sql", "CREATE TABLE two (n int);\n");
    write("10_second.sql", "INSERT INTO two VALUES (10);");
    let (code, report) = admin(&real, &["migrate"]).await;
    let credentials = symbolon_admin::credentials::Credentials::in_project(real.scratch.path(), &real.deployment.name)
        .read()
        .unwrap();
    assert_eq!(
        (code, Vec::from_iter(credentials.keys().map(String::as_str))),
        (0, vec!["TESTBED_DATABASE_URL", "TESTBED_LISTENER_DATABASE_URL"]),
        "{report}"
    );
    assert!(!report.contains(url::Url::parse(&credentials["TESTBED_DATABASE_URL"]).unwrap().password().unwrap()));

    write("2_first.sql", "\u{feff}CREATE TABLE two (n int);\r\n");
    assert!(admin(&real, &["migrate"]).await.1.contains("up to date"));
    write("11_broken.sql", "INSERT INTO two VALUES (11); SELECT nothing;");
    let (code, report) = admin(&real, &["migrate"]).await;
    assert!(code == 2 && report.contains("`11_broken.sql` failed"), "{report}");
    assert_eq!(
        [
            real.count("two").await,
            real.count("symbolon.context_migrations").await,
            real.count("symbolon.runtime_migrations").await
        ],
        [1, 3, symbolon_runtime::adaptors::migrations::runtime().len() as i64]
    );

    write("2_first.sql", "CREATE TABLE two (n bigint);");
    for (arguments, expected) in [(&["migrate", "--check"][..], 1), (&["migrate"], 2)] {
        let (code, report) = admin(&real, arguments).await;
        assert!(code == expected && report.contains("altered"), "{report}");
    }
}

#[tokio::test]
async fn the_exported_script_does_the_same_and_can_run_twice() {
    let real = scratch_project();
    let script = real.scratch.path().join("export.sql");
    fs::write(&script, admin(&real, &["migrate", "--export"]).await.1).unwrap();
    for _ in 0..2 {
        run_with_psql(&real, &script).await;
    }
    assert_eq!(admin(&real, &["migrate", "--check"]).await.0, 0);
}

#[tokio::test]
async fn a_runtime_role_can_change_no_schema_and_reach_no_other_database() {
    let real = Real::classroom().await;
    let own = &real.variables["PRACTICE_DATABASE_URL"];
    let mut database = PgConnection::connect(own).await.unwrap();
    for statement in [
        "CREATE TABLE mine ()",
        "CREATE TABLE symbolon.mine ()",
        "CREATE TEMPORARY TABLE mine ()",
        "CREATE SCHEMA mine",
        "ALTER TABLE plans ADD COLUMN mine int",
        "DROP TABLE symbolon.outbox",
        "TRUNCATE symbolon.outcomes",
        "DELETE FROM symbolon.context_migrations",
    ] {
        let error = sqlx::raw_sql(statement).execute(&mut database).await.unwrap_err();
        assert_eq!(error.as_database_error().unwrap().code().as_deref(), Some("42501"), "{statement}");
    }
    let mut other = url::Url::parse(own).unwrap();
    other.set_path(&real.deployment.principal("catalog"));
    assert!(PgConnection::connect(other.as_str()).await.unwrap_err().to_string().contains("permission denied"));
}

#[tokio::test]
async fn a_service_refuses_a_missing_or_altered_migration_but_not_a_newer_one() {
    let real = Real::testbed().await;
    real.execute("INSERT INTO symbolon.context_migrations VALUES ('0002_newer.sql', '')").await;
    real.start(testbed::service(&Probe::new())).await.stop().await;

    real.execute("DELETE FROM symbolon.context_migrations; UPDATE symbolon.runtime_migrations SET checksum = '' WHERE name = 'tables/commands.sql'").await;
    let error = testbed::service(&Probe::new()).start(real.settings(&TESTBED)).await.err().unwrap();
    let [altered, missing] = error.problems() else { panic!("{error}") };
    assert!(
        altered.contains("was altered")
            && missing.contains("`0001_counters.sql` has not been applied; run `symbolon-admin migrate`")
    );
}

#[tokio::test]
async fn without_a_services_folder_or_its_migrations_nothing_is_called_up_to_date() {
    let real = scratch_project();
    assert_eq!(admin(&real, &["migrate"]).await.0, 0);
    for (removed, cause) in [("testbed/migrations", "`migrations/` is missing"), ("testbed", "folders are missing")] {
        fs::remove_dir_all(real.scratch.path().join(removed)).unwrap();
        for arguments in [&["migrate"][..], &["migrate", "--check"]] {
            let (code, report) = admin(&real, arguments).await;
            assert!(code == 2 && report.contains(cause), "{report}");
        }
    }
    assert_eq!(admin(&real, &["migrate", "--export"]).await.0, 2);
}
