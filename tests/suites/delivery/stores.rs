//! One suite that holds the test kit's store to PostgreSQL's behaviour, on the ports themselves.

use std::sync::Arc;
use std::time::Duration;

use symbolon_core::staged::Change;
use symbolon_core::{Projection, Uuid};
use symbolon_engine::ports::CommitResult::{Committed, LostRace, Refused};
use symbolon_engine::ports::{
    CommandKey, EventCommitResult, FailedAttempt, NewOutcome, NewRow, Outcome, Position, PublishAttempt, ReceiptKey,
    ReplyTerms, Row, StoreError, unstorable,
};
use symbolon_runtime::checkpoints::{FollowRecord, Lease, Range, Repair};
use symbolon_runtime::storage::{Collection, Commit, EventCommit, Loaded, Lookup, Projected, State, Store};
use symbolon_tests::{LISTENER, eventually};

use crate::admin::admin;
use crate::conformance::{World, on_both};

on_both! {
    with_listener;
    each_change_raises_the_version_and_a_stale_one_loses,
    a_command_id_has_one_success_and_one_outcome_for_each_fingerprint,
    a_request_has_one_reply,
    what_cannot_be_stored_is_refused_whole,
    a_load_gives_the_epoch,
    only_the_first_consumption_stages_rows,
    only_a_later_position_changes_a_read_model,
    events_from_before_the_followed_epoch_change_nothing,
    a_repair_needs_the_lease_and_the_position_that_it_saw,
    a_row_is_leased_until_its_attempt_is_recorded,
    only_what_is_older_than_the_retention_period_is_purged,
}

const VIEW: &str = "testbed.view.totals";
const STREAM: &str = "testbed.counter";

fn collection() -> Collection {
    Collection::of_documents("total")
}

fn document(json: &str) -> State {
    State::Document { schema: 1, json: json.to_owned() }
}

fn json(state: State) -> String {
    let State::Document { json, .. } = state else { panic!("it is no document") };
    json
}

fn new_command() -> CommandKey {
    CommandKey { caller: "peer".into(), command_id: Uuid::new_v4(), request_id: Uuid::new_v4() }
}

/// Without a change, it is a rejection.
fn commit(command: &CommandKey, fingerprint: u8, loaded_version: u64, change: Option<Change<State>>) -> Commit {
    let version = change.is_some().then_some(loaded_version + 1);
    let outcome =
        Outcome { fingerprint: vec![fingerprint], payload: "payload".into(), version, answer: "answer".into() };
    Commit {
        collection: collection(),
        aggregate_id: "a".into(),
        command: command.clone(),
        new_outcome: Some(NewOutcome { loaded_version, change, outcome }),
        rows: Vec::new(),
    }
}

async fn load(store: &Store, command: &CommandKey) -> Loaded {
    store
        .load(Lookup { collection: collection(), aggregate_id: "a".into(), command: Some(command.clone()) })
        .await
        .unwrap()
}

fn timer(wait: Duration) -> NewRow {
    let row = Row {
        id: Uuid::new_v4(),
        caller: String::new(),
        routing_key: "key".into(),
        headers: [("name".into(), "value".into())].into(),
        body: "body".into(),
        generation: 0,
    };
    NewRow { row, reply: None, wait: Some(wait) }
}

fn new_receipt() -> ReceiptKey {
    ReceiptKey { id: Uuid::new_v4(), subscription: "copy".into() }
}

fn at(epoch: u64, revision: u64, index: u32) -> Position {
    Position { epoch, revision, index }
}

/// Gives the read model's state afterwards.
async fn project(store: &Store, receipt: ReceiptKey, position: Position, state: Option<&str>) -> Option<String> {
    let change = state.map(document).map_or(Projection::Remove, Projection::Replace);
    let projected = Projected { collection: collection(), stream: STREAM.into(), id: "a".into(), position, change };
    store.commit_event(Arc::new(EventCommit { receipt, rows: Vec::new(), projected: Some(projected) })).await.unwrap();
    store.read_projected(collection(), "a".into()).await.unwrap().pop().map(|found| json(found.state))
}

async fn each_change_raises_the_version_and_a_stale_one_loses(world: &World) {
    let store = world.store(&LISTENER);
    let steps = [(Change::Save(document("1")), Some("1")), (Change::Keep, Some("1")), (Change::Remove, None)];
    for (version, (change, state)) in (0..).zip(steps) {
        assert_eq!(store.commit(commit(&new_command(), 0, version, Some(change))).await.unwrap(), Committed);
        let loaded = load(&*store, &new_command()).await;
        assert_eq!((loaded.version, loaded.state.map(json).as_deref()), (version + 1, state));
    }
    assert_eq!(store.commit(commit(&new_command(), 0, 2, None)).await.unwrap(), LostRace, "a rejection judged it too");

    // PostgreSQL gets these two in one batch.
    let from = async |version| store.commit(commit(&new_command(), 0, version, Some(Change::Keep))).await.unwrap();
    assert_eq!(tokio::join!(from(2), from(3)), (LostRace, Committed));
}

