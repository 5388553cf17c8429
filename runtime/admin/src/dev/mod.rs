//! `dev`: private servers on loopback, for as long as one command runs.

mod issuer;
mod postgres;
mod process;
mod rabbitmq;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use symbolon_wire::names;
use tokio::signal::unix::{self, SignalKind};

use crate::credentials::{Credentials, Variables};
use crate::deployment::Deployment;
use crate::management::URL_VARIABLE;
use crate::{database, migrate, note, provision};
pub use issuer::{Issuer, SigningKey};
pub(crate) use issuer::{TokenOptions, token};
pub use postgres::Postgres;
pub use process::free_ports;
pub use rabbitmq::RabbitMq;

struct Signals([(Signal, unix::Signal); 3]);

impl Signals {
    fn listen() -> Result<Self> {
        let listen =
            |signal: Signal| unix::signal(SignalKind::from_raw(signal.as_raw())).map(|stream| (signal, stream));
        Ok(Self([listen(Signal::INT)?, listen(Signal::TERM)?, listen(Signal::HUP)?]))
    }

    async fn next(&mut self) -> Signal {
        let [interrupt, terminate, hang_up] = &mut self.0;
        tokio::select! {
            _ = interrupt.1.recv() => interrupt.0,
            _ = terminate.1.recv() => terminate.0,
            _ = hang_up.1.recv() => hang_up.0,
        }
    }
}

/// As a shell reports a death by signal.
fn signal_status(signal: i32) -> u8 {
    u8::try_from(128 + signal).unwrap_or(u8::MAX)
}

/// The servers stop when their handles are dropped, on every way out of here.
pub(crate) async fn run(deployment: &Deployment, tls: Option<&Path>, command: &[OsString]) -> Result<u8> {
    let mut signals = Signals::listen()?;
    let tls = tls
        .map(|folder| folder.canonicalize().with_context(|| format!("cannot find {}", folder.display())))
        .transpose()?;
    let (_broker, _database, mut variables) = tokio::select! {
        started = start(deployment, tls.as_deref()) => started?,
        signal = signals.next() => return Ok(signal_status(signal.as_raw())),
    };
    let issuer = Issuer::start().await?;
    if let Some(gateway) = &deployment.plan.gateway {
        let address = names::variable(gateway, "HTTP_ADDR");
        let chosen =
            crate::variable(&address).or_else(|_| free_ports(1).map(|ports| format!("127.0.0.1:{}", ports[0])))?;
        variables.extend(issuer.variables(gateway).into_iter().chain([(address, chosen)]));
    }
    if let Some((program, arguments)) = command.split_first() {
        return run_command(program, arguments, &variables, &mut signals).await;
    }
    let file = Credentials::in_project(&deployment.project, "dev");
    let _ = std::fs::remove_file(file.path());
    file.add(&variables)?;
    note(format_args!(
        "Ready. In another shell, run:  set -a; . {}; set +a\nCtrl-C stops the servers and deletes their data.",
        file.path().display()
    ));
    signals.next().await;
    let _ = std::fs::remove_file(file.path());
    Ok(0)
}

async fn start(deployment: &Deployment, tls: Option<&Path>) -> Result<(RabbitMq, Postgres, Variables)> {
    note("Starting RabbitMQ and PostgreSQL…");
    let (broker, database) = tokio::try_join!(RabbitMq::start(tls), Postgres::start(tls))?;
    let scratch = tempfile::tempdir()?;
    let credentials = Credentials::at(scratch.path().join("env"));
    provision::apply(&broker.management, deployment, None, &credentials).await?;

    migrate::run(&database::Server::new(&database.admin_url)?, deployment, Some(&credentials)).await?;

    let mut variables = credentials.read()?;
    variables.insert(URL_VARIABLE.to_owned(), broker.admin_url.clone());
    variables.insert(database::URL_VARIABLE.to_owned(), database.admin_url.clone());
    variables.extend(tls.map(|folder| ("SYMBOLON_CA_FILE".to_owned(), folder.join("ca.pem").display().to_string())));
    if deployment.name != deployment.plan.system {
        variables.insert("SYMBOLON_DEPLOYMENT".to_owned(), deployment.name.clone());
    }
    for (context, port) in deployment.plan.contexts.iter().zip(free_ports(deployment.plan.contexts.len())?) {
        variables.insert(names::variable(&context.name, "HEALTH_ADDR"), format!("127.0.0.1:{port}"));
        // No browser listens here, unless the developer has given a Centrifugo of their own.
        let centrifugo = names::variable(&context.name, "CENTRIFUGO_URL");
        if context.persisted && crate::variable(&centrifugo).is_err() {
            variables.insert(centrifugo, "off".to_owned());
        }
    }
    Ok((broker, database, variables))
}

async fn run_command(
    program: &OsString,
    arguments: &[OsString],
    variables: &Variables,
    signals: &mut Signals,
) -> Result<u8> {
    // On a terminal the command stays in the foreground group, to read keys and to hear Ctrl-C itself.
    // Elsewhere it gets a group of its own, so that what it leaves behind can be ended too.
    let has_group = !std::io::stdin().is_terminal();
    let mut command = tokio::process::Command::new(program);
    if has_group {
        command.process_group(0);
    }
    let mut child =
        command.args(arguments).envs(variables).spawn().with_context(|| format!("cannot run {}", program.display()))?;
    let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).context("the command has no process id")?;
    let send = |signal| {
        let _ = if has_group { kill_process_group(pid, signal) } else { kill_process(pid, signal) };
    };
    let mut was_asked = false;
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            signal = signals.next() => match std::mem::replace(&mut was_asked, true) {
                true => send(Signal::KILL),
                false => send(signal),
            },
        }
    };
    if has_group {
        send(Signal::KILL);
    }
    Ok(status.code().map_or_else(|| signal_status(status.signal().unwrap_or(0)), |code| code as u8))
}
