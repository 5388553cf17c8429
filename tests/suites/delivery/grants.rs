//! `migrate` on servers that are not as it left them, or that give an administrator less than a superuser has.

use sqlx::AssertSqlSafe;
use symbolon_admin::credentials::{Credentials, login_url, new_password};
use symbolon_admin::database::URL_VARIABLE;
use symbolon_tests::real::Real;
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{PEER, TESTBED};
use testbed_model::TestbedCommands;
use testbed_model::v1::{Behaviour, BumpRow};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use crate::admin::admin;
use crate::migrations::scratch_project;
use crate::support::*;

#[tokio::test]
async fn a_restore_without_grants_is_found_at_the_start_and_mended_by_migrate() {
    let real = Real::with_listener().await;
    real.execute("CREATE SCHEMA reports; CREATE TABLE reports.daily (id serial)").await;
    let dump = back_up(&real, "testbed", &["--no-owner", "--no-acl"]).await;
    restore(&real, "testbed", &dump).await;
    let name = real.deployment.principal("testbed");
    real.execute(&format!("REVOKE ALL ON DATABASE {name} FROM PUBLIC; GRANT CONNECT ON DATABASE {name} TO {name}"))
        .await;

    let (code, report) = admin(&real, &["migrate", "--check"]).await;
    assert!(code == 1 && report.contains("its rights"), "{report}");
    let error = testbed::service(&Probe::new()).start(real.settings(&TESTBED)).await.err().unwrap();
    assert!(error.to_string().contains("run `symbolon-admin migrate`"), "{error}");

    assert_eq!([admin(&real, &["migrate"]).await.0, admin(&real, &["migrate", "--check"]).await.0], [0, 0]);
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    client.bump_row(call().to("c"), BumpRow { bump: bump(1, Behaviour::Plain) }).await.unwrap();
    real.execute(&format!("SET ROLE {name}; INSERT INTO reports.daily DEFAULT VALUES")).await;
}

#[tokio::test]
async fn a_right_that_a_migration_revoked_stays_revoked() {
    let real = scratch_project();
    let append_only = "CREATE TABLE audit (line text);
        DO $$ BEGIN EXECUTE format('REVOKE UPDATE, DELETE ON audit FROM %I', current_database()); END $$";
    std::fs::write(real.scratch.path().join("testbed/migrations/0002_audit.sql"), append_only).unwrap();
    assert_eq!([admin(&real, &["migrate"]).await.0, admin(&real, &["migrate", "--check"]).await.0], [0, 0]);
    assert_eq!(
        real.number("testbed", "SELECT has_table_privilege(current_database(), 'audit', 'DELETE')::int::bigint").await,
        0
    );
}

/// Before PostgreSQL 15 a new database's `public` is like this one's: a superuser's, and open to all.
#[tokio::test]
async fn an_administrator_who_cannot_close_the_public_schema_is_told_so() {
    let mut real = scratch_project();
    let superuser = real.variables[URL_VARIABLE].clone();
    let database = real.deployment.principal("testbed");
    let password = new_password();
    let administrator = format!("admin_{}", real.deployment.name);
    let mut cluster = real.server().connect(None).await.unwrap();
    for statement in [
        format!("CREATE ROLE {administrator} LOGIN CREATEDB CREATEROLE PASSWORD '{password}'"),
        format!("CREATE DATABASE {database} OWNER {administrator}"),
    ] {
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut cluster).await.unwrap();
    }
    let mut as_superuser = real.database("testbed").await;
    let open =
        format!("ALTER SCHEMA public OWNER TO CURRENT_USER; GRANT ALL ON SCHEMA public TO PUBLIC, {administrator}");
    sqlx::raw_sql(AssertSqlSafe(open)).execute(&mut as_superuser).await.unwrap();
    let url = login_url(&Url::parse(&superuser).unwrap(), &administrator, &password, "postgres").unwrap();
    real.variables.insert(URL_VARIABLE.to_owned(), url.into());

    let (code, report) = admin(&real, &["migrate"]).await;
    assert!(code == 2 && report.contains("have a superuser run"), "{report}");
    assert_eq!(admin(&real, &["migrate", "--check"]).await.0, 1);
    let remedy = &report[report.find("REVOKE").unwrap()..];
    sqlx::raw_sql(AssertSqlSafe(remedy)).execute(&mut as_superuser).await.unwrap();
    let (_, report) = admin(&real, &["migrate"]).await;
    assert!(!report.contains(&format!("`{database}`, whose role can create")), "{report}");
    real.variables.insert(URL_VARIABLE.to_owned(), superuser);
}

/// Stands in for Neon: it turns a statement that holds a password's verifier into one that fails as Neon's does.
async fn refuse_verifiers(mut client: TcpStream, server: (String, u16)) -> std::io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = server.split();
    let requests = async {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = from_client.read(&mut buffer).await? {
            if buffer[..length].windows(15).any(|text| text == b"'SCRAM-SHA-256$") {
                let refusal = b"DO $$ BEGIN RAISE 'Neon only supports being given plaintext passwords'; END $$\0";
                to_server.write_all(&[b"Q", &(refusal.len() as u32 + 4).to_be_bytes()[..], refusal].concat()).await?;
            } else {
                to_server.write_all(&buffer[..length]).await?;
            }
        }
        Ok(())
    };
    tokio::select! {
        sent = requests => sent,
        answered = tokio::io::copy(&mut from_server, &mut to_client) => answered.map(drop),
    }
}

#[tokio::test]
async fn a_server_that_refuses_a_verifier_is_given_the_password() {
    let mut real = scratch_project();
    let mut url = Url::parse(&real.variables[URL_VARIABLE]).unwrap();
    let server = (url.host_str().unwrap().to_owned(), url.port().unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    url.set_query(Some("sslmode=disable"));
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(refuse_verifiers(client, server.clone()));
        }
    });
    let migrated =
        real.program("symbolon-admin").arg("migrate").env(URL_VARIABLE, url.as_str()).output().await.unwrap();
    assert!(migrated.status.success(), "{}", String::from_utf8_lossy(&migrated.stderr));
    real.variables.extend(Credentials::in_project(real.scratch.path(), &real.deployment.name).read().unwrap());
    <sqlx::PgConnection as sqlx::Connection>::connect(&real.variables["TESTBED_DATABASE_URL"]).await.unwrap();
}
