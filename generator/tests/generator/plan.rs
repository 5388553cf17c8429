//! The broker plan grants what `broker.json` says, and nothing more.

use symbolon_wire::plan::{PATH, Plan};

use crate::project::*;

const UUID: &str = "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}";

fn plan(project: &Project) -> Plan {
    project.assert_generates();
    serde_json::from_str(&project.read(PATH)).unwrap()
}

fn routes<'a>(plan: &'a Plan, exchange: &str) -> Vec<(&'a str, &'a str)> {
    let bound = plan.bindings.iter().filter(|binding| binding.source == exchange);
    bound.map(|binding| (&*binding.routing_key, &*binding.destination)).collect()
}

#[test]
fn an_exchange_leads_only_to_what_was_granted() {
    let expected = [
        ("catalog.view.exercises", "catalog.views"),
        ("practice.event.plan_review_due", "notifications.events.practice"),
        ("practice.event.plan_saved", "notifications.events.practice"),
        ("practice.command.add_to_roster", "practice.commands"),
        ("practice.command.remind_of_plan", "practice.commands"),
        ("practice.event.plan_recorded", "practice.events.practice"),
    ];
    assert_eq!(routes(&plan(&Project::classroom()), "practice.out"), expected);
}

#[test]
fn a_responder_reads_one_queue_and_replies_to_its_callers_alone() {
    let plan = plan(&Project::classroom());
    let user = plan.users.iter().find(|user| user.name == "classroom_estimates").unwrap();
    let rights = &user.permissions;
    assert_eq!(
        [&rights.configure, &rights.write, &rights.read],
        ["(?!)", r"\Aestimates\.replies\z", r"\Aestimates\.queries\z"]
    );
    let topics: Vec<_> =
        user.topic_permissions.iter().map(|topic| [&*topic.exchange, &topic.write, &topic.read]).collect();
    assert_eq!(topics, [["estimates.replies", &format!(r"\Areply\.api\.estimates\.{UUID}\z"), "(?!)"]]);
}

#[test]
fn every_binding_and_dead_letter_has_somewhere_to_go() {
    let plan = plan(&Project::classroom());
    for binding in &plan.bindings {
        assert!(plan.exchanges.iter().any(|exchange| exchange.name == binding.source), "{binding:?}");
        assert!(plan.queues.iter().any(|queue| queue.name == binding.destination), "{binding:?}");
    }
    for queue in
        plan.queues.iter().filter(|queue| ![".queries.dead", ".views.dead"].iter().any(|end| queue.name.ends_with(end)))
    {
        let argument = |name: &str| queue.arguments[name].as_str().unwrap();
        assert_eq!((argument("x-dead-letter-strategy"), argument("x-overflow")), ("at-least-once", "reject-publish"));
        assert!(
            routes(&plan, argument("x-dead-letter-exchange"))
                .iter()
                .any(|(key, _)| *key == argument("x-dead-letter-routing-key"))
        );
    }
}

#[test]
fn what_is_not_deployed_or_has_no_traffic_gets_nothing() {
    let project = Project::classroom();
    project.replace(CATALOGUE, "\"catalog\": {},", "\"idle\": {},");
    let plan = plan(&project);
    assert!(!project.read(PATH).contains("catalog"));
    assert!(project.path("generated/rust/catalog-model/src/lib.rs").exists());
    assert!(plan.users.iter().all(|user| user.context != "idle"));
    let variables: Vec<_> = plan
        .runtime_bindings
        .iter()
        .filter(|binding| binding.context == "idle")
        .map(|binding| &binding.variable)
        .collect();
    assert_eq!(variables, ["IDLE_DATABASE_URL"]);
}
