//! The classroom's whole process: from the catalog, through a saved plan, to its notices.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use catalog_model::CatalogCommands;
use catalog_model::v1::{PublishExercise, RetireExercise};
use notifications::application::{Notice, Recipient};
use practice_messaging::kinds::{ADD_TO_ROSTER, PLAN_RECORDED, PLAN_SAVED, SAVE_PLAN};
use practice_model::PracticeCommands;
use practice_model::v1::{PlanItem, SavePlan, SavePlanRejection::*};
use rustix::process::Signal;
use serde_json::json;
use symbolon_core::{Actor, BoxFuture, CallError, Fault, Uuid};
use symbolon_engine::ports::{Message, Published};
use symbolon_runtime::Service;
use symbolon_testkit::{Disturbance, System};
use symbolon_tests::real::Real;
use symbolon_tests::{eventually, soon};

use crate::conformance::World;
use crate::realtime::Centrifugo;
use crate::support::*;

const DAY: Duration = Duration::from_secs(86_400);

#[derive(Default)]
struct Inbox(Mutex<Vec<(Uuid, Notice)>>);

impl Recipient for Inbox {
    fn deliver(&self, key: Uuid, notice: Notice) -> BoxFuture<'_, Result<(), Fault>> {
        self.0.lock().unwrap().push((key, notice));
        Box::pin(async { Ok(()) })
    }
}

impl Inbox {
    fn plans(&self, kind: &str) -> Vec<String> {
        self.0
            .lock()
            .unwrap()
            .iter()
            .filter(|(_, notice)| notice.kind == kind)
            .map(|(_, notice)| notice.plan_id.clone())
            .collect()
    }
}

async fn classroom(system: &mut System) -> (Arc<Inbox>, catalog_messaging::Client, practice_messaging::Client) {
    let inbox = Arc::new(Inbox::default());
    for service in [catalog::service(), practice::service(), practice::service(), notifications::service(inbox.clone())]
    {
        system.start(service).await;
    }
    let api = system.caller(api_context::MANIFEST).await;
    (inbox, catalog_messaging::Client::new(Arc::clone(&api)), practice_messaging::Client::new(api))
}

async fn save(
    practice: &practice_messaging::Client,
    id: &str,
    pins: &[(&str, u64)],
) -> Result<u64, CallError<practice_model::v1::SavePlanRejection>> {
    let items = pins.iter().map(|(id, revision)| PlanItem {
        exercise_id: (*id).into(),
        exercise_revision: *revision,
        minutes: 5,
    });
    let plan = SavePlan { student_id: "sam".into(), items: items.collect(), note: Some("a private note".into()) };
    Ok(practice.save_plan(call().acting_as(Actor::new("ada")).to(id), plan).await?.version)
}

fn scales() -> PublishExercise {
    PublishExercise { title: "Scales".into(), ..Default::default() }
}

#[tokio::test]
async fn plans_pin_the_catalog_and_are_followed_up() {
    let mut system = System::new();
    let (inbox, catalog, practice) = classroom(&mut system).await;
    for id in ["scales", "scales", "old"] {
        catalog.publish_exercise(call().to(id), scales()).await.unwrap();
    }
    catalog.retire_exercise(call().to("old"), RetireExercise {}).await.unwrap();
    system.settle().await;
    for (pin, reason) in [
        (("other", 1), UnknownExercise),
        (("scales", 1), StaleCatalog),
        (("scales", 3), StaleCatalog),
        (("old", 2), StaleCatalog),
    ] {
        assert_eq!(save(&practice, "p", &[("scales", 2), pin]).await, Err(CallError::Rejected(reason)));
    }
    for id in ["p", "q"] {
        assert_eq!(save(&practice, id, &[("scales", 2)]).await, Ok(1));
    }
    system.advance(DAY).await;
    save(&practice, "q", &[]).await.unwrap();
    system.advance(DAY * 6 - Duration::from_secs(1)).await;
    assert_eq!((inbox.plans("plan_saved").concat(), inbox.plans("plan_review_due").len()), ("pqq".to_owned(), 0));
    assert_eq!(
        (&*system.realtime()[2].channel, &system.realtime()[2].data),
        ("plans:ada", &json!({"planId": "q", "revision": 2}))
    );

    system.advance(Duration::from_secs(1)).await;
    assert_eq!(inbox.plans("plan_review_due"), ["p"]);
    system.advance(DAY).await;
    assert_eq!((inbox.plans("plan_review_due").concat(), system.dead_letters()), ("pq".to_owned(), 0));
}

