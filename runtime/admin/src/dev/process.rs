//! A server that cannot outlive us.

use std::ffi::OsStr;
use std::fs::File;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rustix::process::{Pid, Signal, kill_process};

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// Beside the server runs a shell that holds the other end of a pipe from us. When that closes, even
/// because we were killed, the shell sends signal `$1` to the server's whole group.
const WATCHED: &str =
    r#"signal=$1; shift; exec 3<&0; (read -r _ <&3; kill -s "$signal" 0) & exec "$@" </dev/null 3<&-"#;

pub(super) struct Server {
    child: Child,
    log: PathBuf,
}

/// The command that runs `program` until it is sent `stop_signal`.
pub(super) fn watched(program: impl AsRef<OsStr>, stop_signal: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WATCHED, "sh", stop_signal]).arg(program);
    command
}

impl Server {
    pub(super) fn spawn(command: &mut Command, log: PathBuf) -> Result<Self> {
        let output = File::options().create(true).append(true).open(&log)?;
        // A group of its own keeps Ctrl-C from stopping it before the command that uses it.
        let child =
            command.process_group(0).stdin(Stdio::piped()).stderr(output.try_clone()?).stdout(output).spawn()?;
        Ok(Self { child, log })
    }

    /// Signals the server alone, and waits for it to end.
    pub(super) async fn stop(&mut self, signal: Signal) -> Result<()> {
        kill_process(Pid::from_child(&self.child), signal)?;
        while self.child.try_wait()?.is_none() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }

    pub(super) async fn wait_until(&mut self, name: &str, is_ready: impl AsyncFn() -> bool) -> Result<()> {
        let started = Instant::now();
        while !is_ready().await {
            if self.child.try_wait()?.is_some() || started.elapsed() > START_TIMEOUT {
                let log = std::fs::read_to_string(&self.log).unwrap_or_default();
                let lines: Vec<&str> = log.lines().collect();
                bail!("{name} did not start. Its log begins:\n{}", lines[..lines.len().min(30)].join("\n"));
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.child.wait();
    }
}

/// Ports below the range that outgoing connections draw from, so that none is taken in the meantime.
pub fn free_ports(count: usize) -> Result<Vec<u16>> {
    let random = std::iter::repeat_with(|| 10_000 + (symbolon_core::Uuid::new_v4().as_u128() % 22_000) as u16);
    let held: Vec<_> = random
        .take(count + 1000)
        .filter_map(|port| Some((port, TcpListener::bind(("127.0.0.1", port)).ok()?)))
        .take(count)
        .collect();
    anyhow::ensure!(held.len() == count, "no loopback port is free");
    Ok(held.into_iter().map(|(port, _)| port).collect())
}

pub(super) fn on_path(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

pub(super) fn not_installed(server: &str, debian: &str, others: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "{server} is not installed, or not on PATH. Install it with one of:\n  sudo apt-get install {debian}\n  brew install {others}\n  \
         micromamba install -c conda-forge {debian}"
    )
}

pub(super) fn existing(path: impl AsRef<Path>) -> Option<PathBuf> {
    path.as_ref().is_file().then(|| path.as_ref().to_owned())
}
