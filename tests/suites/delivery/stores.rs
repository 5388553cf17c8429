//! One suite that holds the test kit's store to PostgreSQL's behaviour, on the ports themselves.

use std::sync::Arc;
use std::time::Duration;

use symbolon_core::staged::Change;
use symbolon_core::{Projection, Uuid};
use symbolon_engine::ports::{
    AnsweredRequest, CommandKey, CommitResult, EventCommitResult, FailedAttempt, Outcome, Position, PostponedRow,
    PublishAttempt, ReceiptKey, Row, RowLease, Source, StagedRow, StoreError, StoredReply,
};
use symbolon_runtime::checkpoints::{FollowRecord, Lease, Range, Repair};
use symbolon_runtime::storage::{Collection, Commit, EventCommit, Loaded, Lookup, Projected, State, Store};
use symbolon_tests::{LISTENER, eventually, soon};

use crate::admin::admin;
use crate::conformance::{World, on_both};

on_both! {
    with_listener;
    each_change_raises_the_version_and_a_stale_one_loses,
    each_place_under_a_command_id_has_one_outcome,
    a_chain_is_committed_whole_or_not_at_all,
    a_request_has_one_reply,
    a_projected_state_that_cannot_be_stored_is_refused_whole,
    a_load_gives_the_epoch,
    only_the_first_consumption_stages_rows,
    only_a_later_position_changes_a_read_model,
    events_from_before_the_followed_epoch_change_nothing,
    a_repair_needs_the_lease_and_the_position_that_it_saw,
    a_row_is_leased_until_its_attempt_is_recorded,
    the_rows_of_a_batch_are_marked_one_by_one,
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

/// A one-way command's. Without a change, it is a rejection.
fn commit(command: &CommandKey, place: u32, loaded_version: u64, change: Option<Change<State>>) -> Commit {
    let version = change.is_some().then_some(loaded_version + 1);
    let request = AnsweredRequest {
        key: command.clone(),
        kind: "kind".into(),
        actor_id: None,
        correlation_id: "action".into(),
        reply_queue: None,
        outcome: Outcome { place, fingerprint: vec![place as u8], payload: None, version, answer: "answer".into() },
        is_repeat: false,
    };
    Commit {
        collection: collection(),
        aggregate_id: "a".into(),
        loaded_version,
        version: version.unwrap_or(loaded_version),
        change: change.unwrap_or(Change::Keep),
        requests: vec![request],
        rows: Vec::new(),
    }
}

async fn wins(store: &Store, commit: Commit) -> bool {
    match store.commit(commit).await.unwrap() {
        CommitResult::Committed(_) => true,
        CommitResult::LostRace => false,
        CommitResult::Refused(refusal) => panic!("{refusal}"),
    }
}

async fn load(store: &Store, command: &CommandKey) -> Loaded {
    let lookup = Lookup { collection: collection(), aggregate_id: "a".into(), commands: vec![command.clone()] };
    store.load(lookup).await.unwrap()
}

fn row() -> Row {
    let headers = [("name".into(), "value".into())].into();
    Row { id: Uuid::new_v4(), routing_key: "key".into(), headers, body: "body".into() }
}

fn staged(wait: Option<Duration>) -> StagedRow {
    StagedRow { row: row(), source: Source::default(), wait }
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
    let store = &*world.store(&LISTENER);
    let steps = [(Change::Save(document("1")), Some("1")), (Change::Keep, Some("1")), (Change::Remove, None)];
    for (version, (change, state)) in (0..).zip(steps) {
        assert!(wins(store, commit(&new_command(), 0, version, Some(change))).await);
        let loaded = load(store, &new_command()).await;
        assert_eq!((loaded.version, loaded.state.map(json).as_deref()), (version + 1, state));
    }
    assert!(!wins(store, commit(&new_command(), 0, 2, None)).await, "a rejection judged it too");

    // PostgreSQL gets these in one batch.
    let from = |version| wins(store, commit(&new_command(), 0, version, Some(Change::Keep)));
    assert_eq!(tokio::join!(from(0), from(2), from(3)), (false, false, true));
}

async fn each_place_under_a_command_id_has_one_outcome(world: &World) {
    let store = &*world.store(&LISTENER);
    let command = new_command();
    let anothers = CommandKey { caller: "another".into(), ..command.clone() };
    for (commit, expected) in [
        (commit(&command, 0, 0, None), true),
        (commit(&command, 0, 0, Some(Change::Keep)), false),
        (commit(&command, 1, 0, Some(Change::Keep)), true),
        (commit(&command, 1, 1, Some(Change::Keep)), false),
        (commit(&anothers, 1, 1, Some(Change::Keep)), true),
    ] {
        assert_eq!(wins(store, commit).await, expected);
    }
    let mut loaded = load(store, &command).await;
    let outcomes = loaded.histories.remove(0).outcomes.into_iter();
    let mut outcomes = Vec::from_iter(outcomes.map(|each| (each.place, each.fingerprint, each.version, each.answer)));
    outcomes.sort();
    assert_eq!(outcomes, [(0, vec![0], None, "answer".into()), (1, vec![1], Some(1), "answer".into())]);
    assert_eq!(loaded.version, 2);
}

async fn a_chain_is_committed_whole_or_not_at_all(world: &World) {
    let store = &*world.store(&LISTENER);
    let commands = [new_command(), new_command(), new_command()];
    assert!(wins(store, commit(&commands[2], 0, 0, None)).await);
    let chain = |members: &[CommandKey]| Commit {
        version: members.len() as u64,
        requests: members.iter().flat_map(|member| commit(member, 0, 0, Some(Change::Keep)).requests).collect(),
        rows: vec![staged(None)],
        ..commit(&members[0], 0, 0, Some(Change::Save(document("1"))))
    };
    let stored = async || {
        let lookup = Lookup { collection: collection(), aggregate_id: "a".into(), commands: commands.to_vec() };
        let loaded = store.load(lookup).await.unwrap();
        let outcomes = Vec::from_iter(loaded.histories.iter().map(|history| history.outcomes.len()));
        (loaded.version, outcomes, store.backlog().await.unwrap().rows)
    };
    assert!(!wins(store, chain(&commands)).await, "its last member has been answered");
    assert_eq!(stored().await, (0, vec![0, 0, 1], 0));
    assert!(wins(store, chain(&commands[..2])).await);
    assert_eq!(stored().await, (2, vec![1, 1, 1], 1));
}

async fn a_request_has_one_reply(world: &World) {
    let store = &*world.store(&LISTENER);
    let command = new_command();
    let again = CommandKey { request_id: Uuid::new_v4(), ..command.clone() };
    let reply_queue = Uuid::new_v4();
    let replying = |mut commit: Commit, is_repeat| {
        commit.requests[0].reply_queue = Some(reply_queue);
        commit.requests[0].is_repeat = is_repeat;
        wins(store, commit)
    };
    assert!(load(store, &command).await.histories[0].reply.is_none());
    assert!(replying(commit(&command, 0, 0, None), false).await);
    assert!(!replying(commit(&command, 1, 0, Some(Change::Keep)), false).await);
    assert!(replying(commit(&again, 0, 0, None), true).await);
    assert!(!replying(commit(&again, 0, 0, None), true).await);
    for request in [&command, &again] {
        let history = load(store, request).await.histories.remove(0);
        let reply = StoredReply { reply_queue, command_id: command.command_id, fingerprint: vec![0] };
        assert_eq!((history.reply, history.outcomes.len()), (Some(reply), 1));
    }
}

async fn a_projected_state_that_cannot_be_stored_is_refused_whole(world: &World) {
    let store = world.store(&LISTENER);
    let state = document(r#""\u0000""#);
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
    for (receipt, is_duplicate) in [(&receipt, false), (&receipt, true), (&anothers, false)] {
        let rows = vec![staged(None), staged(Some(Duration::ZERO))];
        let result =
            store.commit_event(Arc::new(EventCommit { receipt: receipt.clone(), rows, projected: None })).await;
        assert_eq!(result.unwrap() == EventCommitResult::Duplicate, is_duplicate);
        assert!(store.has_receipt(receipt.clone()).await.unwrap());
    }
    assert_eq!(store.backlog().await.unwrap().rows, 4);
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
    let due = row();
    for (row, seconds) in [(due.clone(), 0), (due.clone(), 0), (row(), 3600)] {
        store.postpone(PostponedRow { row, wait: Duration::from_secs(seconds), lifetime: None }).await.unwrap();
    }
    let claim = async || Vec::from_iter(store.claim().await.unwrap().into_iter().flatten());
    let record = async |generation, failure| {
        let lease = RowLease::Claim { generation };
        store.record_attempt(PublishAttempt { id: due.id, lease, failure }).await.unwrap();
    };

    let [first] = &claim().await[..] else { panic!("exactly one row is due") };
    assert_eq!((first.lease.generation(), first.in_doubt, &first.row.headers), (1, false, &due.headers));
    assert!(claim().await.is_empty());
    record(1, Some(FailedAttempt { error: "no confirm".into(), wait: Duration::ZERO, in_doubt: true })).await;
    let second = claim().await.remove(0);
    assert_eq!((second.lease.generation(), second.in_doubt), (2, true));

    record(1, None).await;
    assert_eq!(store.backlog().await.unwrap().rows, 1, "an earlier lease changes nothing");
    record(2, None).await;
    assert_eq!(store.backlog().await.unwrap().rows, 0);
}

async fn the_rows_of_a_batch_are_marked_one_by_one(world: &World) {
    let store = world.store(&LISTENER);
    let rows = vec![staged(None), staged(None), staged(None)];
    let [published, failed, forgotten] = [0, 1, 2].map(|place| rows[place].row.id);
    let result = store.commit(Commit { rows, ..commit(&new_command(), 0, 0, Some(Change::Keep)) }).await.unwrap();
    let CommitResult::Committed(lease) = result else { panic!("{result:?}") };
    let failure = || Some(FailedAttempt { error: "returned".into(), wait: Duration::ZERO, in_doubt: false });
    store.record_attempt(PublishAttempt { id: published, lease, failure: None }).await.unwrap();
    store.record_attempt(PublishAttempt { id: failed, lease, failure: failure() }).await.unwrap();
    let claim = async || loop {
        match store.claim().await.unwrap() {
            Some(claimed) => break claimed,
            None => store.until_due().await,
        }
    };

    // The row that was never attempted comes only once the batch's lease has run out.
    for (id, in_doubt) in [(failed, false), (forgotten, true)] {
        let [claimed] = &soon("a row", claim()).await[..] else { panic!("exactly one row is due") };
        assert_eq!((claimed.row.id, &claimed.row.body[..], claimed.in_doubt), (id, &b"body"[..], in_doubt));
        store.record_attempt(PublishAttempt { id, lease: claimed.lease, failure: None }).await.unwrap();
    }
    store.record_attempt(PublishAttempt { id: forgotten, lease, failure: failure() }).await.unwrap();
    assert_eq!(store.backlog().await.unwrap().rows, 0, "a lease that was taken over changes nothing");
}

async fn only_what_is_older_than_the_retention_period_is_purged(world: &World) {
    let store = &*world.store(&LISTENER);
    let command = new_command();
    let receipt = new_receipt();
    let rows = vec![staged(None), staged(Some(Duration::ZERO))];
    assert!(wins(store, Commit { rows, ..commit(&command, 0, 0, Some(Change::Keep)) }).await);
    project(store, receipt.clone(), at(0, 1, 0), Some("1")).await;
    let kept_after = async |retention| {
        assert!(!store.purge(retention).await.unwrap(), "a purge of few rows leaves none");
        let outcomes = load(store, &command).await.histories[0].outcomes.len();
        (outcomes, store.has_receipt(receipt.clone()).await.unwrap())
    };
    assert_eq!(kept_after(Duration::from_secs(3600)).await, (1, true));
    eventually("the purge", async || kept_after(Duration::ZERO).await == (0, false)).await;

    assert_eq!((load(store, &command).await.version, store.backlog().await.unwrap().rows), (1, 2));
    assert_eq!(store.claim().await.unwrap().unwrap()[0].row.body, "body", "a pending message stays whole");
}
