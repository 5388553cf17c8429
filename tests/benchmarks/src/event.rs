//! A backlog of events, each with a receipt and a guarded projection: our subscriber beside a
//! hand-written consumer that commits both for each event, and one that commits them in batches.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::StreamExt;
use prost::Message as _;
use sqlx::postgres::PgPoolOptions;
use symbolon_core::{Call, Timestamp, Uuid};
use symbolon_engine::ports::{Broker, Message, Published};
use symbolon_runtime::adaptors::Amqp;
use symbolon_runtime::{Builder, Documents, Service};
use symbolon_tests::listener::{CopyTotal, TotalsTable, Witness};
use symbolon_tests::real::{Real, required};
use symbolon_tests::{LISTENER, PEER, TESTBED};
use symbolon_wire::envelope::seal;
use symbolon_wire::metadata::{EventMetadata, wire_time};
use testbed_messaging::kinds::BUMPED;
use testbed_messaging::wire::package_v1 as wire;
use testbed_model::TestbedCommands;
use testbed_model::v1::Bump;

use crate::bare::consumer;
use crate::load::part;
use crate::{Measured, median, tuned};

const ROUNDS: usize = 3;
const EVENTS: u64 = 40_000;
const AGGREGATES: u64 = 5000;
/// Timing begins once this many are handled, so that no start-up counts.
const WARM_UP: i64 = 1000;
const CONTEXT: &str = "testbed_listener";
const SCHEMA: &str = "
    CREATE SCHEMA usual;
    CREATE TABLE usual.receipts (id uuid, subscription text, created_at timestamptz DEFAULT now(), PRIMARY KEY (id, subscription));
    CREATE INDEX ON usual.receipts (created_at);
    CREATE TABLE usual.totals (id text PRIMARY KEY, revision bigint NOT NULL, total bigint NOT NULL);";

pub(crate) fn subscriber(in_table: bool) -> Builder {
    let service = Service::builder(LISTENER).register(testbed_messaging::noted("unused", Witness::default()));
    match in_table {
        true => service.register(testbed_messaging::bumped("copy", CopyTotal::<true>).kept_in(TotalsTable)),
        false => service.register(testbed_messaging::bumped("copy", CopyTotal::<false>).kept_in(Documents)),
    }
}

pub(crate) async fn run() -> Vec<Measured> {
    let real = Real::with_listener().await;
    real.execute_in(CONTEXT, SCHEMA).await;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([
            drain(&real, "subscriber", "symbolon").await,
            drain(&real, "table-subscriber", "symbolon").await,
            drain(&real, "usual-consumer", "usual").await,
            drain(&real, "tuned-consumer", "usual").await,
        ]);
    }
    let rate = |side: usize| median(rounds.iter().map(|round| round[side]));
    let latency = latency(&real).await;
    let measured = |(name, ours, theirs): (&str, usize, usize)| {
        let detail =
            format!("{:.0}/s against {:.0}/s; {latency:.2} ms from decision to subscriber", rate(ours), rate(theirs));
        Measured::new(name, median(rounds.iter().map(|round| round[ours] / round[theirs])), detail)
    };
    [("event", 0, 2), ("event-own-tables", 1, 2), ("event-tuned", 0, 3), ("event-own-tables-tuned", 1, 3)]
        .map(measured)
        .into()
}

