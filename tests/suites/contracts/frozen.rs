//! Bytes that stock Protobuf made. Whatever is queued or stored must read the same in every release.

use std::fmt::Debug;

use catalog_messaging::kinds as catalog;
use catalog_model::v1::*;
use estimates_messaging::kinds as estimates;
use estimates_model::v1::*;
use practice_messaging::kinds as practice;
use practice_model::v1::*;
use prost::Message;
use shared_model::common::v1::Difficulty;
use symbolon_core::{Code, Refusal, Timestamp};
use symbolon_wire::envelope::{self, open, seal, seal_refusal};
use symbolon_wire::metadata::*;
use symbolon_wire::{Bytes, Checked, Invalid, Kind, Typed, decode, encode};

const REQUEST_ID: &str = "0b9c2f6e-7d1a-4c53-9e0f-5a8b6c4d2e10";

fn frozen(name: &str) -> Bytes {
    let hex = include_str!("frozen.txt").lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).unwrap();
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn time(seconds: i64, nanos: u32) -> Timestamp {
    Timestamp::from_timestamp(seconds, nanos).unwrap()
}

fn query() -> QueryMetadata {
    QueryMetadata {
        request_id: REQUEST_ID.into(),
        deadline: Some(wire_time(time(1_800_000_000, 5))),
        actor_id: Some("teacher-7".into()),
        correlation_id: "c".into(),
        actor_roles: vec!["editor".into()],
    }
}

fn command() -> CommandMetadata {
    CommandMetadata {
        command_id: "6f1d3b52-90c4-4e7a-8b21-d0c5e9a7f344".into(),
        aggregate_id: "a-1".into(),
        expected_version: Some(0),
        visibility: 1,
        issued_at: Some(wire_time(time(1_799_999_990, 0))),
        causation_id: "cause".into(),
        ..CommandMetadata::decode(&*query().encode_to_vec()).unwrap()
    }
}

fn sent<W, Response, Rejection, Metadata>(
    envelope: &str,
    typed: &Typed<W, Response, Rejection>,
    metadata: Metadata,
    message: W::Plain,
) where
    W: Checked<Plain: Debug + PartialEq> + Message + Default,
    Metadata: Message + Default + Debug + PartialEq,
{
    let kind = &typed.kind;
    let bytes = frozen(&format!("{envelope}.{}", typed.kind.name));
    let opened = open::<Metadata>(bytes.clone(), |number| number == kind.number).unwrap();
    assert_eq!(opened.metadata, metadata);
    assert_eq!(decode::<W>(opened.member.unwrap().1).unwrap(), message);
    assert_eq!(seal(&metadata, kind.number, &encode::<W>(message).unwrap()), bytes);
}

fn replied<W, Response, Rejection>(envelope: &str, typed: &Typed<W, Response, Rejection>, response: Response::Plain)
where
    Response: Checked<Plain: Debug + PartialEq> + Message + Default,
{
    let bytes = frozen(&format!("{envelope}.{}", typed.kind.name));
    let (metadata, answer) = open_reply(bytes.clone(), &typed.kind).unwrap();
    assert_eq!(metadata, ReplyMetadata { request_id: REQUEST_ID.into(), version: Some(3) });
    assert_eq!(decode::<Response>(answer.unwrap()).unwrap(), response);
    assert_eq!(seal(&metadata, typed.kind.reply_number, &encode::<Response>(response).unwrap()), bytes);
}

#[test]
fn catalog_and_estimates() {
    let title = "Scales".to_owned();
    let difficulty = Difficulty::Advanced;
    let exercise = Exercise { id: "e-1".into(), revision: 3, title: title.clone(), difficulty, retired: true };
    sent("CatalogQuery", &catalog::GET_EXERCISE, query(), GetExercise { id: "e-1".into() });
    sent("CatalogCommand", &catalog::PUBLISH_EXERCISE, command(), PublishExercise { title, difficulty });
    sent("CatalogCommand", &catalog::RETIRE_EXERCISE, command(), RetireExercise {});
    replied("CatalogReply", &catalog::GET_EXERCISE, exercise.clone());
    replied("CatalogReply", &catalog::PUBLISH_EXERCISE, exercise.clone());
    replied("CatalogReply", &catalog::RETIRE_EXERCISE, exercise);
    sent(
        "EstimatesQuery",
        &estimates::ESTIMATE_PRACTICE,
        query(),
        EstimatePractice { difficulty: Difficulty::Unspecified, repetitions: 4 },
    );
    replied("EstimatesReply", &estimates::ESTIMATE_PRACTICE, Estimate { minutes: 20 });
}

