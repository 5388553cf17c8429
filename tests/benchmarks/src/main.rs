//! Times Symbolon beside what a team would use instead, in one run on one machine.
#![allow(clippy::print_stderr, clippy::print_stdout, clippy::unwrap_used)]

mod bare;
mod checkpoint;
mod clients;
mod codec;
mod command;
mod compat;
mod cpu;
mod echoing;
mod event;
mod generate;
mod http;
mod load;
mod operations;
mod query;
mod restate;
mod steady;
mod storage;
mod synthetic;
mod system;
mod tuned;
mod upgrade;
mod usual;
mod wide;

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};
use symbolon_tests::listener;
use symbolon_tests::testbed::{self, Probe};

#[derive(Parser)]
#[command(name = "tests/bench")]
struct Cli {
    /// Which to run. By default, all but `build` and `steady`
    suites: Vec<Suite>,
    /// Print [{"name", "ratio"}], where a ratio above 1 means that Symbolon is faster
    #[arg(long)]
    json: bool,
    /// Of `command`, only the cases whose names hold this
    #[arg(long, default_value = "", value_name = "TEXT")]
    only: String,
    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    Gen,
    Compat,
    Codec,
    Query,
    Command,
    Wide,
    Restate,
    Storage,
    Upgrade,
    Full,
    Event,
    Http,
    Checkpoint,
    Clients,
    Operations,
    System,
    /// `system`, with its builds. Only when it is named
    Build,
    /// A quarter of an hour of load. Only when it is named
    Steady,
}

/// What a suite runs as a process of its own.
#[derive(Subcommand)]
enum Part {
    #[command(hide = true)]
    ProstBuild { project: PathBuf },
    #[command(hide = true)]
    BareResponder,
    #[command(hide = true)]
    Testbed,
    #[command(hide = true)]
    UsualService,
    #[command(hide = true)]
    Follower,
    #[command(hide = true)]
    TableFollower,
    #[command(hide = true)]
    Gateway,
    #[command(hide = true)]
    Subscriber,
    #[command(hide = true)]
    TableSubscriber,
    #[command(hide = true)]
    UsualConsumer,
    #[command(hide = true)]
    TunedService,
    #[command(hide = true)]
    TunedConsumer,
    #[command(hide = true)]
    BriefTestbed,
    #[command(hide = true)]
    BriefSubscriber,
}

struct Measured {
    name: String,
    ratio: f64,
    detail: String,
}

impl Measured {
    /// Shown at once, since a whole run takes minutes.
    fn new(name: impl Into<String>, ratio: f64, detail: String) -> Self {
        let measured = Self { name: name.into(), ratio, detail };
        eprintln!("{:<32} {:>6.2}x  {}", measured.name, measured.ratio, measured.detail);
        measured
    }
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// As `#[tokio::main]` would.
fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Runtime::new().unwrap().block_on(work)
}

fn main() {
    let cli = Cli::parse();
    match cli.part {
        Some(Part::ProstBuild { project }) => return generate::baseline(&project),
        Some(Part::BareResponder) => return block_on(bare::respond()),
        Some(Part::Testbed) => return block_on(testbed::service(&Probe::new()).run()).unwrap(),
        Some(Part::UsualService) => return block_on(usual::serve()),
        Some(Part::Subscriber) => return block_on(event::subscriber(false).run()).unwrap(),
        Some(Part::TableSubscriber) => return block_on(event::subscriber(true).run()).unwrap(),
        Some(Part::UsualConsumer) => return block_on(event::consume_as_usual()),
        Some(Part::Gateway) => return block_on(http::gateway().run()).unwrap(),
        Some(Part::Follower) => return block_on(listener::follower(false).run()).unwrap(),
        Some(Part::TableFollower) => return block_on(listener::follower(true).run()).unwrap(),
        Some(Part::TunedService) => return block_on(tuned::serve()),
        Some(Part::TunedConsumer) => return block_on(event::consume_in_batches()),
        Some(Part::BriefTestbed) => {
            return block_on(steady::with_short_retention(testbed::service(&Probe::new())).run()).unwrap();
        }
        Some(Part::BriefSubscriber) => {
            return block_on(steady::with_short_retention(event::subscriber(false)).run()).unwrap();
        }
        None => {}
    }
    let usual = Vec::from_iter(
        Suite::value_variants().iter().copied().filter(|suite| !matches!(suite, Suite::Build | Suite::Steady)),
    );
    let suites = if cli.suites.is_empty() { usual } else { cli.suites };
    let measured = suites.iter().flat_map(|suite| match suite {
        Suite::Gen => generate::run(),
        Suite::Compat => compat::run(),
        Suite::Http => block_on(http::run()),
        Suite::Checkpoint => block_on(checkpoint::run()),
        Suite::Clients => block_on(clients::run()),
        Suite::Codec => codec::run(),
        Suite::Query => block_on(query::run()),
        Suite::Command => block_on(command::run(&cli.only)),
        Suite::Wide => block_on(wide::run()),
        Suite::Restate => block_on(restate::run()),
        Suite::Storage => block_on(storage::run()),
        Suite::Upgrade => block_on(upgrade::run()),
        Suite::Steady => block_on(steady::run()),
        Suite::Full => block_on(command::when_full()),
        Suite::Operations => block_on(operations::run()),
        Suite::System => block_on(system::run(false)),
        Suite::Build => block_on(system::run(true)),
        Suite::Event => block_on(event::run()),
    });
    let rows: Vec<_> = measured
        .map(|each| serde_json::json!({"name": each.name, "ratio": each.ratio, "detail": each.detail}))
        .collect();
    if cli.json {
        println!("{:#}", serde_json::Value::from(rows));
    }
}

fn peak_kilobytes(process: u32) -> Option<u64> {
    kilobytes(process, "VmHWM:")
}

/// One line of what Linux says of a process.
fn kilobytes(process: u32, label: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix(label))?.trim().strip_suffix(" kB")?.parse().ok()
}
