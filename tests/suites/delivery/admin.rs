//! `symbolon-admin provision` and `dev`.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use symbolon_admin::credentials::Credentials;
use symbolon_admin::management::URL_VARIABLE;
use symbolon_tests::real::{Real, connect, repository, required};
use symbolon_tests::{eventually, soon};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::*;

/// The exit code, and all that was printed.
pub(crate) async fn admin(real: &Real, arguments: &[&str]) -> (i32, String) {
    let output = real.program("symbolon-admin").args(arguments).output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn bare_testbed() -> Real {
    Real::unprovisioned(&repository().join("tests/owners"), &required(URL_VARIABLE))
}

#[tokio::test]
async fn provisioning_is_idempotent_and_keeps_credentials_private() {
    let real = bare_testbed();
    let credentials = real.credentials();
    let vhost = &real.deployment.name;
    let provision = ["provision", "--credentials", credentials.path().to_str().unwrap()];
    let (code, report) = admin(&real, &["provision", "--check"]).await;
    assert!(code == 1 && report.contains("the queue `testbed.queries` is missing"), "{report}");
    assert!(real.api.get(&["vhosts", vhost]).await.is_err(), "--check changed something");

    let (code, printed) = admin(&real, &provision).await;
    let variables = credentials.read().unwrap();
    assert_eq!(
        (code, variables.len(), credentials.path().metadata().unwrap().permissions().mode() & 0o777),
        (0, 4, 0o600),
        "{printed}"
    );
    assert!(variables.values().all(|url| !printed.contains(url::Url::parse(url).unwrap().password().unwrap())));
    assert!(!real.api.get(&["users"]).await.unwrap().to_string().contains(&format!("symbolon-setup.{vhost}")));

    assert_eq!(admin(&real, &provision).await, (0, format!("The virtual host `{vhost}` matches the plan.\n")));
    assert_eq!(credentials.read().unwrap(), variables);
    connect(&variables["TESTBED_BROKER_URL"]).await;
}

#[tokio::test]
async fn what_was_changed_by_hand_is_reported_and_mended_and_no_message_is_lost() {
    let mut real = Real::testbed().await;
    let vhost = real.deployment.name.clone();
    let user = real.deployment.principal("testbed_peer");
    let stranger = real.deployment.principal("gone");
    let inspector = real.channel("inspector").await;
    let everything = json!({"configure": ".*", "write": ".*", "read": ".*"});
    inspector
        .queue_declare("catch-all".into(), lapin::options::QueueDeclareOptions::durable(), Default::default())
        .await
        .unwrap();
    inspector
        .queue_bind("catch-all".into(), "testbed_peer.out".into(), "#".into(), Default::default(), Default::default())
        .await
        .unwrap();
    let request = Raw::echo("testbed_peer");
    request.publish(&inspector, request.properties()).await.unwrap();
    real.api.put(&["permissions", &vhost, &user], everything.clone()).await.unwrap();
    real.api.delete(&["topic-permissions", &vhost, &user, "testbed.replies"]).await.unwrap();
    real.api
        .put(&["topic-permissions", &vhost, &user], json!({"exchange": "amq.topic", "write": ".*", "read": ".*"}))
        .await
        .unwrap();
    let hash = &real.api.get(&["users", &user]).await.unwrap()["password_hash"];
    real.api.put(&["users", &user], json!({"password_hash": hash, "tags": "impersonator"})).await.unwrap();
    real.api.put(&["users", &stranger], json!({"password": "p", "tags": ""})).await.unwrap();
    real.api.put(&["permissions", &vhost, &stranger], everything).await.unwrap();

    let (code, report) = admin(&real, &["provision", "--check"]).await;
    assert_eq!((code, report.lines().count()), (1, 7), "{report}");
    assert_eq!(real.provision().await.len(), 6);
    let (code, report) = admin(&real, &["provision", "--check"]).await;
    assert!(code == 0 && report.contains("`catch-all` is not in the plan. It is kept"), "{report}");
    assert_eq!((real.depth("catch-all").await, real.depth("testbed.queries").await), (1, 1));
    real.connect("testbed_peer").await;

    // An import would pass over this in silence.
    real.deployment.plan.queues[0].arguments.insert("x-delivery-limit".into(), json!(3));
    let (differences, _) = symbolon_admin::provision::check(&real.api, &real.deployment).await.unwrap();
    assert!(differences.len() == 1 && differences[0].to_string().contains("has other arguments"));
}

#[tokio::test]
async fn exported_definitions_are_the_plan() {
    let real = bare_testbed();
    let exported =
        real.program("symbolon-admin").args(["provision", "--export"]).env_remove(URL_VARIABLE).output().await.unwrap();
    for user in &real.deployment.plan.users {
        real.api
            .put(&["users", &real.deployment.principal(&user.context)], json!({"password": "p", "tags": ""}))
            .await
            .unwrap();
    }
    real.api.post(&["definitions"], serde_json::from_slice::<Value>(&exported.stdout).unwrap()).await.unwrap();
    assert_eq!(admin(&real, &["provision", "--check"]).await.0, 0);
}

#[tokio::test]
async fn a_wrong_administrators_password_is_not_shown() {
    let real = bare_testbed();
    let mut url = url::Url::parse(&real.variables[URL_VARIABLE]).unwrap();
    url.set_password(Some("hunter2")).unwrap();
    let output =
        real.program("symbolon-admin").arg("provision").env(URL_VARIABLE, url.as_str()).output().await.unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(2) && error.contains("refused") && !error.contains("hunter2"), "{error}");
}

