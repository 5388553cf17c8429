//! The campaign's servers, and its services as processes behind proxies.

use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use symbolon_admin::dev::{Postgres, RabbitMq, free_ports};
use symbolon_runtime::Service;
use testbed_messaging::Client;
use tokio::process::Child;
use url::Url;

use super::flaws::Flaw;
use super::services::{LISTENERS_TABLE, OWNERS_TABLE};
use crate::proxy::Proxy;
use crate::real::{Real, repository};
use crate::{GATEWAY, PEER};

pub(super) const OWNER: &str = "testbed";
pub(super) const LISTENER: &str = "testbed_listener";

pub struct Servers {
    pub(super) nodes: Vec<RabbitMq>,
    pub(super) database: Postgres,
}

impl Servers {
    pub async fn start(nodes: usize) -> Self {
        let (first, database) = tokio::try_join!(RabbitMq::start(None), Postgres::start(None)).unwrap();
        let mut servers = Self { nodes: vec![first], database };
        for _ in 1..nodes {
            servers.nodes.push(servers.nodes[0].another_node().await.unwrap());
        }
        let members =
            async || servers.nodes[0].management.get(&["nodes"]).await.unwrap().as_array().unwrap().len() == nodes;
        crate::eventually("the cluster to form", members).await;
        servers
    }
}

pub(super) struct Replica {
    context: &'static str,
    pub(super) is_earlier: bool,
    pub(super) process: Child,
}

impl Replica {
    pub(super) fn signal(&self, signal: Signal) {
        let id = self.process.id().unwrap_or_else(|| panic!("a replica of {} has ended by itself", self.context));
        kill_process(Pid::from_raw(id.cast_signed()).unwrap(), signal).unwrap();
    }
}

pub(super) struct Fleet {
    /// The owner's two, then the listener's two.
    pub(super) replicas: Vec<Replica>,
    pub(super) callers: [Service; 2],
    pub(super) broker_proxies: Vec<Proxy>,
    pub(super) database_proxies: Vec<Proxy>,
    pub(super) real: Real,
    /// Without them it runs on the suite's servers, and must leave those alone.
    pub(super) servers: Option<Servers>,
    flaw: Option<Flaw>,
}

impl Fleet {
    pub(super) async fn start(servers: Option<Servers>, flaw: Option<Flaw>) -> Self {
        let project = repository().join("tests/owners");
        let mut real = match &servers {
            Some(own) => Real::on(&project, &own.nodes[0].admin_url, &own.database.admin_url).await,
            None => Real::with_listener().await,
        };
        real.execute_in(OWNER, OWNERS_TABLE).await;
        real.execute_in(LISTENER, LISTENERS_TABLE).await;

        let mut broker_proxies = Vec::new();
        let mut database_proxies = Vec::new();
        for (name, url) in
            real.variables.iter_mut().filter(|(name, _)| name.starts_with("TESTBED") && !name.contains("CENTRIFUGO"))
        {
            if name.ends_with("DATABASE_URL") {
                database_proxies.push(Proxy::before(url).await);
                continue;
            }
            let written = Url::parse(url).unwrap();
            let mut nodes = Vec::new();
            let ports = servers.as_ref().map(|own| Vec::from_iter(own.nodes.iter().map(|node| node.amqp_port)));
            for port in ports.unwrap_or_else(|| vec![written.port().unwrap()]) {
                let mut node = format!("amqp://{}:{port}", written.host_str().unwrap());
                broker_proxies.push(Proxy::before(&mut node).await);
                nodes.push(node.replace("amqp://", ""));
            }
            let scheme = written.scheme();
            let user = written.username();
            let password = written.password().unwrap();
            *url = format!("{scheme}://{user}:{password}@{}{}", nodes.join(","), written.path());
        }
        let callers = [real.start(Service::builder(PEER)).await, real.start(Service::builder(GATEWAY)).await];
        let mut fleet = Self { replicas: Vec::new(), callers, broker_proxies, database_proxies, real, servers, flaw };
        fleet.replicas =
            Vec::from([OWNER, OWNER, LISTENER, LISTENER].map(|context| fleet.spawn(context, context == OWNER)));
        fleet
    }

    pub(super) fn clients(&self) -> [Client; 2] {
        self.callers.each_ref().map(|caller| Client::new(caller.transport()))
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.real.scratch.path().join(name)
    }

    fn spawn(&self, context: &'static str, is_earlier: bool) -> Replica {
        let log = std::fs::File::options().create(true).append(true).open(self.file("log")).unwrap();
        let mut command = self.real.program("chaos");
        command.args(["replica", context]).arg(self.file("")).args(is_earlier.then_some("--earlier"));
        command.env("TESTBED_LISTENER_HEALTH_ADDR", format!("127.0.0.1:{}", free_ports(1).unwrap()[0]));
        command.args(self.flaw.map(|flaw| format!("--flaw={}", flaw.name())));
        Replica { context, is_earlier, process: command.stdout(Stdio::null()).stderr(log).spawn().unwrap() }
    }

    /// Waits for it to end first.
    pub(super) async fn restart(&mut self, replica: usize, is_earlier: bool) {
        self.replicas[replica].process.wait().await.unwrap();
        self.replicas[replica] = self.spawn(self.replicas[replica].context, is_earlier);
    }

    /// As a supervisor would, for one that could not reach its database when it started.
    pub(super) async fn revive(&mut self) {
        for replica in 0..self.replicas.len() {
            if let Some(status) = self.replicas[replica].process.try_wait().unwrap() {
                assert_eq!(status.code(), Some(1), "{}", std::fs::read_to_string(self.file("log")).unwrap());
                self.restart(replica, self.replicas[replica].is_earlier).await;
            }
        }
    }
}
