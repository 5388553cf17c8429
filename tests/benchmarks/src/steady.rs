//! Minutes of load with a retention of one minute, so that rows expire as fast as they are written.
//!
//! A subscriber copies every event, so that no queue grows either.

use std::time::Duration;

use symbolon_core::Call;
use symbolon_runtime::Builder;
use symbolon_tests::real::Real;
use symbolon_tests::{PATIENCE, PEER};
use testbed_messaging::Client;
use testbed_model::TestbedCommands;
use testbed_model::v1::Bump;

use crate::Measured;
use crate::load::{counter, part, random_text, timed};

const CALLERS: usize = 64;
const MINUTE: Duration = Duration::from_secs(60);

pub(crate) fn with_short_retention(service: Builder) -> Builder {
    service.limits(|limits| limits.retention = MINUTE)
}

struct Load {
    real: Real,
    client: Client,
    answered: i64,
}

impl Load {
    /// The rate in one minute, and the megabytes of the owner's database after it.
    async fn minute(&mut self) -> (f64, f64) {
        let client = self.client.clone();
        let note = random_text(200);
        let bump = move |caller| {
            let client = client.clone();
            let bump = Bump { amount: 1, note: note.clone(), ..Default::default() };
            async move {
                client.bump(Call::new().within(PATIENCE).to(counter(caller)), bump).await.unwrap();
            }
        };
        let run = timed(MINUTE - Duration::from_secs(1), CALLERS, bump).await;
        self.answered += run.calls as i64;
        let versions = self.real.number("testbed", "SELECT sum(version)::bigint FROM symbolon.aggregates").await;
        assert_eq!(versions, self.answered, "each command must apply once");
        let megabytes = self.real.number("testbed", "SELECT pg_database_size(current_database())").await as f64 / 1e6;
        eprintln!("{:.0}/s, {megabytes:.0} MB, {:.0?} µs", run.per_second, run.cpu.0);
        (run.per_second, megabytes)
    }

    async fn minutes(&mut self, count: usize) -> (Vec<f64>, Vec<f64>) {
        let mut all = Vec::new();
        for _ in 0..count {
            all.push(self.minute().await);
        }
        all.into_iter().unzip()
    }
}

fn mean(samples: &[f64]) -> f64 {
    samples.iter().sum::<f64>() / samples.len() as f64
}

pub(crate) async fn run() -> Vec<Measured> {
    let real = Real::with_listener().await;
    let _services = ["brief-testbed", "brief-subscriber"].map(|name| part(&real, name).spawn().unwrap());
    let (_caller, client) = real.caller(PEER).await;
    let mut load = Load { real, client, answered: 0 };

    let (rates, sizes) = load.minutes(10).await;
    let [first, last] = [mean(&rates[..2]), mean(&rates[8..])];
    let mut measured = vec![
        Measured::new(
            "steady-rate",
            last / first,
            format!("{last:.0}/s in the last two minutes, {first:.0}/s in the first"),
        ),
        Measured::new(
            "steady-size",
            sizes[6] / sizes[9],
            format!("{:.0} MB after ten minutes, {:.0} after seven", sizes[9], sizes[6]),
        ),
    ];

    let mut elsewhere = load.real.database("testbed").await;
    let hold = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()";
    sqlx::raw_sql(hold).execute(&mut elsewhere).await.unwrap();
    let (held, _) = load.minutes(5).await;
    let slowest = held.iter().copied().fold(f64::MAX, f64::min);
    let detail = format!("{slowest:.0}/s in the slowest of five minutes, {last:.0}/s before");
    measured.push(Measured::new("steady-open-transaction", slowest / last, detail));
    measured
}
