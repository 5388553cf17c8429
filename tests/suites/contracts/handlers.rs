//! A handler as a service developer writes it, behind its generated registration.

use std::task::{Context, Poll, Waker};

use practice_messaging::codec::{decode, encode};
use practice_model::SavePlanHandler;
use practice_model::v1::*;
use symbolon_core::staged::Change;
use symbolon_core::{Actor, Aggregate, Code, CommandContext, HandlerError, QueryContext, Refusal, Repository};
use symbolon_wire::Failure;

#[derive(Clone, Debug, PartialEq)]
struct Notes(Option<String>);

impl Aggregate for Notes {
    const NAME: &'static str = "notes";
}

struct SavePlanUseCase;

impl SavePlanHandler for SavePlanUseCase {
    type Aggregate = Notes;

    async fn save_plan(
        &self,
        cx: &CommandContext,
        plan: &mut Repository<Notes>,
        command: SavePlan,
    ) -> Result<PlanReceipt, HandlerError<SavePlanRejection>> {
        let teacher = cx.require_actor()?;
        if !command.items.is_empty() {
            return Err(SavePlanRejection::UnknownExercise.into());
        }
        plan.save(Notes(command.note));
        plan.record(PlanSaved { teacher_id: teacher.id.clone(), student_id: command.student_id });
        Ok(PlanReceipt { plan_id: cx.aggregate_id.clone(), revision: plan.next_version() })
    }
}

fn decide(actor: Option<&str>, plan: &mut Repository<Notes>, command: Vec<u8>) -> Result<PlanReceipt, Failure> {
    let request = QueryContext { actor: actor.map(Actor::new), ..Default::default() };
    let cx = CommandContext { request, aggregate_id: "plan-1".to_owned(), ..Default::default() };
    let registration = practice_messaging::save_plan(SavePlanUseCase, ());
    let mut decision = registration.handler.decide(&cx, plan, command.into());
    let Poll::Ready(result) = decision.as_mut().poll(&mut Context::from_waker(Waker::noop())) else {
        panic!("nothing here waits")
    };
    result.map(|response| decode(&response).unwrap())
}

fn refusal(actor: Option<&str>, command: Vec<u8>) -> Refusal {
    match decide(actor, &mut Repository::new(None, 0), command) {
        Err(Failure::Refused(refusal)) => refusal,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_decision_stages_state_and_facts() {
    let mut plan = Repository::new(None, 4);
    let command = SavePlan { student_id: "s".to_owned(), note: Some("scales".to_owned()), ..Default::default() };
    assert_eq!(
        decide(Some("t"), &mut plan, encode(command).unwrap()).unwrap(),
        PlanReceipt { plan_id: "plan-1".to_owned(), revision: 5 }
    );

    let mut decision = plan.into_decision();
    assert_eq!(decision.change, Change::Save(Notes(Some("scales".to_owned()))));
    let fact = decision.messages.facts.remove(0);
    let kind = &practice_messaging::kinds::PLAN_SAVED.kind;
    assert_eq!((fact.key, (kind.encode_staged)(fact.message).unwrap()), (kind.key, b"\x0a\x01t\x12\x01s".to_vec()));
}

#[test]
fn each_way_of_saying_no_reaches_the_caller() {
    assert_eq!(refusal(None, encode(SavePlan::default()).unwrap()).code, Code::PermissionDenied);
    let rejected =
        refusal(Some("t"), encode(SavePlan { items: vec![PlanItem::default()], ..Default::default() }).unwrap());
    assert_eq!((rejected.code, &*rejected.reason), (Code::Rejected, "SAVE_PLAN_REJECTION_UNKNOWN_EXERCISE"));
    let invalid = refusal(Some("t"), Vec::new());
    assert_eq!((invalid.code, &*invalid.field), (Code::InvalidArgument, "student_id"));
}

#[test]
fn an_oversized_version_is_a_fault_and_no_answer() {
    let result = decide(Some("t"), &mut Repository::new(None, 1 << 53), encode(SavePlan::default()).unwrap());
    assert!(
        matches!(&result, Err(Failure::Fault(fault)) if !fault.is_passing() && fault.to_string().contains("revision")),
        "{result:?}"
    );
}
