//! Commands through the typed client: our runtime beside hand-written services, one usual and one tuned.
//! Each command changes a counter, records one fact and is answered.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use symbolon_core::Call;
use symbolon_tests::proxy::Proxy;
use symbolon_tests::real::{Real, history, staging};
use symbolon_tests::{PATIENCE, PEER};
use testbed_messaging::Client;
use testbed_model::TestbedCommands;
use testbed_model::v1::{Bump, BumpRow};
use tokio::process::Child;

use crate::load::{Run, compare, counter, drive, part, purge_queues, random_text};
use crate::{Measured, median, peak_kilobytes, tuned, usual};

const ROUNDS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Documents,
    Rows,
    OneDocument,
}

#[derive(Clone, Copy)]
struct Case {
    callers: usize,
    target: Target,
    note_bytes: usize,
    replicas: usize,
}

const PLAIN: Case = Case { callers: 64, target: Target::Documents, note_bytes: 200, replicas: 1 };

/// Runs the cases whose names hold `only`.
pub(crate) async fn run(only: &str) -> Vec<Measured> {
    let mut measured = Vec::new();
    for (name, case, distance_ms) in [
        ("command-1", Case { callers: 1, ..PLAIN }, 0),
        ("command-64", PLAIN, 0),
        ("command-256", Case { callers: 256, ..PLAIN }, 0),
        ("command-64-own-tables", Case { target: Target::Rows, ..PLAIN }, 0),
        ("command-64-hot", Case { target: Target::OneDocument, ..PLAIN }, 0),
        ("command-64-hot-2-replicas", Case { target: Target::OneDocument, replicas: 2, ..PLAIN }, 0),
        ("command-16-64k", Case { callers: 16, note_bytes: 64 << 10, ..PLAIN }, 0),
        ("command-4-1m", Case { callers: 4, note_bytes: 1 << 20, ..PLAIN }, 0),
        ("command-1-distant", Case { callers: 1, ..PLAIN }, 5),
        ("command-64-distant", PLAIN, 5),
    ] {
        if !name.contains(only) {
            continue;
        }
        let mut real = Real::testbed().await;
        real.execute(&[usual::SCHEMA, tuned::SCHEMA].concat()).await;
        if distance_ms > 0 {
            let proxy = Proxy::before(real.variables.get_mut("TESTBED_DATABASE_URL").unwrap()).await;
            proxy.set_distance(Duration::from_millis(distance_ms));
        }
        let (_caller, client) = real.caller(PEER).await;
        let theirs = if case.target == Target::Rows { PLAIN } else { case };
        let mut beside_usual = Vec::new();
        let mut beside_tuned = Vec::new();
        for _ in 0..ROUNDS {
            let usual = bumps(&real, "usual-service", &client, theirs).await;
            let ours = bumps(&real, "testbed", &client, case).await;
            beside_usual.push([ours, usual]);
            beside_tuned.push([ours, bumps(&real, "tuned-service", &client, theirs).await]);
        }
        for (name, rounds) in [(name.to_owned(), beside_usual), (format!("{name}-tuned"), beside_tuned)] {
            let (by_rate, detail) = compare(&rounds);
            let by_latency = median(rounds.iter().map(|[ours, theirs]| theirs.median_ms / ours.median_ms));
            measured.push(Measured::new(name, if case.callers == 1 { by_latency } else { by_rate }, detail));
        }
    }
    measured
}

/// With much stored, and with much waiting.
pub(crate) async fn when_full() -> Vec<Measured> {
    vec![with_history().await, backlog().await]
}

async fn bumps(real: &Real, service: &str, client: &Client, case: Case) -> Run {
    let Case { callers, target, note_bytes, replicas } = case;
    let client = client.clone();
    let note = random_text(note_bytes);
    let bump = move |caller| {
        let client = client.clone();
        let note = note.clone();
        async move {
            let id = if target == Target::OneDocument { "hot".to_owned() } else { counter(caller) };
            let call = Call::new().within(PATIENCE).to(id);
            let bump = Bump { amount: 1, note, ..Default::default() };
            let committed =
                if target == Target::Rows { client.bump_row(call, BumpRow { bump }) } else { client.bump(call, bump) };
            assert!(committed.await.unwrap().version > 0);
        }
    };
    let table = match service {
        "usual-service" => "usual.counters",
        "tuned-service" => "tuned.counters",
        _ => "symbolon.aggregates",
    };
    let versions =
        async || real.number("testbed", &format!("SELECT coalesce(sum(version), 0)::bigint FROM {table}")).await;
    let before = versions().await;
    let mut others = Vec::from_iter((1..replicas).map(|_| part(real, service).spawn().unwrap()));
    let run = drive(part(real, service).spawn().unwrap(), callers, bump).await;
    join_all(others.iter_mut().map(Child::kill)).await;
    assert_eq!(versions().await - before, run.calls as i64, "each command must apply once");
    purge_queues(real, &["testbed.commands", "testbed_listener.events.testbed"]).await;
    real.execute("DELETE FROM symbolon.outbox; DELETE FROM symbolon.unconfirmed").await;
    run
}

/// Our rate with a million outcomes and a million events stored, over our rate with none.
async fn with_history() -> Measured {
    let full = Real::testbed().await;
    let empty = Real::testbed().await;
    full.execute(&(history(1_000_000, "1 day") + "ANALYZE")).await;
    full.execute("VACUUM").await;
    full.execute("CHECKPOINT").await;
    let (_first, of_full) = full.caller(PEER).await;
    let (_second, of_empty) = empty.caller(PEER).await;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([bumps(&full, "testbed", &of_full, PLAIN).await, bumps(&empty, "testbed", &of_empty, PLAIN).await]);
    }
    let (ratio, detail) = compare(&rounds);
    Measured::new("command-64-million-stored", ratio, detail)
}

/// Peak memory while 10,000 rows drain, over that while 100,000 do.
async fn backlog() -> Measured {
    let real = Real::testbed().await;
    let mut peaks = Vec::new();
    for rows in [10_000, 100_000] {
        real.execute(&staging(rows, "'testbed.event.bumped'")).await;
        let service = part(&real, "testbed").spawn().unwrap();
        let started = Instant::now();
        while real.count("(SELECT FROM symbolon.outbox LIMIT 1) pending").await > 0 {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        peaks.push((
            peak_kilobytes(service.id().unwrap()).unwrap() as f64 / 1000.0,
            f64::from(rows) / started.elapsed().as_secs_f64(),
        ));
    }
    let detail = format!(
        "peak {:.0} MB for 10,000 rows and {:.0} MB for 100,000, which drain at {:.0}/s",
        peaks[0].0, peaks[1].0, peaks[1].1
    );
    Measured::new("outbox-backlog-memory", peaks[0].0 / peaks[1].0, detail)
}
