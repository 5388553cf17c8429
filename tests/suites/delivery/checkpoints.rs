//! Loading, comparing and repairing a copy.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use symbolon_core::{CallError, Code, EventContext, Fault, Projection, Uuid};
use symbolon_runtime::checkpoints::Range;
use symbolon_runtime::storage::{Collection, State};
use symbolon_runtime::{Documents, Service};
use symbolon_testkit::{Disturbance, System};
use symbolon_tests::counters::Counter;
use symbolon_tests::listener::{self, Copied, TotalsTable};
use symbolon_tests::real::{Real, counters, repository};
use symbolon_tests::testbed::{self, Probe};
use symbolon_tests::{GATEWAY, LISTENER, PEER, TESTBED, eventually};
use symbolon_wire::checkpoint::Session;
use testbed_messaging::Client;
use testbed_messaging::kinds::{NOTES, TOTALS};
use testbed_model::TestbedCommands;
use testbed_model::v1::{Bump, BumpRow, Bumped};

use crate::admin::admin;
use crate::conformance::{World, on_both, refusal};
use crate::events::QUEUE;
use crate::support::*;

const CONSUMER: &str = "testbed_listener";

on_both! {
    with_listener;
    a_reader_has_its_own_checkpoints_within_its_scope,
}

async fn write(
    client: &Client,
    in_table: bool,
    id: &str,
    amount: i64,
    note: &str,
) -> Result<(i64, u64), CallError<testbed_model::v1::Objection>> {
    let call = call().to(id);
    let bump = Bump { amount, note: note.into(), ..Default::default() };
    let committed =
        if in_table { client.bump_row(call, BumpRow { bump }).await } else { client.bump(call, bump).await };
    committed.map(|committed| (committed.response.total, committed.version))
}

fn last_converged(service: &Service) -> i64 {
    metric(&service.metrics(), "copy_converged_timestamp_seconds", "") as i64
}

/// Says whether anything had to be repaired.
fn disturbed_run(seed: u64) -> bool {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let system = System::of(repository().join("tests/owners"));
        let mut random = fastrand::Rng::with_seed(seed);
        // Checkpoints often expire between their pages.
        let owner = || {
            testbed::service(&Probe::new())
                .limits(|limits| limits.checkpoint_life = Duration::from_secs(4 + seed % 3 * 30))
        };
        let consumer = || listener::follower(false).limits(|limits| limits.follow_interval = Duration::from_secs(20));
        let services = join_all(
            [consumer(), consumer(), owner(), owner(), Service::builder(PEER.caller_only())]
                .map(|each| system.start_apart(each)),
        )
        .await;
        let client = Client::new(services[4].transport());
        let mut truth = std::collections::BTreeMap::new();
        system.disturb(Disturbance { lose: 0.3, ..Disturbance::seeded(seed) });
        for step in 0..150 {
            let in_table = random.bool();
            let id = random.usize(..10 + step / 3).to_string();
            let note = random.choice(["", "", "twice", "remove"]).unwrap();
            let (total, version) = write(&client, in_table, &id, random.i64(1..9), note).await.unwrap();
            truth.insert(
                (if in_table { "testbed.row" } else { "testbed.counter" }, id),
                (version, (total != 0).then(|| total.to_string())),
            );
        }

        // Events are still on their way when it is asked for, and it must hold from the moment of its claim.
        let quiet_from = system.now().timestamp() + 1;
        system.disturb(Disturbance { lose: 0.3, reorder: 0.1, ..Disturbance::seeded(seed) });
        while last_converged(&services[0]) < quiet_from {
            system.advance(Duration::from_millis(100)).await;
            assert!(system.now().timestamp() < quiet_from + 3600, "seed {seed} never converged");
        }
        for _ in 0..2 {
            let mut held = std::collections::BTreeMap::new();
            for stream in ["testbed.counter", "testbed.row"] {
                for each in system
                    .checkpoints_of(CONSUMER)
                    .scan(Collection::of_documents("total"), stream.into(), Range { limit: 1000, ..Range::default() })
                    .await
                    .unwrap()
                {
                    let json =
                        each.state.map(|state| if let State::Document { json, .. } = state { json } else { panic!() });
                    held.insert((stream, each.id), (each.position.revision, json));
                }
            }
            assert_eq!(held, truth, "seed {seed}");
            system.advance(Duration::from_secs(10)).await;
        }
        services[..2].iter().any(|consumer| metric(&consumer.metrics(), "copy_differences_total", "") > 0.0)
    })
}

#[test]
fn under_writes_whose_events_are_duplicated_reordered_and_dropped_a_copy_converges() {
    assert!((0..20).all(disturbed_run));
}

