//! Nothing is decided from a copy that cannot give the right answer.

use catalog_model::CatalogCommands;
use practice_model::v1::{GetPlan, ListPlans, PlanItem, SavePlan};
use practice_model::{PracticeCommands, PracticeQueries};
use symbolon_core::{Actor, Code};
use symbolon_runtime::{Documents, Service};
use symbolon_tests::listener::{self, Copied, TotalsTable, Witness};
use symbolon_tests::real::Real;
use symbolon_tests::{TESTBED, eventually};

use crate::conformance::{World, on_both, refusal};
use crate::support::*;

on_both! {
    with_listener;
    a_reader_must_name_the_stream_of_an_id_that_two_have,
    a_reader_of_a_copy_fails_until_its_first_load,
}

#[tokio::test]
async fn a_plan_waits_for_the_catalog_while_other_work_goes_on() {
    let real = Real::classroom().await;
    let catalog = real.start(catalog::service()).await;
    let api = real.start(Service::builder(api_context::MANIFEST)).await;
    let scales = catalog_model::v1::PublishExercise { title: "Scales".into(), ..Default::default() };
    catalog_messaging::Client::new(api.transport()).publish_exercise(call().to("scales"), scales).await.unwrap();
    take(&real, "practice.events.catalog").await;
    catalog.stop().await;

    let practice = real.start(practice::service()).await;
    let client = practice_messaging::Client::new(api.transport());
    let as_ada = || call().acting_as(Actor::new("ada"));
    let item = PlanItem { exercise_id: "scales".into(), exercise_revision: 1, minutes: 5 };
    let plan = SavePlan { student_id: "sam".into(), items: vec![item], note: None };
    let meanwhile = async {
        let handled =
            |outcome| metric(&practice.metrics(), "messages_total", &format!("save_plan\",outcome=\"{outcome}"));
        // More often than it has attempts.
        eventually("the plan to wait", async || handled("delayed") > 6.0 || handled("REJECTED") > 0.0).await;
        assert_eq!(refusal(client.get_plan(as_ada().once(), GetPlan { id: "p".into() }).await).code, Code::NotFound);
        client.list_plans(as_ada().once(), ListPlans::default()).await.unwrap();
        let (_, readiness) = http(practice.health_addr().unwrap(), "/readyz").await.unwrap();
        assert!(readiness.contains("the copy of `catalog.view.exercises` is not loaded yet"), "{readiness}");
        real.start(catalog::service()).await
    };
    let (saved, _catalog) = tokio::join!(client.save_plan(as_ada().once().to("p"), plan), meanwhile);
    assert_eq!(saved.unwrap().version, 1);
}

async fn a_reader_of_a_copy_fails_until_its_first_load(world: &World) {
    let service = listener::follower(true);
    let followed = service.projected(TotalsTable);
    let other = service.projected::<Copied<false>>(Documents);
    let database = service.database();
    let _consumer = world.start(service).await;
    for fault in [followed.get("c").await.unwrap_err(), database.pool().unwrap_err()] {
        assert!(fault.is_passing() && fault.to_string().contains("is not loaded yet"), "{fault}");
    }
    assert!(other.get("c").await.is_ok());
    let _owner = world.start(symbolon_tests::testbed::service(&symbolon_tests::testbed::Probe::new())).await;
    eventually("the first load", async || followed.get("c").await.is_ok()).await;
}

async fn a_reader_must_name_the_stream_of_an_id_that_two_have(world: &World) {
    let service = listener::service(&Witness::default(), &Witness::default());
    let documents = service.projected::<Copied<false>>(Documents);
    let rows = service.projected(TotalsTable);
    let service = world.start(service).await;
    let in_stream = |stream: &str, total| {
        RawEvent::bumped(total, 1, world.now()).with(|event| event.metadata.stream = stream.into())
    };
    publish(&*world.broker(&TESTBED), in_stream("counter", 1).sealed()).await;
    counts(&service, "subscriptions_total", "OK", 3).await;
    assert_eq!(documents.get("c").await.unwrap().unwrap().state, Copied(1));

    publish(&*world.broker(&TESTBED), in_stream("row", 2).sealed()).await;
    counts(&service, "subscriptions_total", "OK", 6).await;
    for fault in [documents.get("c").await.unwrap_err(), rows.get("c").await.unwrap_err()] {
        assert!(fault.to_string().contains("`testbed.counter` and `testbed.row`"), "{fault}");
    }
    assert_eq!(documents.get_in("testbed.row", "c").await.unwrap().unwrap().state, Copied(2));
    assert_eq!(rows.get_in("counter", "c").await.unwrap().unwrap().state, Copied(1));
    assert_eq!(rows.get_in("other", "c").await.unwrap(), None);
}
