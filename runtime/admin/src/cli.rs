//! The command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::deployment::Deployment;
use crate::{call, checkpoint, database, dead, dev, migrate, note, outbox, provision, recover, say};

const EXAMPLES: &str = r#"Examples:
  symbolon-admin dev -- cargo run --bin orders
  symbolon-admin migrate && symbolon-admin provision
  symbolon-admin call --as api orders.place_order '{"sku": "a-1"}' --aggregate order-1
  symbolon-admin dead replay --kind order_placed --newer-than 2h --dry-run"#;

/// Provisions, runs and inspects a Symbolon deployment.
///
/// SYMBOLON_DEPLOYMENT chooses the deployment; by default it is the catalogue's `system`.
/// Exit status: 0 for success, 1 for a difference or a refusal, 2 for any other failure.
#[derive(Parser)]
#[command(name = "symbolon-admin", version, after_help = EXAMPLES)]
struct Cli {
    /// The project's folder. By default, the nearest one upwards that holds catalogue.json
    #[arg(short = 'C', value_name = "DIR", global = true)]
    directory: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start a private RabbitMQ and PostgreSQL, set them up, and run a command against them
    Dev {
        /// Use TLS, with ca.pem, server.pem and server.key from this folder
        #[arg(long, value_name = "DIR")]
        tls: Option<PathBuf>,
        /// Without one, stay up and write the variables to .symbolon/dev.env
        #[arg(last = true)]
        command: Vec<OsString>,
    },
    /// Make the broker at SYMBOLON_BROKER_ADMIN_URL match generated/broker/plan.json
    Provision(provision::Options),
    /// Create each context's database and role at SYMBOLON_DATABASE_ADMIN_URL, and apply migrations
    Migrate(migrate::Options),
    /// Look at, replay or discard dead letters
    #[command(subcommand)]
    Dead(dead::Command),
    /// Send again the commands and events that never took effect, after a queue or a binding was lost
    Recover(recover::Options),
    /// Show or discard what is waiting to be published, or publish events again
    #[command(subcommand)]
    Outbox(outbox::Command),
    /// Compare and repair consumers' copies, and read views
    #[command(subcommand)]
    Checkpoint(checkpoint::Command),
    /// Send a query or a command, and print the answer as JSON
    Call(call::Options),
    /// Print a bearer token of the local issuer that `dev` runs
    Token(dev::TokenOptions),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// Runs the program with this process's arguments.
pub async fn run() -> ExitCode {
    let cli = Cli::parse();
    match execute(&cli.directory.unwrap_or_else(symbolon::find_project), cli.command).await {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            note(format_args!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}

async fn execute(project: &Path, command: Command) -> Result<u8> {
    let deployment = || Deployment::read(project, std::env::var("SYMBOLON_DEPLOYMENT").ok());
    match command {
        Command::Dev { tls, command } => dev::run(&deployment()?, tls.as_deref(), &command).await,
        Command::Provision(options) => provision::run(&deployment()?, options).await,
        Command::Recover(options) => recover::run(&deployment()?, options).await,
        Command::Migrate(options) => migrate::run_command(deployment()?, options).await,
        Command::Outbox(command) => outbox::run(&database::Server::from_env()?, &deployment()?, command).await,
        Command::Dead(command) => dead::run(&deployment()?, command).await,
        Command::Token(options) => dev::token(&options).map(say).map(|()| 0),
        Command::Checkpoint(command) => checkpoint::run(&deployment()?, command).await,
        Command::Completions { shell } => Ok(symbolon::completions(shell, Cli::command()).map(|()| 0)?),
        Command::Call(options) => call::run(project, options).await,
    }
}