async fn a_reader_has_its_own_checkpoints_within_its_scope(world: &World) {
    let _owner = world.start(testbed::service(&Probe::new())).await;
    let (peer, client) = world.caller(PEER).await;
    let (listener, _) = world.caller(LISTENER).await;
    let (gateway, _) = world.caller(GATEWAY).await;
    for id in ["private/a", "public/a", "public/b", "publicity"] {
        write(&client, false, id, 1, id).await.unwrap();
    }
    let transports = [peer.transport(), listener.transport(), gateway.transport()];
    let [own, listeners, gateways] = transports.each_ref().map(|transport| Session {
        transport: &**transport,
        view: TOTALS.kind.key,
        id: Uuid::nil(),
    });
    let listed = async |session: Session<'_>, ids: &[String]| {
        while session.open(ids).await.unwrap().is_none() {}
        Vec::from_iter(session.manifest(0).await.unwrap().entries.into_iter().map(|entry| entry.id))
    };
    assert_eq!(listed(listeners, &[]).await.len(), 4);
    assert_eq!(refusal(own.manifest(0).await).code, Code::NotFound);
    assert_eq!(listed(own, &[]).await, ["public/a", "public/b"]);
    assert_eq!(refusal(Session { view: NOTES.kind.key, ..own }.manifest(0).await).code, Code::NotFound);
    for denied in [
        gateways.open(&[]).await,
        Session { view: NOTES.kind.key, ..listeners }.open(&[]).await,
        own.open(&["private/a".into()]).await,
    ] {
        assert_eq!(refusal(denied).code, Code::PermissionDenied);
    }

    // A page never changes, and the oldest checkpoint gives way to a fourth.
    write(&client, false, "public/c", 1, "").await.unwrap();
    for _ in 0..3 {
        assert_eq!(own.manifest(0).await.unwrap().entries.len(), 2);
        assert_eq!(listed(Session { id: Uuid::now_v7(), ..own }, &["public/c".into()]).await, ["public/c"]);
    }
    assert_eq!(refusal(own.manifest(0).await).code, Code::NotFound);
    if let World::Real(real) = world {
        let (_, printed) =
            admin(real, &["checkpoint", "read", "--as", "testbed_peer", "testbed.notes", "--id", "public/b"]).await;
        assert_eq!(
            printed.trim(),
            json!({"stream": "counter", "id": "public/b", "revision": 1, "item": {"note": "public/b"}}).to_string()
        );
    }
}

struct Copy {
    real: Real,
    client: Client,
    owner: Service,
    consumer: Service,
    _caller: Service,
}

impl Copy {
    /// Of `count` counters, loaded into a table.
    async fn loaded(count: u32) -> Self {
        let real = Real::with_listener().await;
        real.execute(&counters(count)).await;
        let owner = real.start(testbed::service(&Probe::new())).await;
        let (_caller, client) = real.caller(PEER).await;
        let consumer = real.start(listener::follower(true)).await;
        eventually("the first load", async || last_converged(&consumer) > 0).await;
        Self { real, client, owner, consumer, _caller }
    }

    /// The exit status, and the counts of what is missing, stale, different and surplus.
    async fn ask(&self, words: &str) -> (i32, [u64; 4], Value) {
        let words = ["checkpoint"].into_iter().chain(words.split(' ')).chain(["--context", CONSUMER, "--json"]);
        let (code, printed) = admin(&self.real, &words.collect::<Vec<_>>()).await;
        let report = serde_json::Deserializer::from_str(&printed)
            .into_iter::<Value>()
            .next()
            .unwrap()
            .unwrap_or_else(|_| panic!("{printed}"))[0]
            .take();
        (code, ["missing", "stale", "different", "surplus"].map(|how| report[how].as_u64().unwrap()), report)
    }

    async fn total(&self) -> i64 {
        self.real.number(CONSUMER, "SELECT coalesce(sum(total), 0)::bigint FROM totals").await
    }

    async fn unbind(&self, key: &str) {
        let inspector = self.real.channel("inspector").await;
        let no_arguments = Default::default;
        inspector
            .queue_bind(
                "testbed_listener.events.testbed.dead".into(),
                "testbed.out".into(),
                key.into(),
                Default::default(),
                no_arguments(),
            )
            .await
            .unwrap();
        inspector.queue_unbind(QUEUE.into(), "testbed.out".into(), key.into(), no_arguments()).await.unwrap();
    }
}

