//! The classroom's services, used as their users would.

use std::sync::Arc;

use catalog::application::RetireExerciseUseCase;
use catalog::domain::Exercise;
use catalog_model::v1::{ExerciseRetired, GetExercise, PublishExercise, RetireExercise};
use catalog_model::{CatalogCommands, CatalogQueries, RetireExerciseHandler};
use estimates_model::EstimatesQueries;
use estimates_model::v1::EstimatePractice;
use practice_model::v1::{GetPlan, ListPlans, PlanItem, SavePlan, SavePlanRejection};
use practice_model::{PracticeCommands, PracticeQueries};
use shared_model::common::v1::Difficulty;
use symbolon_core::{Actor, Call, CallError, Code};
use symbolon_runtime::Service;
use symbolon_testkit::{Given, System};
use symbolon_tests::real::{Real, repository};
use symbolon_wire::Transport;

use crate::admin::admin;
use crate::conformance::refusal;
use crate::support::{Process, call};

#[tokio::test]
async fn estimates_in_the_test_kit() {
    let mut system = System::new();
    system.start(estimates::service()).await;
    let estimates = estimates_messaging::Client::new(system.caller(api_context::MANIFEST).await);
    let estimate = |difficulty, repetitions| {
        estimates.estimate_practice(Call::new(), EstimatePractice { difficulty, repetitions })
    };

    for (difficulty, minutes) in
        [(Difficulty::Beginner, 20), (Difficulty::Intermediate, 40), (Difficulty::Advanced, 60)]
    {
        assert_eq!(estimate(difficulty, 4).await.unwrap().minutes, minutes);
    }
    assert_eq!(refusal(estimate(Difficulty::Unspecified, 1).await).field, "difficulty");
    assert_eq!(refusal(estimate(Difficulty::Advanced, 1 << 52).await).code, Code::Internal);

    let before = system.now();
    system.advance(std::time::Duration::from_secs(86_400)).await;
    assert_eq!(((system.now() - before).num_days(), system.dead_letters()), (1, 0));
}

