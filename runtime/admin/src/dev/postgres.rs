//! A private PostgreSQL cluster in a temporary folder.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use tempfile::TempDir;

use super::process::{Server, existing, free_ports, not_installed, on_path, watched};
use crate::credentials::new_password;

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65_534;

/// A private PostgreSQL on loopback. Dropping it stops it and deletes its data.
pub struct Postgres {
    /// Its administrator's login.
    pub admin_url: String,
    serve: Command,
    // In the order in which they must go.
    server: Server,
    folder: TempDir,
}

/// Debian keeps the server's programs off PATH, in a folder for each version.
fn find_initdb() -> Option<PathBuf> {
    on_path("initdb").or_else(|| {
        let versions = fs::read_dir("/usr/lib/postgresql").ok()?.flatten();
        let installed = versions.filter_map(|version| {
            Some((version.file_name().to_str()?.parse::<u32>().ok()?, existing(version.path().join("bin/initdb"))?))
        });
        installed.max().map(|(_, initdb)| initdb)
    })
}

impl Postgres {
    /// `tls` is a folder of certificates.
    pub async fn start(tls: Option<&Path>) -> Result<Self> {
        let initdb =
            find_initdb().ok_or_else(|| not_installed("PostgreSQL", "postgresql", "postgresql"))?.canonicalize()?;
        let folder = tempfile::Builder::new().prefix("symbolon-postgres-").tempdir()?;
        let home = folder.path();
        let password = new_password();
        let port = free_ports(1)?[0];
        let user = rustix::process::geteuid().is_root().then_some(NOBODY);
        let hand_over = |path: &Path, mode| {
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).and_then(|()| chown(path, user, user))
        };
        let write = |name: &str, content: &[u8]| {
            fs::write(home.join(name), content).and_then(|()| hand_over(&home.join(name), 0o600))
        };
        let prepare = |mut command: Command| {
            command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(home);
            if let Some(user) = user {
                command.uid(user).gid(user);
            }
            command
        };
        hand_over(home, 0o700)?;
        write("password", password.as_bytes())?;

        let mut create = tokio::process::Command::from(prepare(Command::new(&initdb)));
        create.args([
            "--pgdata=data",
            "--username=admin",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        ]);
        let created =
            create.kill_on_drop(true).output().await.with_context(|| format!("cannot run {}", initdb.display()))?;
        ensure!(created.status.success(), "initdb failed: {}", String::from_utf8_lossy(&created.stderr));

        let mut serve = prepare(watched(initdb.with_file_name("postgres"), "QUIT"));
        serve.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string(), "-c", "max_connections=300"]);
        let mut admin_url = url::Url::parse(&format!("postgres://admin:{password}@127.0.0.1:{port}/postgres"))?;
        if let Some(tls) = tls {
            for (from, to) in [("server.pem", "data/server.crt"), ("server.key", "data/server.key")] {
                write(
                    to,
                    &fs::read(tls.join(from)).with_context(|| format!("cannot read {from} in {}", tls.display()))?,
                )?;
            }
            serve.args(["-c", "ssl=on"]);
            admin_url
                .query_pairs_mut()
                .append_pair("sslmode", "verify-full")
                .append_pair("sslrootcert", &tls.join("ca.pem").to_string_lossy());
        }
        let server = boot(&mut serve, home).await?;
        Ok(Self { admin_url: admin_url.into(), serve, server, folder })
    }

    /// In immediate mode it has to recover, as after a crash.
    pub async fn restart(&mut self, is_immediate: bool) -> Result<()> {
        self.server.stop(if is_immediate { Signal::QUIT } else { Signal::INT }).await?;
        self.server = boot(&mut self.serve, self.folder.path()).await?;
        Ok(())
    }
}

async fn boot(serve: &mut Command, home: &Path) -> Result<Server> {
    let mut server = Server::spawn(serve, home.join("postgres.log"))?;
    let is_ready = async || {
        fs::read_to_string(home.join("data/postmaster.pid"))
            .is_ok_and(|status| status.lines().any(|line| line.trim() == "ready"))
    };
    server.wait_until("PostgreSQL", is_ready).await.map(|()| server)
}
