//! The same work over HTTP on Symbolon and on Restate: an idempotent command changes one key's state, and a second
//! service copies its total. Restate's two services are in `tests/restate/`.

mod server;

use std::sync::Arc;
use std::time::Duration;

use symbolon_admin::dev::Issuer;
use symbolon_tests::real::Real;
use symbolon_tests::soon;
use tokio::time::{Instant, sleep};

use crate::Measured;
use crate::http::{Browsers, start_gateway};
use crate::load::{Run, compare, counter, part, random_text, timed};
use server::Server;

const ROUNDS: usize = 3;
const WINDOW: Duration = Duration::from_secs(3);
/// Its default is the last.
const PARTITIONS: [u32; 4] = [1, 2, 4, 24];

#[derive(Clone, Copy)]
struct Case {
    callers: usize,
    has_one_key: bool,
}

pub(crate) async fn run() -> Vec<Measured> {
    let spread = |callers| Case { callers, has_one_key: false };
    let mut rates = Vec::new();
    for partitions in PARTITIONS {
        rates.push((on_restate(spread(64), partitions).await.per_second.round() as u64, partitions));
    }
    let (_, partitions) = *rates.iter().max().unwrap();
    eprintln!("Restate's rates with each number of partitions: {rates:?}");

    let mut measured = Vec::new();
    for (name, case) in [
        ("restate-1", spread(1)),
        ("restate-64", spread(64)),
        ("restate-256", spread(256)),
        ("restate-64-hot", Case { callers: 64, has_one_key: true }),
    ] {
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            rounds.push([on_symbolon(case).await, on_restate(case, partitions).await]);
        }
        let (ratio, detail) = compare(&rounds);
        measured.push(Measured::new(name, ratio, format!("{detail}; {partitions} partitions")));
    }
    measured
}

async fn on_symbolon(case: Case) -> Run {
    let mut real = Real::with_listener().await;
    let issuer = Issuer::start().await.unwrap();
    let _services = ["testbed", "subscriber"].map(|name| part(&real, name).spawn().unwrap());
    let (_gateway, address, tokens) = start_gateway(&mut real, &issuer, case.callers).await;
    let totals = async || {
        let owners = "SELECT sum((state::json ->> 'total')::bigint)::bigint FROM symbolon.aggregates";
        let copies = "SELECT coalesce(sum(state::bigint), 0)::bigint FROM symbolon.copies";
        [real.number("testbed", owners).await, real.number("testbed_listener", copies).await]
    };
    measure(Browsers::connect(&address, &tokens).await, case, |key| format!("/counters/{key}"), totals).await
}

async fn on_restate(case: Case, partitions: u32) -> Run {
    let server = Server::start(partitions).await;
    let browsers = Browsers::connect(&server.ingress, &vec!["none".to_owned(); case.callers]).await;
    let totals = async || [server.sum_of_totals("Counter").await, server.sum_of_totals("Copied").await];
    measure(browsers, case, |key| format!("/Counter/{key}/bump"), totals).await
}

/// A side whose copies lag is charged the time that they take to catch up.
async fn measure(
    browsers: Arc<Browsers>,
    case: Case,
    path: fn(&str) -> String,
    totals: impl AsyncFn() -> [i64; 2],
) -> Run {
    let body: Arc<str> = format!(r#"{{"amount": 1, "note": "{}"}}"#, random_text(200)).into();
    let bump = move |caller| {
        let browsers = Arc::clone(&browsers);
        let body = Arc::clone(&body);
        let key = if case.has_one_key { "hot".to_owned() } else { counter(caller) };
        async move { browsers.post(caller, &path(&key), &body).await }
    };
    let run = timed(WINDOW, case.callers, bump).await;
    let ended = Instant::now();
    let catching_up = async {
        loop {
            sleep(Duration::from_millis(50)).await;
            let lag = ended.elapsed();
            if totals().await == [run.calls as i64; 2] {
                return lag;
            }
        }
    };
    let lag = soon("the totals of both services", catching_up).await;
    Run { per_second: run.per_second * WINDOW.div_duration_f64(WINDOW + lag), ..run }
}