#[tokio::test]
async fn estimates_from_the_shell_and_from_pika() {
    let real = Real::classroom().await;
    let _estimates = Process::ready(&real, "estimates").await;
    let call = async |caller, json| admin(&real, &["call", "--as", caller, "estimates.estimate_practice", json]).await;
    assert_eq!(
        call("api", r#"{"difficulty": "DIFFICULTY_ADVANCED", "repetitions": 2}"#).await,
        (0, "{\n  \"minutes\": \"30\"\n}\n".to_owned())
    );
    for (caller, json, code, says) in [
        ("api", "{}", 1, "\"field\": \"difficulty\""),
        ("api", r#"{"level": 1}"#, 2, "level"),
        ("catalog", "{}", 2, "may send nothing"),
    ] {
        let (found, printed) = call(caller, json).await;
        assert!(found == code && printed.contains(says), "{printed}");
    }

    let mut pika = real.command(repository().join("target/python/bin/python"));
    let output = pika.arg("tests/python/call_estimates.py").output().await.unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "20\nINTERNAL\n",
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[tokio::test]
async fn one_handler_given_when_then() {
    let scales = Exercise { title: "Scales".into(), level: None, retired: false };
    let retire = async |given: Given<Exercise>| {
        given
            .when(async |cx, exercise| RetireExerciseUseCase.retire_exercise(cx, exercise, RetireExercise {}).await)
            .await
    };
    let then = retire(Given::saved("e", scales.clone(), 3)).await;
    assert_eq!((then.facts::<ExerciseRetired>().len(), then.version, then.result.unwrap().revision), (1, 4, 4));
    let again = retire(Given::saved("e", Exercise { retired: true, ..scales }, 4)).await;
    assert_eq!((again.facts::<ExerciseRetired>().len(), again.version), (0, 4));
    assert!(retire(Given::nothing("e")).await.result.is_err());
}

fn as_teacher(id: &str) -> Call {
    call().acting_as(Actor::new(id))
}

fn plan_for(student_id: &str) -> SavePlan {
    SavePlan { student_id: student_id.into(), ..Default::default() }
}

async fn exercises_and_plans(api: Arc<dyn Transport>) {
    let catalog = catalog_messaging::Client::new(Arc::clone(&api));
    let practice = practice_messaging::Client::new(api);
    let publish = |title: &str| {
        catalog
            .publish_exercise(call().to("e"), PublishExercise { title: title.into(), difficulty: Difficulty::Advanced })
    };
    let get = |id: &str| catalog.get_exercise(call(), GetExercise { id: id.into() });
    assert_eq!(
        [publish("Scales").await.unwrap().version, publish("Arpeggios").await.unwrap().response.revision],
        [1, 2]
    );
    let retired = catalog.retire_exercise(call().to("e").expecting(2), RetireExercise {}).await.unwrap().response;
    assert_eq!(
        (&*retired.title, retired.revision, retired.difficulty, retired.retired),
        ("Arpeggios", 3, Difficulty::Advanced, true)
    );
    assert_eq!(get("e").await.unwrap(), retired);
    assert_eq!([refusal(get("other").await).code, refusal(get("\0").await).code], [Code::NotFound; 2]);

    let saved = practice
        .save_plan(as_teacher("ada").to("p"), SavePlan { note: Some(String::new()), ..plan_for("s") })
        .await
        .unwrap();
    assert_eq!((&*saved.response.plan_id, saved.response.revision, saved.version), ("p", 1, 1));
    let get = |call| practice.get_plan(call, GetPlan { id: "p".into() });
    let plan = get(as_teacher("ada")).await.unwrap();
    assert_eq!((&*plan.teacher_id, &*plan.student_id, plan.note.as_deref(), plan.revision), ("ada", "s", Some(""), 1));
    assert_eq!(
        [refusal(get(as_teacher("bob")).await).code, refusal(get(call()).await).code],
        [Code::NotFound, Code::PermissionDenied]
    );
    for stranger in [as_teacher("bob"), call()] {
        assert_eq!(refusal(practice.save_plan(stranger.to("p"), plan_for("s")).await).code, Code::PermissionDenied);
    }
    let with_item =
        practice.save_plan(as_teacher("ada").to("p"), SavePlan { items: vec![PlanItem::default()], ..plan_for("s") });
    assert_eq!(with_item.await, Err(CallError::Rejected(SavePlanRejection::UnknownExercise)));
}

#[tokio::test]
async fn exercises_and_plans_in_the_test_kit() {
    let mut system = System::new();
    system.start(catalog::service()).await;
    system.start(practice::service()).await;
    exercises_and_plans(system.caller(api_context::MANIFEST).await).await;
}

#[tokio::test]
async fn exercises_and_plans_as_processes() {
    let real = Real::classroom().await;
    let _services = (Process::ready(&real, "catalog").await, Process::ready(&real, "practice").await);
    let api = real.start(Service::builder(api_context::MANIFEST)).await;
    exercises_and_plans(api.transport()).await;

    let practice = practice_messaging::Client::new(api.transport());
    for (teacher, id, student) in
        [("ada", "a", "s"), ("ada", "c", "other"), ("bob", "d", "s"), ("ada", "b", "s"), ("ada", "z", "s")]
    {
        practice.save_plan(as_teacher(teacher).to(id), plan_for(student)).await.unwrap();
    }
    let mut query = ListPlans { student_id: Some("s".into()), page_size: 2, page_token: None };
    let mut pages = Vec::new();
    while pages.is_empty() || query.page_token.is_some() {
        let page = practice.list_plans(as_teacher("ada"), query.clone()).await.unwrap();
        pages.push(page.plans.into_iter().map(|plan| plan.id).collect::<String>());
        query.page_token = page.next_page_token;
    }
    assert_eq!(pages, ["ab", "pz"]);
    assert_eq!(practice.list_plans(as_teacher("ada"), ListPlans::default()).await.unwrap().plans.len(), 5);
    assert_eq!(refusal(practice.list_plans(call(), ListPlans::default()).await).code, Code::PermissionDenied);

    for id in ["long-1", "long-2"] {
        practice
            .save_plan(as_teacher("cy").to(id), SavePlan { note: Some("n".repeat(3 << 20)), ..plan_for("s") })
            .await
            .unwrap();
    }
    let page = practice.list_plans(as_teacher("cy"), ListPlans::default()).await.unwrap();
    assert_eq!((page.plans.len(), page.next_page_token.as_deref()), (1, Some("long-1")));

    let from_the_shell =
        ["call", "--as", "api", "practice.save_plan", r#"{"studentId": "s"}"#, "--aggregate", "p", "--actor", "ada"];
    let (code, printed) = admin(&real, &from_the_shell).await;
    assert!(code == 0 && printed.contains(r#""revision": "2""#), "{printed}");
}
