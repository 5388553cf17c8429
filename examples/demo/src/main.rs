//! The classroom on private servers, with things going wrong. Each step checks what it shows.
#![allow(clippy::print_stdout)]

use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::http::StatusCode;
use catalog_model::CatalogCommands;
use catalog_model::v1::PublishExercise;
use practice_model::PracticeCommands;
use practice_model::v1::{PlanItem, SavePlan, SavePlanRejection};
use symbolon_admin::dev::{Postgres, RabbitMq};
use symbolon_core::{Actor, Call, CallError, CommandCall};
use symbolon_runtime::Service;
use symbolon_tests::eventually;
use symbolon_tests::proxy::Proxy;
use symbolon_tests::real::{Real, repository};
use tokio::process::{Child, Command};
use tokio::sync::watch;

/// This program also runs as each service, and as `symbolon-admin`.
const PART: &str = "SYMBOLON_DEMO_PART";

#[tokio::main]
async fn main() -> Result<ExitCode> {
    match std::env::var(PART).as_deref() {
        Ok("admin") => return Ok(symbolon_admin::run().await),
        Ok("practice") => practice::service().run().await?,
        _ => show().await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn part(real: &Real, name: &str) -> Result<Command> {
    let mut command = real.command(std::env::current_exe()?);
    command.env(PART, name).stderr(Stdio::null());
    Ok(command)
}

fn plan(exercise_revision: u64) -> SavePlan {
    let items = vec![PlanItem { exercise_id: "scales".into(), exercise_revision, minutes: 10 }];
    SavePlan { student_id: "student-1".into(), items, note: None }
}

fn as_teacher(call: Call, plan: &str) -> CommandCall {
    call.acting_as(Actor::new("teacher-1")).to(plan)
}

async fn show() -> Result<()> {
    println!("Starting a private RabbitMQ and PostgreSQL, and the classroom…");
    let (broker, database) = tokio::try_join!(RabbitMq::start(None), Postgres::start(None))?;
    let mut real = Real::on(repository(), &broker.admin_url, &database.admin_url).await;
    let network = Proxy::before(real.variables.entry("API_BROKER_URL".into()).or_default()).await;
    let (webhook, accepted) = webhook().await?;
    let _catalog = real.start(catalog::service()).await;
    let _notifications = real.start(notifications::service(notifications::adaptors::recipient(&webhook)?)).await;
    let mut process: Child = part(&real, "practice")?.spawn()?;
    let api = real.start(Service::builder(api_context::MANIFEST)).await;
    let catalog = catalog_messaging::Client::new(api.transport());
    let practice = practice_messaging::Client::new(api.transport());
    let publish_and_plan = async |id: &str| {
        let exercise = PublishExercise { title: "Scales".into(), ..Default::default() };
        let revision = catalog.publish_exercise(Call::new().to("scales"), exercise).await?.version;
        // Its event takes a moment to reach practice.
        eventually("a plan", async || practice.save_plan(as_teacher(Call::new(), id), plan(revision)).await.is_ok())
            .await;
        anyhow::Ok(())
    };

    println!("\n1. A teacher saves a plan.");
    publish_and_plan("plan-1").await?;
    println!("   Its state, its event and its reply were committed together.");

    println!("\n2. The plan is saved again, and the reply is lost.");
    let call = as_teacher(Call::new(), "plan-1");
    let impatient = as_teacher(Call::new().within(Duration::from_secs(2)), "plan-1").with_id(call.command_id);
    network.hold_answers();
    let lost = practice.save_plan(impatient, plan(1)).await;
    ensure!(matches!(lost, Err(CallError::OutcomeUnknown(_))), "{lost:?}");
    network.cut();
    let version = practice.save_plan(call, plan(1)).await?.version;
    ensure!(version == 2, "it is at version {version}");
    println!("   The outcome was unknown. A retry under the same id got the stored answer: version {version}, not 3.");

    println!("\n3. The exercise changes, and a plan still pins its old revision.");
    publish_and_plan("plan-2").await?;
    let stale = practice.save_plan(as_teacher(Call::new(), "plan-1"), plan(1)).await;
    ensure!(stale == Err(CallError::Rejected(SavePlanRejection::StaleCatalog)), "{stale:?}");
    println!("   {stale:?}");

    println!("\n4. practice is killed, and a plan is sent meanwhile.");
    process.kill().await?;
    let (saved, restarted) = tokio::join!(practice.save_plan(as_teacher(Call::new(), "plan-3"), plan(2)), async {
        eventually("the command to wait", async || real.depth("practice.commands").await > 0).await;
        anyhow::Ok(part(&real, "practice")?.spawn()?)
    });
    process = restarted?;
    println!("   It waited in its queue, and the new process saved it at version {}.", saved?.version);

    println!("\n5. The webhook has refused each notice, so they are dead letters.");
    eventually("four dead letters", async || real.depth("notifications.events.practice.dead").await == 4).await;
    ensure!(part(&real, "admin")?.args(["dead", "list"]).status().await?.success());
    accepted.send_replace(Some(0));
    println!("   It is mended, and `symbolon-admin dead replay` is run.");
    ensure!(part(&real, "admin")?.args(["dead", "replay"]).status().await?.success());
    eventually("the notices", async || *accepted.borrow() == Some(4)).await;
    println!("   The webhook got four notices for four saves.");
    Ok(process.kill().await?)
}

/// Gives its URL, and how many notices it has accepted. While that is `None` it refuses them.
async fn webhook() -> Result<(String, watch::Sender<Option<usize>>)> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let accepted = watch::Sender::new(None);
    let url = format!("http://{}", listener.local_addr()?);
    let count = accepted.clone();
    let receive = async move || match count.send_if_modified(|count| count.as_mut().map(|count| *count += 1).is_some())
    {
        true => StatusCode::OK,
        false => StatusCode::FORBIDDEN,
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
    Ok((url, accepted))
}