/// The order in which the notices came.
fn disturbed_run(seed: u64) -> Vec<String> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut system = System::new();
        let (inbox, _, practice) = classroom(&mut system).await;
        system.disturb(Disturbance::seeded(seed));
        let ids: Vec<String> = (0..20).map(|n| n.to_string()).collect();
        for saved in futures_util::future::join_all(ids.iter().map(|id| save(&practice, id, &[]))).await {
            assert_eq!(saved, Ok(1), "seed {seed}");
        }
        system.advance(Duration::from_secs(600)).await;
        let keys: HashSet<Uuid> = inbox.0.lock().unwrap().iter().map(|(key, _)| *key).collect();
        let plans: HashSet<String> = inbox.plans("plan_saved").into_iter().collect();
        assert_eq!(
            (keys.len(), plans.len(), system.realtime().len(), system.dead_letters()),
            (20, 20, 20, 0),
            "seed {seed}"
        );
        inbox.plans("plan_saved")
    })
}

#[test]
fn a_disturbed_classroom_loses_and_doubles_nothing_and_repeats_from_its_seed() {
    let runs: Vec<_> = (0..10).map(disturbed_run).collect();
    assert_eq!(runs, Vec::from_iter((0..10).map(disturbed_run)));
    assert_ne!(runs[0], runs[1]);
}