/// Events a second, by the receipts' own times.
async fn drain(real: &Real, consumer: &str, schema: &str) -> f64 {
    real.execute_in(CONTEXT, "TRUNCATE symbolon.receipts, symbolon.copies, totals, usual.receipts, usual.totals").await;
    let owner = &Amqp::new("testbed", &real.settings(&TESTBED)).unwrap();
    let publishing = futures_util::stream::iter(0..EVENTS).for_each_concurrent(512, async |n| {
        let metadata = EventMetadata {
            event_id: Uuid::now_v7().to_string(),
            occurred_at: Some(wire_time(SystemTime::now().into())),
            stream: "counter".to_owned(),
            aggregate_id: (n % AGGREGATES).to_string(),
            revision: n / AGGREGATES + 1,
            ..Default::default()
        };
        let key = BUMPED.kind.key.to_owned();
        let body = seal(&metadata, BUMPED.kind.number, &wire::Bumped { total: 7 }.encode_to_vec());
        let message = Message {
            exchange: "testbed.out".into(),
            routing_key: key.clone(),
            message_type: key,
            body: body.into(),
            ..Default::default()
        };
        assert_eq!(owner.publish(Message { message_id: metadata.event_id, ..message }).await, Published::Routed);
    });
    publishing.await;

    let _consumer = part(real, consumer).spawn().unwrap();
    while real.number(CONTEXT, &format!("SELECT count(*) FROM {schema}.receipts")).await < EVENTS as i64 {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let copies = if schema == "usual" { "usual.totals" } else { "symbolon.copies" };
    let revisions = real.number(CONTEXT, &format!("SELECT sum(revision)::bigint FROM {copies}")).await;
    assert_eq!(revisions, EVENTS as i64, "each copy must have its last revision");
    let micros = format!(
        "SELECT (extract(epoch FROM max(created_at) - min(created_at)) * 1e6)::bigint
         FROM (SELECT created_at FROM {schema}.receipts ORDER BY 1 OFFSET {WARM_UP}) timed"
    );
    (EVENTS as i64 - WARM_UP) as f64 * 1e6 / real.number(CONTEXT, &micros).await as f64
}

struct Stopwatch(tokio::sync::mpsc::UnboundedSender<f64>);

impl testbed_model::BumpedHandler for Stopwatch {
    type Output = symbolon_core::Reaction;

    async fn bumped(
        &self,
        cx: &symbolon_core::EventContext,
        _: testbed_model::v1::Bumped,
    ) -> Result<Self::Output, symbolon_core::Fault> {
        self.0.send((Timestamp::from(SystemTime::now()) - cx.occurred_at).as_seconds_f64() * 1000.0).unwrap();
        Ok(Default::default())
    }
}

/// The median time from the start of a command's handler, through its commit, to its subscriber's.
async fn latency(real: &Real) -> f64 {
    let (heard, mut latencies) = tokio::sync::mpsc::unbounded_channel();
    let subscriber = Service::builder(LISTENER)
        .register(testbed_messaging::noted("unused", Witness::default()))
        .register(testbed_messaging::bumped("stopwatch", Stopwatch(heard)));
    let _subscriber = real.start(subscriber).await;
    let _owner = part(real, "testbed").spawn().unwrap();
    let (_caller, client) = real.caller(PEER).await;
    let began = Instant::now();
    let mut samples = Vec::new();
    while began.elapsed() < Duration::from_secs(3) {
        client.bump(Call::new().to("c"), Bump::default()).await.unwrap();
        samples.extend(latencies.recv().await);
        // Fewer than 50 a second, past which events are published in batches.
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    median(samples)
}

#[derive(prost::Message)]
#[prost(skip_debug)]
struct Event {
    #[prost(message, required, tag = "1")]
    metadata: EventMetadata,
    #[prost(message, required, tag = "10")]
    bumped: wire::Bumped,
}

/// As a team would write it, with as many connections and as large a prefetch as ours.
pub(crate) async fn consume_as_usual() {
    let pool = PgPoolOptions::new().max_connections(10).test_before_acquire(false);
    let pool = Arc::new(pool.connect(&required("TESTBED_LISTENER_DATABASE_URL")).await.unwrap());
    let mut events = consumer("TESTBED_LISTENER_BROKER_URL", "testbed_listener.events.testbed").await;
    while let Some(Ok(delivery)) = events.next().await {
        let pool = Arc::clone(&pool);
        tokio::spawn(async move {
            let Event { metadata, bumped } = Event::decode(&*delivery.data).unwrap();
            let mut transaction = pool.begin().await.unwrap();
            let receipt = sqlx::query("INSERT INTO usual.receipts VALUES ($1, 'copy') ON CONFLICT DO NOTHING");
            if receipt
                .bind(Uuid::parse_str(&metadata.event_id).unwrap())
                .execute(&mut *transaction)
                .await
                .unwrap()
                .rows_affected()
                == 1
            {
                let project = "INSERT INTO usual.totals AS t VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET revision = $2, total = $3 WHERE t.revision < $2";
                let project = sqlx::query(project)
                    .bind(metadata.aggregate_id)
                    .bind(metadata.revision.cast_signed())
                    .bind(bumped.total);
                project.execute(&mut *transaction).await.unwrap();
            }
            transaction.commit().await.unwrap();
            delivery.ack(Default::default()).await.unwrap();
        });
    }
}

/// All that has arrived goes into one statement, and is acknowledged with one frame.
pub(crate) async fn consume_in_batches() {
    let commit = "WITH event AS (SELECT * FROM unnest($1::uuid[], $2::text[], $3::bigint[], $4::bigint[]) e (id, aggregate, revision, total)),
        received AS (INSERT INTO usual.receipts SELECT id, 'copy' FROM event ON CONFLICT DO NOTHING)
        INSERT INTO usual.totals AS t SELECT DISTINCT ON (aggregate) aggregate, revision, total FROM event ORDER BY aggregate, revision DESC
        ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, total = excluded.total WHERE t.revision < excluded.revision";
    let pool = tuned::pool("TESTBED_LISTENER_DATABASE_URL").await;
    let deliveries = consumer("TESTBED_LISTENER_BROKER_URL", "testbed_listener.events.testbed").await;
    let mut batches = deliveries.map(Result::unwrap).ready_chunks(256);
    while let Some(batch) = batches.next().await {
        let events = Vec::from_iter(batch.iter().map(|delivery| Event::decode(&*delivery.data).unwrap()));
        let commit = sqlx::query(commit)
            .bind(Vec::from_iter(events.iter().map(|event| Uuid::parse_str(&event.metadata.event_id).unwrap())))
            .bind(Vec::from_iter(events.iter().map(|event| &event.metadata.aggregate_id)))
            .bind(Vec::from_iter(events.iter().map(|event| event.metadata.revision.cast_signed())))
            .bind(Vec::from_iter(events.iter().map(|event| event.bumped.total)));
        commit.execute(&pool).await.unwrap();
        batch[batch.len() - 1].ack(lapin::options::BasicAckOptions { multiple: true }).await.unwrap();
    }
}
