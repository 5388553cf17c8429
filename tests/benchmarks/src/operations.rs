//! What an operator meets: replaying many dead letters, and what an idle service costs.

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use lapin::BasicProperties;
use symbolon_tests::real::Real;
use symbolon_tests::{eventually, soon};
use tokio::time::sleep;

use crate::load::part;
use crate::{Measured, usual};

const IDLING: Duration = Duration::from_secs(10);

pub(crate) async fn run() -> Vec<Measured> {
    let few = replay_rate(10_000).await;
    let many = replay_rate(100_000).await;
    let detail = format!("{many:.0}/s for 100,000 letters against {few:.0}/s for 10,000");
    vec![Measured::new("dead-replay-growth", many / few, detail), idle().await]
}

/// One kind and then the other, until all are back in their work queue.
async fn replay_rate(count: u32) -> f64 {
    let real = Real::testbed().await;
    let channel = real.channel("inspector").await;
    let bury = async |number: u32| {
        let kind = BasicProperties::default().with_type(format!("testbed.command.kind{}", number % 2).into());
        let queue = "testbed.commands.dead".into();
        let body = [7; 256];
        let confirm = channel.basic_publish("".into(), queue, Default::default(), &body, kind).await;
        assert!(confirm.unwrap().await.unwrap().is_ack());
    };
    futures_util::stream::iter(0..count).for_each_concurrent(512, bury).await;

    let began = Instant::now();
    for kind in ["kind0", "kind1"] {
        let mut admin = real.program("symbolon-admin");
        assert!(
            soon("the replay", admin.args(["dead", "replay", "--kind", kind]).output()).await.unwrap().status.success()
        );
    }
    eventually("the replay", async || real.depth("testbed.commands").await == count).await;
    f64::from(count) / began.elapsed().as_secs_f64()
}

async fn idle() -> Measured {
    let mut sides = Vec::new();
    for service in ["testbed", "usual-service"] {
        let real = Real::testbed().await;
        real.execute(usual::SCHEMA).await;
        let service = part(&real, service).spawn().unwrap();
        let transactions = "SELECT xact_commit FROM pg_stat_database WHERE datname = current_database()";
        let used = async || [cpu_seconds(service.id().unwrap()), real.number("testbed", transactions).await as f64];
        sleep(Duration::from_secs(3)).await;
        let before = used().await;
        sleep(IDLING).await;
        let after = used().await;
        sides.push([0, 1].map(|what| (after[what] - before[what]) / IDLING.as_secs_f64()));
    }
    let show =
        |[cpu, transactions]: [f64; 2]| format!("{:.3}% of a core, {transactions:.1} transactions/s", cpu * 100.0);
    Measured::new("idle", sides[1][0] / sides[0][0], format!("{} against {}", show(sides[0]), show(sides[1])))
}

fn cpu_seconds(process: u32) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap();
    let statistics = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
    statistics.map(|line| line.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9).sum()
}