async fn a_command_id_has_one_success_and_one_outcome_for_each_fingerprint(world: &World) {
    let store = world.store(&LISTENER);
    let command = new_command();
    let anothers = CommandKey { caller: "another".into(), ..command.clone() };
    for (commit, expected) in [
        (commit(&command, 1, 0, None), Committed),
        (commit(&command, 1, 0, Some(Change::Keep)), LostRace),
        (commit(&command, 2, 0, Some(Change::Keep)), Committed),
        (commit(&command, 3, 1, Some(Change::Keep)), LostRace),
        (commit(&anothers, 2, 1, Some(Change::Keep)), Committed),
    ] {
        assert_eq!(store.commit(commit).await.unwrap(), expected);
    }
    let loaded = load(&*store, &command).await;
    let mut outcomes =
        Vec::from_iter(loaded.outcomes.into_iter().map(|each| (each.fingerprint, each.version, each.answer)));
    outcomes.sort();
    assert_eq!(outcomes, [(vec![1], None, "answer".into()), (vec![2], Some(1), "answer".into())]);
    assert_eq!(loaded.version, 2);
}

async fn a_request_has_one_reply(world: &World) {
    let store = world.store(&LISTENER);
    let command = new_command();
    let reply = NewRow {
        row: Row { id: command.request_id, caller: "peer".into(), ..timer(Duration::ZERO).row },
        reply: Some(ReplyTerms { lifetime: Duration::from_secs(60), command_identity: vec![7] }),
        wait: None,
    };
    let replying = |commit| Commit { rows: vec![reply.clone()], ..commit };
    assert!(load(&*store, &command).await.reply.is_none());
    assert_eq!(store.commit(replying(commit(&command, 1, 0, None))).await.unwrap(), Committed);
    assert_eq!(store.commit(replying(commit(&command, 2, 0, Some(Change::Keep)))).await.unwrap(), LostRace);
    let loaded = load(&*store, &command).await;
    let stored = loaded.reply.unwrap();
    assert_eq!(
        (loaded.version, &*stored.address, stored.command_identity, stored.body),
        (0, "key", vec![7], "body".into())
    );
}