fn dev(real: &Real) -> tokio::process::Command {
    let mut command = real.program("symbolon-admin");
    command.env("PATH", required("PATH")).env_remove("SYMBOLON_CA_FILE").arg("dev");
    command
}

async fn ports_close(urls: &[&str]) {
    for url in urls {
        let port = url::Url::parse(url).unwrap().port().unwrap();
        eventually("a server to stop", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_err())
            .await;
    }
}

#[tokio::test]
async fn dev_runs_a_command_passes_its_status_on_and_leaves_nothing() {
    let real = bare_testbed();
    let script = "echo $TESTBED_DATABASE_URL $TESTBED_BROKER_URL $SYMBOLON_BROKER_ADMIN_URL $SYMBOLON_DATABASE_ADMIN_URL tcp://$TESTBED_HEALTH_ADDR; sleep 600 & exit 7";
    // The output ends only when the command's own child has gone too.
    let output = soon("dev", dev(&real).args(["--", "sh", "-c", script]).output()).await.unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let urls: Vec<&str> = printed.split_whitespace().collect();
    assert_eq!((output.status.code(), urls.len()), (Some(7), 5), "{}", String::from_utf8_lossy(&output.stderr));
    ports_close(&urls).await;
}

#[tokio::test]
async fn dev_alone_writes_an_ignored_file_and_stops_on_ctrl_c() {
    let real = bare_testbed();
    let project = real.scratch.path();
    std::fs::create_dir_all(project.join("generated/broker")).unwrap();
    std::fs::write(project.join(symbolon_wire::plan::PATH), serde_json::to_vec(&real.deployment.plan).unwrap())
        .unwrap();
    let mut child = dev(&real).arg("-C").arg(project).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    while !soon("dev", lines.next_line()).await.unwrap().unwrap().starts_with("Ready") {}

    let file = Credentials::in_project(project, "dev");
    let variables = file.read().unwrap();
    assert_eq!(std::fs::read_to_string(project.join(".symbolon/.gitignore")).unwrap(), "*\n");
    connect(&variables["TESTBED_BROKER_URL"]).await;
    kill_process(Pid::from_raw(child.id().unwrap().cast_signed()).unwrap(), Signal::INT).unwrap();
    assert!(soon("dev to end", child.wait()).await.unwrap().success() && !file.path().exists());
    ports_close(&["TESTBED_BROKER_URL", "SYMBOLON_DATABASE_ADMIN_URL"].map(|name| variables[name].as_str())).await;
}
