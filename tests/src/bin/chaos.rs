//! `tests/chaos`, and the replicas that it starts.
#![allow(clippy::print_stdout, clippy::unwrap_used)]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{Parser, Subcommand};
use symbolon_tests::chaos::campaign::Campaign;
use symbolon_tests::chaos::flaws::Flaw;
use symbolon_tests::chaos::{Fault, Servers, overload, services, simulation};

#[derive(Parser)]
#[command(name = "tests/chaos")]
struct Cli {
    /// It decides the load and the faults. By default, a new one
    #[arg(long)]
    seed: Option<u64>,
    /// For how long faults strike
    #[arg(long, default_value_t = 1.0)]
    minutes: f64,
    /// Three broker nodes in place of one
    #[arg(long)]
    cluster: bool,
    /// Twice the sustainable load in place of faults
    #[arg(long)]
    overload: bool,
    /// Run this many schedules in memory, from the seed on
    #[arg(long, value_name = "COUNT")]
    simulate: Option<u64>,
    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(Subcommand)]
enum Part {
    #[command(hide = true)]
    Replica {
        context: String,
        folder: PathBuf,
        #[arg(long)]
        earlier: bool,
        #[arg(long)]
        flaw: Option<Flaw>,
    },
}

/// One write, so that the replicas' lines do not mix.
fn append(file: &Path, line: String) {
    std::fs::File::options().create(true).append(true).open(file).unwrap().write_all(line.as_bytes()).unwrap();
}

/// A killed replica's metrics go with it, so it notes them as it goes.
async fn note_duplicates(health: String, file: PathBuf) {
    let mut noted = 0;
    loop {
        tokio::time::sleep(Duration::from_millis(200)).await;
        if let Some((_, metrics)) = symbolon_tests::http(&health, "/metrics").await {
            let count = symbolon_tests::metric(&metrics, "subscriptions_total", "duplicate") as u64;
            append(&file, format!("{}\n", count - std::mem::replace(&mut noted, count)));
        }
    }
}

async fn replica(Part::Replica { context, folder, earlier, flaw }: Part) -> bool {
    let told = folder.join("told");
    let health = std::env::var("TESTBED_LISTENER_HEALTH_ADDR").unwrap();
    let service = if context == "testbed" {
        services::owner(earlier)
    } else {
        tokio::spawn(note_duplicates(health, folder.join("duplicates")));
        services::listener(Arc::new(move |tag, key| append(&told, format!("{tag} {key}\n"))))
    };
    match flaw {
        Some(flaw) => flaw.run(service).await,
        None => service.run().await.is_ok(),
    }
}

fn simulate(first: u64, count: u64) -> bool {
    let began = Instant::now();
    let failed = (first..first + count)
        .map(|seed| (seed, simulation::run(seed, None).0))
        .find(|(_, ledger)| !ledger.broken.is_empty());
    match &failed {
        Some((seed, ledger)) => println!("{ledger:#?}\nreplay it with --simulate 1 --seed {seed}"),
        None => println!("{count} schedules in {:.1?}", began.elapsed()),
    }
    failed.is_none()
}

async fn on_servers(cli: Cli, seed: u64) -> bool {
    let servers = Servers::start(if cli.cluster { 3 } else { 1 }).await;
    let length = Duration::from_secs_f64(cli.minutes * 60.0);
    let ledger = if cli.overload {
        overload::run(servers, seed, length, |rate, sample| println!("at twice {rate:.0}/s: {sample:.1?}")).await
    } else {
        let outcome = Campaign { seed, length, faults: Fault::round(), flaw: None }.run(Some(servers)).await;
        for (fault, (count, slowest)) in &outcome.faults {
            println!("{count:>4} {fault:?}, after which service resumed within {slowest:.1?}");
        }
        println!(
            "{} duplicate deliveries, {} dead letters replayed",
            outcome.duplicate_deliveries, outcome.dead_letters_replayed
        );
        if let Some(postmortem) = &outcome.postmortem {
            postmortem
                .missing
                .iter()
                .for_each(|(place, ids)| println!("{} messages took no effect, and are: {place:?}", ids.len()));
            println!("Their ids and the logs are in {}", postmortem.folder.display());
        }
        outcome.ledger
    };
    println!("{ledger:#?}");
    ledger.broken.is_empty()
}

fn main() -> ExitCode {
    let mut cli = Cli::parse();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let seed = cli.seed.unwrap_or_else(|| fastrand::u64(..1 << 32));
    let has_passed = match (cli.part.take(), cli.simulate) {
        (Some(part), _) => runtime.block_on(replica(part)),
        (None, Some(count)) => simulate(seed, count),
        (None, None) => {
            println!("seed {seed}");
            runtime.block_on(on_servers(cli, seed))
        }
    };
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