async fn what_cannot_be_stored_is_refused_whole(world: &World) {
    let store = world.store(&LISTENER);
    let command = new_command();
    let state = document(r#""\u0000""#);
    assert_eq!(
        store.commit(commit(&command, 0, 0, Some(Change::Save(state.clone())))).await.unwrap(),
        Refused(unstorable())
    );
    let loaded = load(&*store, &command).await;
    assert_eq!((loaded.version, loaded.outcomes.len()), (0, 0));

    let receipt = new_receipt();
    let change = Projection::Replace(state);
    let projected = Some(Projected {
        collection: collection(),
        stream: STREAM.into(),
        id: "a".into(),
        position: at(0, 1, 0),
        change,
    });
    let result =
        store.commit_event(Arc::new(EventCommit { receipt: receipt.clone(), rows: Vec::new(), projected })).await;
    assert!(matches!(result, Err(StoreError::Permanent(_))) && !store.has_receipt(receipt).await.unwrap());
}

async fn a_load_gives_the_epoch(world: &World) {
    let store = world.store(&LISTENER);
    let before = load(&*store, &new_command()).await.epoch;
    match world {
        World::Memory(system) => system.new_epoch(LISTENER.context),
        World::Real(real) => {
            assert_eq!(admin(real, &["checkpoint", "new-epoch", "--context", LISTENER.context]).await.0, 0)
        }
    }
    assert!(load(&*store, &new_command()).await.epoch > before);
}

async fn only_the_first_consumption_stages_rows(world: &World) {
    let store = world.store(&LISTENER);
    let receipt = new_receipt();
    let anothers = ReceiptKey { subscription: "another".into(), ..receipt.clone() };
    for (receipt, expected) in [
        (&receipt, EventCommitResult::Committed),
        (&receipt, EventCommitResult::Duplicate),
        (&anothers, EventCommitResult::Committed),
    ] {
        let commit = EventCommit { receipt: receipt.clone(), rows: vec![timer(Duration::ZERO)], projected: None };
        assert_eq!(store.commit_event(Arc::new(commit)).await.unwrap(), expected);
        assert!(store.has_receipt(receipt.clone()).await.unwrap());
    }
    assert_eq!(store.backlog().await.unwrap().rows, 2);
}

async fn only_a_later_position_changes_a_read_model(world: &World) {
    let store = world.store(&LISTENER);
    for (position, state, expected) in [
        (at(0, 2, 0), Some("1"), Some("1")),
        (at(0, 1, 9), Some("2"), Some("1")),
        (at(0, 2, 0), Some("3"), Some("1")),
        (at(0, 2, 1), None, None),
        (at(0, 2, 0), Some("4"), None),
        (at(1, 1, 0), Some("5"), Some("5")),
    ] {
        assert_eq!(project(&*store, new_receipt(), position, state).await.as_deref(), expected, "{position:?}");
    }
    // After a restore, a command that is sent again gives an event with the same id in a later epoch.
    let receipt = new_receipt();
    project(&*store, receipt.clone(), at(1, 2, 0), Some("6")).await;
    assert_eq!(project(&*store, receipt, at(2, 1, 0), Some("7")).await.as_deref(), Some("7"));
}

async fn events_from_before_the_followed_epoch_change_nothing(world: &World) {
    let store = world.store(&LISTENER);
    let record = FollowRecord { epoch: 5, progress: "{}".into(), ..FollowRecord::default() };
    assert!(world.checkpoints(&LISTENER).write_follow(VIEW, "total", record).await.unwrap());
    assert_eq!(project(&*store, new_receipt(), at(4, 9, 0), Some("1")).await, None);
    assert_eq!(project(&*store, new_receipt(), at(5, 1, 0), Some("2")).await.as_deref(), Some("2"));
}

async fn a_repair_needs_the_lease_and_the_position_that_it_saw(world: &World) {
    let copies = world.checkpoints(&LISTENER);
    let record = FollowRecord { progress: "{}".into(), ..FollowRecord::default() };
    assert!(copies.write_follow(VIEW, "total", record.clone()).await.unwrap());
    assert!(!copies.write_follow(VIEW, "total", record).await.unwrap());
    project(&*world.store(&LISTENER), new_receipt(), at(0, 1, 0), Some("1")).await;

    let seen = Some(at(0, 1, 0));
    for (generation, seen, expected) in [(0, seen, "1"), (1, None, "1"), (1, Some(at(0, 0, 0)), "1"), (1, seen, "2")] {
        let repair = Repair { id: "a".into(), seen, position: at(0, 2, 0), change: Change::Save(document("2")) };
        let held =
            copies.repair(Lease { view: VIEW, generation }, collection(), STREAM.into(), vec![repair]).await.unwrap();
        let mut items =
            copies.scan(collection(), STREAM.into(), Range { limit: 10, ..Range::default() }).await.unwrap();
        assert_eq!((held, &*json(items.remove(0).state.unwrap())), (generation == 1, expected));
    }
}

async fn a_row_is_leased_until_its_attempt_is_recorded(world: &World) {
    let store = world.store(&LISTENER);
    let due = timer(Duration::ZERO);
    for row in [due.clone(), due.clone(), timer(Duration::from_secs(3600))] {
        store.add_timer(row).await.unwrap();
    }
    let claim = async || Vec::from_iter(store.claim().await.unwrap().into_iter().flatten());
    let record = async |generation, failure| {
        store
            .record_attempt(PublishAttempt { id: due.row.id, caller: String::new(), generation, failure })
            .await
            .unwrap()
    };

    let [first] = &claim().await[..] else { panic!("exactly one row is due") };
    assert_eq!((first.row.generation, first.in_doubt, &first.row.headers), (1, false, &due.row.headers));
    assert!(claim().await.is_empty());
    record(1, Some(FailedAttempt { error: "no confirm".into(), wait: Duration::ZERO, in_doubt: true })).await;
    let second = claim().await.remove(0);
    assert_eq!((second.row.generation, second.in_doubt), (2, true));

    record(1, None).await;
    assert_eq!(store.backlog().await.unwrap().rows, 1, "an earlier lease changes nothing");
    record(2, None).await;
    assert_eq!(store.backlog().await.unwrap().rows, 0);
}

async fn only_what_is_older_than_the_retention_period_is_purged(world: &World) {
    let store = world.store(&LISTENER);
    let command = new_command();
    let receipt = new_receipt();
    store
        .commit(Commit { rows: vec![timer(Duration::ZERO)], ..commit(&command, 0, 0, Some(Change::Keep)) })
        .await
        .unwrap();
    project(&*store, receipt.clone(), at(0, 1, 0), Some("1")).await;
    assert_eq!(store.purge(Duration::from_secs(3600)).await.unwrap(), 0);

    eventually("the purge", async || store.purge(Duration::ZERO).await.unwrap() == 2).await;
    let loaded = load(&*store, &command).await;
    assert!(loaded.version == 1 && loaded.outcomes.is_empty() && !store.has_receipt(receipt).await.unwrap());
    assert_eq!(store.backlog().await.unwrap().rows, 1, "a pending row stays");
}