#[tokio::test]
async fn equal_counts_hide_no_wrong_id_revision_or_hash() {
    let copy = Copy::loaded(100).await;
    let served = || metric(&copy.owner.metrics(), "checkpoint_items_served_total", "");
    let (code, counts, report) = copy.ask("repair").await;
    assert_eq!(
        (code, counts, served(), &report["saw_marker"], copy.total().await),
        (0, [0; 4], 100.0, &json!(true), 5050)
    );

    // Two streams of one id and two events of one revision arrive. A change and a removal do not.
    for in_table in [false, true] {
        write(&copy.client, in_table, "both", 1 + i64::from(in_table), "twice").await.unwrap();
    }
    counts_of(&copy, 4).await;
    copy.unbind("testbed.event.bumped").await;
    copy.unbind("testbed.marker.testbed_listener").await;
    write(&copy.client, false, "n00000001", 1000, "").await.unwrap();
    write(&copy.client, false, "n00000002", 0, "remove").await.unwrap();
    let damage = "UPDATE totals SET total = -3 WHERE id = 'n00000003';
        UPDATE symbolon.copies SET revision = 9 WHERE id = 'n00000004';
        UPDATE totals SET id = 'by hand' WHERE id = 'n00000005';
        UPDATE totals SET id = 'guarded' WHERE id = 'n00000006'; UPDATE symbolon.copies SET id = 'guarded' WHERE id = 'n00000006';";
    copy.real.execute_in(CONSUMER, damage).await;

    let before = copy.total().await;
    let converged = last_converged(&copy.consumer);
    let (code, counts, report) = copy.ask("compare").await;
    assert_eq!((code, counts, &report["saw_marker"]), (1, [2, 2, 2, 2], &json!(false)));
    assert_eq!(copy.ask("repair --id n00000003").await.1, [0, 0, 1, 0]);
    assert_eq!((copy.total().await, last_converged(&copy.consumer)), (before + 6, converged));

    // A table that ignores a repair must not be called converged.
    let stuck = "CREATE FUNCTION stuck() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER stuck BEFORE DELETE ON totals FOR EACH ROW EXECUTE FUNCTION stuck()";
    copy.real.execute_in(CONSUMER, stuck).await;
    let (code, counts, report) = copy.ask("repair").await;
    assert_eq!(
        (code, counts, &report["unrepaired"], last_converged(&copy.consumer)),
        (1, [2, 2, 1, 2], &json!(3), converged)
    );
    copy.real.execute_in(CONSUMER, "DROP TRIGGER stuck ON totals").await;
    assert_eq!((copy.ask("repair").await.0, copy.total().await), (0, 5050 + 3 + 1000 - 2));
    assert!(last_converged(&copy.consumer) > converged);
}

async fn counts_of(copy: &Copy, events: usize) {
    counts(&copy.consumer, "messages_total", "bumped", events).await;
}