#[tokio::test]
async fn one_trace_follows_a_command_through_its_outbox_to_the_effect() {
    let (posted, mut posts) = tokio::sync::mpsc::unbounded_channel();
    let (exported, mut exports) = tokio::sync::mpsc::unbounded_channel();
    let has_failed = Arc::new(std::sync::atomic::AtomicBool::new(false));
    let hook = async move |headers: HeaderMap, body: String| {
        posted.send((headers, body)).unwrap();
        if has_failed.swap(true, std::sync::atomic::Ordering::SeqCst) {
            StatusCode::NO_CONTENT
        } else {
            StatusCode::BAD_GATEWAY
        }
    };
    let collect = async move |body: axum::body::Bytes| exported.send(body).unwrap();
    let url = serve(
        axum::Router::new().route("/hook", axum::routing::post(hook)).route("/v1/traces", axum::routing::post(collect)),
    )
    .await;
    let mut real = Real::classroom().await;
    let centrifugo = Centrifugo::stand_in().await;
    centrifugo.give_to(&mut real, "practice");
    real.variables.extend([
        ("NOTIFICATIONS_WEBHOOK_URL".into(), format!("{url}/hook")),
        ("OTEL_EXPORTER_OTLP_ENDPOINT".into(), url),
    ]);
    let _catalog = real.start(catalog::service()).await;
    let mut services = [Process::ready(&real, "practice").await, Process::ready(&real, "notifications").await];
    let world = World::Real(Box::new(real));
    let World::Real(real) = &world else { unreachable!() };

    let trace_id = "5a".repeat(16);
    let request = Raw::new("api", &SAVE_PLAN.kind, "", now()).with(|raw| {
        raw.payload =
            practice_messaging::codec::encode(SavePlan { student_id: "sam".into(), ..Default::default() }).unwrap();
        raw.metadata = symbolon_wire::metadata::CommandMetadata {
            request_id: raw.metadata.request_id.clone(),
            aggregate_id: "p".into(),
            actor_id: Some("ada".into()),
            ..Raw::bump("", now(), Default::default()).metadata
        };
        raw.message.headers.insert("traceparent".into(), format!("00-{trace_id}-{}-01", "6b".repeat(8)));
    });
    publish(&*world.broker(&api_context::MANIFEST), request.sealed()).await;
    let first = soon("a notice", posts.recv()).await.unwrap();
    let second = soon("its retry", posts.recv()).await.unwrap();
    assert_eq!((&first.0["idempotency-key"], &first.1), (&second.0["idempotency-key"], &second.1));
    assert!(
        second.0["traceparent"].to_str().unwrap().contains(&trace_id) && second.1.contains(r#""plan_id":"p""#),
        "{second:?}"
    );
    eventually("the roster", async || {
        real.number("practice", "SELECT count(*) FROM rosters WHERE plan_ids = '{p}'").await == 1
    })
    .await;
    eventually("the browser", async || {
        centrifugo.history("plans:ada").await == [json!({"planId": "p", "revision": 1})]
    })
    .await;

    for service in &mut services {
        service.signal(Signal::TERM);
        service.exit().await;
    }
    let exports: Vec<u8> = std::iter::from_fn(|| exports.try_recv().ok()).flatten().collect();
    // Two commands, practice's four subscriptions, and two attempts at the effect.
    assert_eq!(exports.windows(17).filter(|bytes| bytes[0] == 16 && bytes[1..] == [0x5a; 16]).count(), 8);
}

#[tokio::test]
async fn a_pin_is_checked_inside_the_commit() {
    let real = Real::classroom().await;
    let _catalog = real.start(catalog::service()).await;
    let service = real.start(practice::service()).await;
    let api = real.start(Service::builder(api_context::MANIFEST)).await;
    let catalog = catalog_messaging::Client::new(api.transport());
    let practice = practice_messaging::Client::new(api.transport());
    catalog.publish_exercise(call().to("scales"), scales()).await.unwrap();
    counts(&service, "subscriptions_total", "copy_published", 1).await;
    assert_eq!(save(&practice, "p", &[("scales", 1)]).await, Ok(1));

    // The handler reads the old revision, and the commit meets the new one.
    let mut projection = real.database("practice").await;
    sqlx::raw_sql("BEGIN; UPDATE known_exercises SET revision = 2").execute(&mut projection).await.unwrap();
    let (saved, ()) = tokio::join!(save(&practice, "p", &[("scales", 1)]), async {
        let waiting =
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        eventually("the commit to wait", async || real.number("practice", waiting).await > 0).await;
        sqlx::raw_sql("COMMIT").execute(&mut projection).await.unwrap();
    });
    assert_eq!(saved, Err(CallError::Rejected(StaleCatalog)));
}

#[tokio::test]
async fn a_private_message_neither_enters_nor_leaves_its_owner() {
    let world = World::Real(Box::new(Real::classroom().await));
    let inbox = Arc::new(Inbox::default());
    let practice = world.start(practice::service()).await;
    let notifications = world.start(notifications::service(inbox.clone())).await;
    let api = world.broker(&api_context::MANIFEST);
    let owner = world.broker(&practice_context::MANIFEST);

    let private = Raw::new("api", &ADD_TO_ROSTER.kind, "", now()).with(|raw| raw.metadata.visibility = 2).sealed();
    assert_ne!(api.publish(private.clone()).await, Published::Routed);
    publish(&*api, Message { routing_key: SAVE_PLAN.kind.key.into(), ..private }).await;
    counts(&practice, "messages_refused_total", "not_granted", 1).await;

    let fact = RawEvent::new(&PLAN_RECORDED.kind, Vec::new(), now()).sealed();
    assert_ne!(api.publish(Message { exchange: "api.out".into(), ..fact.clone() }).await, Published::Routed);
    publish(&*owner, Message { routing_key: PLAN_SAVED.kind.key.into(), ..fact }).await;
    counts(&notifications, "messages_refused_total", "wrong_visibility", 1).await;
    assert!(inbox.0.lock().unwrap().is_empty());
}
