//! A private RabbitMQ node, with all of its files in one temporary folder.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::process::{Server, existing, free_ports, not_installed, on_path, watched};
use crate::credentials::new_password;
use crate::management::Management;

/// A private RabbitMQ on loopback. Dropping it stops it and deletes its data.
pub struct RabbitMq {
    /// Its management API, with its administrator's login.
    pub admin_url: String,
    /// A client of that API.
    pub management: Management,
    /// The node's name.
    pub name: String,
    /// Where it takes AMQP connections.
    pub amqp_port: u16,
    program: PathBuf,
    mapper_port: u16,
    password: String,
    environment: Vec<(&'static str, OsString)>,
    // In the order in which they must go.
    node: Option<Server>,
    /// A cluster's first node has it.
    _port_mapper: Option<Server>,
    folder: TempDir,
}

impl RabbitMq {
    /// `tls` is a folder of certificates.
    pub async fn start(tls: Option<&Path>) -> Result<Self> {
        Self::start_beside(tls, None).await
    }

    /// One more node of this one's cluster.
    pub async fn another_node(&self) -> Result<Self> {
        Self::start_beside(None, Some(self)).await
    }

    async fn start_beside(tls: Option<&Path>, first: Option<&Self>) -> Result<Self> {
        // What is on PATH may be a link to a wrapper that switches to the system's own user and data.
        let program = on_path("rabbitmq-server").or_else(|| existing("/usr/sbin/rabbitmq-server"));
        let program = program.and_then(|path| existing(path.canonicalize().ok()?.with_file_name("rabbitmq-server")));
        let program = program.ok_or_else(|| not_installed("RabbitMQ", "rabbitmq-server", "rabbitmq"))?;
        let epmd = on_path("epmd").context("Erlang's `epmd` is not on PATH")?;
        let folder = tempfile::Builder::new().prefix("symbolon-rabbitmq-").tempdir()?;
        fs::set_permissions(folder.path(), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        let home = folder.path();
        let password = first.map_or_else(new_password, |first| first.password.clone());
        let &[amqp, http, mapper, distribution] = &free_ports(4)?[..] else {
            anyhow::bail!("no loopback port is free")
        };

        let name = format!("symbolon{amqp}@localhost");
        let mapper = first.map_or(mapper, |first| first.mapper_port);
        let listener = match tls.map(Path::display) {
            None => format!("listeners.tcp.1 = 127.0.0.1:{amqp}"),
            Some(tls) => format!(
                "listeners.tcp = none\nlisteners.ssl.1 = 127.0.0.1:{amqp}\nssl_options.verify = verify_none\n\
                 ssl_options.cacertfile = {tls}/ca.pem\nssl_options.certfile = {tls}/server.pem\nssl_options.keyfile = {tls}/server.key"
            ),
        };
        let mut settings = format!(
            "{listener}\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {http}\ndefault_user = admin\ndefault_pass = {password}\n"
        );
        if let Some(first) = first {
            let peer = "cluster_formation.classic_config.nodes";
            settings += &format!("{peer}.1 = {}\n{peer}.2 = {name}\n", first.name);
            fs::copy(first.folder.path().join(".erlang.cookie"), home.join(".erlang.cookie"))?;
        }
        fs::write(home.join("rabbitmq.conf"), settings)?;
        fs::write(home.join("enabled_plugins"), "[rabbitmq_management].")?;
        fs::write(home.join("env.conf"), "")?;

        let paths = [
            ("HOME", ""),
            ("RABBITMQ_CONF_ENV_FILE", "env.conf"),
            ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
            ("RABBITMQ_ADVANCED_CONFIG_FILE", "advanced.config"),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", "enabled_plugins"),
            ("RABBITMQ_MNESIA_BASE", "data"),
            ("RABBITMQ_LOG_BASE", "log"),
            ("RABBITMQ_PID_FILE", "beam.pid"),
        ];
        let words = [
            ("LANG", "C.UTF-8".to_owned()),
            ("ERL_EPMD_ADDRESS", "127.0.0.1".to_owned()),
            ("ERL_EPMD_PORT", mapper.to_string()),
            ("ERL_FLAGS", "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}".to_owned()),
            // It shares its cores with everything else here, so its threads must be free to move.
            ("RABBITMQ_SCHEDULER_BIND_TYPE", "u".to_owned()),
            ("RABBITMQ_NODENAME", name.clone()),
            ("RABBITMQ_DIST_PORT", distribution.to_string()),
        ];
        let environment = (paths.map(|(name, path)| (name, home.join(path).into())).into_iter())
            .chain(words.map(|(name, word)| (name, word.into())))
            .chain(std::env::var_os("PATH").map(|path| ("PATH", path)));

        let admin_url = format!("http://admin:{password}@127.0.0.1:{http}");
        let start_mapper = || {
            Server::spawn(
                watched(epmd, "KILL").args(["-address", "127.0.0.1", "-port", &mapper.to_string()]),
                home.join("epmd.log"),
            )
        };
        let mut broker = Self {
            management: Management::new(&admin_url, None)?,
            admin_url,
            name,
            amqp_port: amqp,
            program,
            mapper_port: mapper,
            password,
            environment: environment.collect(),
            node: None,
            _port_mapper: first.is_none().then(start_mapper).transpose()?,
            folder,
        };
        broker.boot().await?;
        Ok(broker)
    }

    fn prepare<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env_clear().envs(self.environment.iter().cloned()).current_dir(self.folder.path())
    }

    /// Starts the node on the data that it has.
    pub async fn boot(&mut self) -> Result<()> {
        // The data is thrown away, so there is nothing to wait for when it stops.
        let node =
            Server::spawn(self.prepare(&mut watched(&self.program, "KILL")), self.folder.path().join("node.log"))?;
        let api = &self.management;
        let address = ("127.0.0.1", self.amqp_port);
        let accepts = async || api.amqp_url().await.is_ok() && tokio::net::TcpStream::connect(address).await.is_ok();
        self.node.insert(node).wait_until("RabbitMQ", accepts).await
    }

    /// Where the node writes its logs.
    pub fn log_folder(&self) -> PathBuf {
        self.folder.path().join("log")
    }

    /// Ends the node as a power cut would.
    pub fn kill(&mut self) {
        self.node = None;
    }

    /// Runs `rabbitmqctl` against the node.
    pub async fn control(&self, arguments: &[&str]) -> Result<()> {
        let mut command = Command::new(self.program.with_file_name("rabbitmqctl"));
        self.prepare(&mut command).args(arguments);
        let output = tokio::process::Command::from(command).output().await?;
        ensure!(output.status.success(), "rabbitmqctl failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }
}