#[test]
fn practice() {
    let items = vec![PlanItem { exercise_id: "e-1".into(), exercise_revision: 0, minutes: 10 }];
    let note = Some(String::new());
    let teacher_id = "t".to_owned();
    let student_id = "s".to_owned();
    let saved_at = time(1_800_000_000, 0);
    let plan = Plan {
        id: "p-1".into(),
        revision: 3,
        teacher_id,
        student_id,
        items: items.clone(),
        note: note.clone(),
        saved_at,
    };
    sent("PracticeQuery", &practice::GET_PLAN, query(), GetPlan { id: "p-1".into() });
    sent(
        "PracticeQuery",
        &practice::LIST_PLANS,
        query(),
        ListPlans { student_id: Some("s".into()), ..Default::default() },
    );
    sent("PracticeCommand", &practice::SAVE_PLAN, command(), SavePlan { student_id: "s".into(), items, note });
    sent("PracticeCommand", &practice::ADD_TO_ROSTER, command(), AddToRoster { plan_id: "p-1".into() });
    replied("PracticeReply", &practice::GET_PLAN, plan.clone());
    replied("PracticeReply", &practice::LIST_PLANS, PlanList { plans: vec![plan], next_page_token: None });
    replied("PracticeReply", &practice::SAVE_PLAN, PlanReceipt { plan_id: "p-1".into(), revision: 3 });
    let metadata = EventMetadata {
        event_id: "e".into(),
        occurred_at: Some(wire_time(saved_at)),
        stream: "plan".into(),
        aggregate_id: "a-1".into(),
        revision: 3,
        index: 1,
        correlation_id: "c".into(),
        causation_id: "cause".into(),
        visibility: 2,
        epoch: 0,
    };
    sent(
        "PracticeEvent",
        &practice::PLAN_RECORDED,
        metadata,
        PlanRecorded { teacher_id: "t".into(), student_id: "s".into(), note: None },
    );
}

#[test]
fn an_error_reply() {
    let bytes = frozen("PracticeReply.error");
    let refusal = open_reply(bytes.clone(), &practice::SAVE_PLAN.kind).unwrap().1.unwrap_err();
    assert_eq!(
        (refusal.code, refusal.to_string()),
        (Code::Rejected, "REJECTED: SAVE_PLAN_REJECTION_STALE_CATALOG: items[0]: m".into())
    );
    assert_eq!(seal_refusal(REQUEST_ID.into(), refusal), bytes);
}

#[test]
fn a_reply_holds_exactly_its_own_response() {
    let own = frozen("PracticeReply.get_plan");
    let other = frozen("PracticeReply.list_plans");
    let reads = |parts: &[&[u8]]| open_reply(parts.concat().into(), &practice::GET_PLAN.kind).is_ok();
    assert!(reads(&[&own, &[0xa2, 0x1f, 1, b'x', 0x98, 0x1f, 7]]), "unknown fields are skipped");
    assert!(
        !reads(&[&other]) && !reads(&[&other, &own]) && !reads(&[&own, &frozen("PracticeReply.error")]) && !reads(&[])
    );
    assert!((1..own.len()).all(|length| !reads(&[&own[..length]])), "a truncated reply was read");
}

fn open_reply(body: Bytes, kind: &Kind) -> Result<(ReplyMetadata, Result<Bytes, Refusal>), Invalid> {
    let responses = Vec::from_iter(kind.owner.kinds.iter().map(|kind| kind.reply_number));
    envelope::open_reply(body, kind.reply_number, &responses)
}
