//! Loading an empty copy from a checkpoint, with the owner and the consumer as processes.

use std::time::{Duration, Instant};

use symbolon_core::{Call, Uuid};
use symbolon_tests::real::{Real, counters};
use symbolon_tests::{PATIENCE, PEER};
use symbolon_wire::checkpoint::Session;
use testbed_model::TestbedCommands;
use testbed_model::v1::Bump;

use crate::load::part;
use crate::{Measured, peak_kilobytes};

const CONSUMER: &str = "testbed_listener";
/// Items a second. No other tool does this, so the ratio is to this goal.
const GOAL: f64 = 20_000.0;

pub(crate) async fn run() -> Vec<Measured> {
    let mut measured = Vec::new();
    for (count, consumer, suffix) in
        [(100_000, "follower", ""), (1_000_000, "follower", ""), (100_000, "table-follower", "-own-tables")]
    {
        let real = Real::with_listener().await;
        real.execute(&(counters(count) + "ANALYZE")).await;
        real.execute("CHECKPOINT").await;
        let owner = part(&real, "testbed").spawn().unwrap();
        let began = Instant::now();
        let consumer = part(&real, consumer).spawn().unwrap();
        while real
            .number(CONSUMER, "SELECT count(*) FROM symbolon.follows WHERE progress->>'converged_at' IS NOT NULL")
            .await
            == 0
        {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        let rate = f64::from(count) / began.elapsed().as_secs_f64();
        assert_eq!(real.number(CONSUMER, "SELECT count(*) FROM symbolon.copies").await, i64::from(count));
        let [of_owner, of_consumer] =
            [&owner, &consumer].map(|process| peak_kilobytes(process.id().unwrap()).unwrap() / 1000);

        let began = Instant::now();
        assert!(
            real.program("symbolon-admin")
                .args(["checkpoint", "compare", "--context", CONSUMER])
                .output()
                .await
                .unwrap()
                .status
                .success()
        );
        let compared = f64::from(count) / began.elapsed().as_secs_f64();
        let detail = format!(
            "{rate:.0} items/s; an equal copy compares at {compared:.0}/s; peak {of_owner} MB and {of_consumer} MB"
        );
        measured.push(Measured::new(format!("checkpoint-{count}{suffix}"), rate / GOAL, detail));
        drop(consumer);
        if count == 1_000_000 {
            measured.push(commands_meanwhile(&real).await);
        }
    }
    measured
}

/// The owner's command rate while it makes a checkpoint, over its rate just before.
async fn commands_meanwhile(real: &Real) -> Measured {
    let (_peer, client) = real.caller(PEER).await;
    let (reader, _) = real.caller(symbolon_tests::LISTENER).await;
    let done = std::cell::Cell::new(0_u32);
    let caller = async |_| loop {
        client
            .bump(Call::new().within(PATIENCE).to(Uuid::new_v4().to_string()), Bump { amount: 1, ..Default::default() })
            .await
            .unwrap();
        done.set(done.get() + 1);
    };
    let rate_during = async |work: futures_util::future::LocalBoxFuture<'_, ()>| {
        let before = done.get();
        let began = Instant::now();
        work.await;
        f64::from(done.get() - before) / began.elapsed().as_secs_f64()
    };
    let transport = reader.transport();
    let session =
        Session { transport: &*transport, view: testbed_messaging::kinds::TOTALS.kind.key, id: Uuid::now_v7() };
    let measuring = async {
        let idle = rate_during(Box::pin(tokio::time::sleep(Duration::from_secs(5)))).await;
        (idle, rate_during(Box::pin(async { while session.open(&[]).await.unwrap().is_none() {} })).await)
    };
    let (idle, busy) = tokio::select! {
        rates = measuring => rates,
        _ = futures_util::future::join_all((0..64).map(caller)) => unreachable!(),
    };
    Measured::new(
        "checkpoint-commands",
        busy / idle,
        format!("{busy:.0}/s while a checkpoint is made, against {idle:.0}/s"),
    )
}