#[tokio::test]
async fn a_load_outlasts_a_restart_and_an_expiry_and_keeps_what_came_after_its_snapshot() {
    let real = Real::with_listener().await;
    real.execute(&counters(5000)).await;
    let owner = real.start(testbed::service(&Probe::new())).await;
    let (_caller, client) = real.caller(PEER).await;
    let hold = "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(NEW.total); RETURN NEW; END';
        CREATE TRIGGER hold BEFORE INSERT ON totals FOR EACH ROW WHEN (NEW.total IN (1000, 4000)) EXECUTE FUNCTION hold();
        SELECT pg_advisory_lock(1000), pg_advisory_lock(4000)";
    let mut gate = real.database(CONSUMER).await;
    sqlx::raw_sql(hold).execute(&mut gate).await.unwrap();
    let waits_at = async |total: u32| {
        let waiting = format!(
            "SELECT count(*) FROM pg_locks WHERE NOT granted AND objid = {total} AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        );
        eventually("the load to wait", async || real.number(CONSUMER, &waiting).await > 0).await;
    };

    let first = real.start(listener::follower(true)).await;
    waits_at(1000).await;
    first.stop().await;
    let replicas = [real.start(listener::follower(true)).await, real.start(listener::follower(true)).await];
    sqlx::raw_sql("SELECT pg_advisory_unlock(1000)").execute(&mut gate).await.unwrap();
    waits_at(4000).await;
    assert_eq!(real.count("symbolon.checkpoints WHERE number = 1").await, 1, "it did not resume");

    write(&client, true, "later", 7, "").await.unwrap();
    eventually("its event", async || {
        real.number(CONSUMER, "SELECT count(*) FROM totals WHERE id = 'later'").await == 1
    })
    .await;
    real.execute("UPDATE symbolon.checkpoints SET expires_at = now()").await;
    sqlx::raw_sql("SELECT pg_advisory_unlock(4000)").execute(&mut gate).await.unwrap();
    eventually("both to know", async || replicas.iter().all(|replica| last_converged(replica) > 0)).await;
    assert_eq!(real.number(CONSUMER, "SELECT sum(total)::bigint FROM totals").await, 5000 * 5001 / 2 + 7);
    assert!(
        metric(&owner.metrics(), "checkpoint_items_served_total", "") < 7000.0
            && real.count("symbolon.checkpoints").await == 0
    );

    real.execute_in(CONSUMER, "TRUNCATE totals").await;
    eventually("the emptied copy", async || real.number(CONSUMER, "SELECT count(*) FROM totals").await == 5001).await;
}

#[tokio::test]
async fn an_id_that_is_created_after_the_snapshot_is_not_surplus() {
    let system = System::of(repository().join("tests/owners"));
    let consumer = listener::follower(false).limits(|limits| limits.follow_interval = Duration::from_secs(100));
    let copy = consumer.projected::<Copied<false>>(Documents);
    let services = join_all(
        [testbed::service(&Probe::new()), consumer, Service::builder(PEER.caller_only())]
            .map(|each| system.start_apart(each)),
    )
    .await;
    // With its marker lost, the second run waits five seconds after its snapshot.
    system.advance(Duration::from_secs(99)).await;
    system.disturb(Disturbance { lose: 1.0, ..Disturbance::default() });
    system.advance(Duration::from_secs(3)).await;
    system.disturb(Disturbance::default());
    write(&Client::new(services[2].transport()), false, "later", 7, "").await.unwrap();
    let before = last_converged(&services[1]);
    system.advance(Duration::from_secs(5)).await;
    assert_eq!(
        (last_converged(&services[1]) - before, metric(&services[1].metrics(), "copy_differences_total", "")),
        (100, 0.0)
    );
    assert_eq!(copy.get("later").await.unwrap().unwrap().state, Copied(7));
}

#[tokio::test]
async fn an_owner_that_is_restored_from_a_backup_declares_a_new_epoch() {
    let copy = Copy::loaded(3).await;
    copy.real.execute("CREATE TABLE backup AS SELECT * FROM symbolon.aggregates").await;
    for id in ["n00000001", "n00000001", "n00000002", "lost"] {
        write(&copy.client, false, id, 100, "").await.unwrap();
    }
    counts_of(&copy, 4).await;
    copy.real.execute("TRUNCATE symbolon.aggregates; INSERT INTO symbolon.aggregates SELECT * FROM backup").await;
    assert_eq!(admin(&copy.real, &["checkpoint", "new-epoch", "--context", "testbed"]).await.0, 0);

    // A repair of one id must not pass for the whole one that the new epoch needs.
    assert_eq!(copy.ask("repair --id n00000003").await.0, 0);

    // This revision is below the copy's, and its event also sets off a repair.
    assert_eq!(write(&copy.client, false, "n00000001", 10, "").await, Ok((11, 2)));
    eventually("the repair", async || copy.total().await == 11 + 2 + 3).await;
    let owner = symbolon_runtime::adaptors::Amqp::new("testbed", &copy.real.settings(&TESTBED)).unwrap();
    for id in ["n00000001", "lost", "never seen"] {
        publish(
            &owner,
            RawEvent::bumped(999, 50, now()).with(|event| event.metadata.aggregate_id = id.into()).sealed(),
        )
        .await;
    }
    counts_of(&copy, 8).await;
    assert_eq!((copy.total().await, copy.ask("compare").await.1), (16, [0; 4]));
}

#[tokio::test]
async fn practice_fills_a_new_database_before_it_saves_a_plan() {
    use catalog_model::CatalogCommands;
    use practice_model::PracticeCommands;
    let mut real = Real::classroom().await;
    let _catalog = Process::ready(&real, "catalog").await;
    let practice = real.start(practice::service()).await;
    let api = real.start(Service::builder(api_context::MANIFEST)).await;
    let scales = catalog_model::v1::PublishExercise { title: "Scales".into(), ..Default::default() };
    catalog_messaging::Client::new(api.transport()).publish_exercise(call().to("scales"), scales).await.unwrap();
    counts(&practice, "subscriptions_total", "copy_published", 1).await;
    practice.stop().await;
    let drop = format!("DROP DATABASE {} WITH (FORCE)", real.deployment.principal("practice"));
    sqlx::raw_sql(sqlx::AssertSqlSafe(drop)).execute(&mut real.server().connect(None).await.unwrap()).await.unwrap();
    real.migrate().await;

    let _practice = Process::ready(&real, "practice").await;
    let item = practice_model::v1::PlanItem { exercise_id: "scales".into(), exercise_revision: 1, minutes: 5 };
    let plan = practice_model::v1::SavePlan { student_id: "sam".into(), items: vec![item], note: None };
    let call = call().acting_as(symbolon_core::Actor::new("ada")).to("p");
    assert_eq!(practice_messaging::Client::new(api.transport()).save_plan(call, plan).await.unwrap().version, 1);
    assert!(admin(&real, &["checkpoint", "status"]).await.1.contains("converged"));
}

#[tokio::test]
async fn a_query_that_needs_no_copy_is_answered_while_slow_snapshots_keep_failing() {
    use practice_model::PracticeQueries;
    let real = Real::classroom().await;
    let slow_failure = "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1.2); RAISE disk_full; END';
        CREATE TRIGGER fail AFTER INSERT ON symbolon.checkpoints EXECUTE FUNCTION fail()";
    real.execute_in("catalog", slow_failure).await;
    let _catalog = Process::ready(&real, "catalog").await;
    let _practice = Process::ready(&real, "practice").await;
    let api = real.start(Service::builder(api_context::MANIFEST)).await;
    let call = call().acting_as(symbolon_core::Actor::new("ada"));
    let query = practice_model::v1::GetPlan { id: "p".into() };
    assert_eq!(
        refusal(practice_messaging::Client::new(api.transport()).get_plan(call, query).await).code,
        Code::NotFound
    );
    eventually("the cause", async || admin(&real, &["checkpoint", "status"]).await.1.contains("UNAVAILABLE")).await;
}

#[tokio::test]
async fn a_snapshot_that_meets_a_newer_document_is_soon_tried_again() {
    let system = System::of(repository().join("tests/owners"));
    let given = |schema, json| system.given_document::<Counter<false>>("testbed", "c", schema, json);
    given(4, "{}");
    let _owner = system.start_apart(testbed::service(&Probe::new())).await;
    let consumer = system.start_apart(listener::follower(false)).await;
    system.advance(Duration::from_secs(20)).await;
    assert_eq!(last_converged(&consumer), 0);
    given(1, r#"{"count": 40}"#);
    system.advance(Duration::from_secs(60)).await;
    assert!(last_converged(&consumer) > 0);
}

#[tokio::test]
async fn an_item_that_cannot_be_stored_costs_the_owner_one_snapshot_and_a_stale_run_mends_nothing() {
    let real = Real::with_listener().await;
    real.execute(&counters(10)).await;
    real.execute_in(CONSUMER, "ALTER TABLE totals ADD CHECK (total <> 7)").await;
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let _consumer = real.start(listener::follower(true)).await;
    let has_failed =
        "SELECT count(*) FROM symbolon.follows WHERE progress->>'failed_at' IS NOT NULL AND progress->>'run' IS NULL";
    eventually("the failure", async || real.number(CONSUMER, has_failed).await == 1).await;
    assert_eq!(real.count("symbolon.checkpoints").await, 0);
}

#[tokio::test]
async fn a_read_model_that_follows_a_view_refuses_increments() {
    struct Adds;
    impl testbed_model::BumpedHandler for Adds {
        type Output = Projection<Copied<true>>;

        async fn bumped(&self, _: &EventContext, event: Bumped) -> Result<Self::Output, Fault> {
            Ok(Projection::Add(Copied(event.total)))
        }
    }
    let mut system = System::of(repository().join("tests/owners"));
    system.start(testbed::service(&Probe::new())).await;
    system.start(listener::follower(true).register(testbed_messaging::bumped("adds", Adds).kept_in(TotalsTable))).await;
    write(&Client::new(system.caller(PEER).await), false, "c", 7, "").await.unwrap();
    system.settle().await;
    assert_eq!((system.dead_letters(), system.increments::<Copied<true>>(CONSUMER)), (1, Vec::new()));
}

#[tokio::test]
async fn a_snapshot_that_meets_large_aggregates_after_small_ones_leaves_none_out() {
    let real = Real::with_listener().await;
    let enlarge = "UPDATE symbolon.aggregates SET state = jsonb_build_object('total', state::json->'total', 'note', repeat('n', 500000))
        WHERE id BETWEEN 'n00000101' AND 'n00000140'";
    real.execute(&(counters(200) + enlarge)).await;
    let _owner = real.start(testbed::service(&Probe::new())).await;
    let consumer = real.start(listener::follower(true)).await;
    eventually("the load", async || last_converged(&consumer) > 0).await;
    assert_eq!(real.number(CONSUMER, "SELECT sum(total)::bigint FROM totals").await, 200 * 201 / 2);
}
