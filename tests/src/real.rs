//! A deployment of one's own on the real servers, removed again when it is dropped.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use lapin::tcp::OwnedTLSConfig;
use lapin::{Channel, Connection};
use serde_json::json;
use symbolon_admin::credentials::{Credentials, Variables, login_url, new_password};
use symbolon_admin::deployment::Deployment;
use symbolon_admin::management::{Management, URL_VARIABLE};
use symbolon_admin::provision;
use symbolon_runtime::{Builder, Service, Settings};
use symbolon_wire::{Manifest, names};
use tempfile::TempDir;
use testbed_messaging::Client;
use tokio::process::Command;

use crate::soon;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A test fails without its servers; it is never skipped.
pub fn required(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set: run this through tests/run or `symbolon-admin dev`"))
}

fn ca_file() -> Option<PathBuf> {
    std::env::var_os("SYMBOLON_CA_FILE").map(PathBuf::from)
}

pub struct Real {
    pub deployment: Deployment,
    pub api: Management,
    pub variables: Variables,
    pub scratch: TempDir,
}

impl Real {
    pub async fn testbed() -> Self {
        Self::provisioned(&repository().join("tests/owners"), &required(URL_VARIABLE)).await
    }

    pub async fn classroom() -> Self {
        Self::provisioned(repository(), &required(URL_VARIABLE)).await
    }

    /// A name, with nothing made under it yet.
    pub fn unprovisioned(project: &Path, admin_url: &str) -> Self {
        let deployment = Deployment::read(project, Some(format!("t{}", &new_password()[..12]))).unwrap();
        let variables = [("SYMBOLON_DEPLOYMENT", &*deployment.name), (URL_VARIABLE, admin_url)]
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let api = Management::new(admin_url, ca_file().as_deref()).unwrap();
        Self { deployment, api, variables: variables.into(), scratch: TempDir::new().unwrap() }
    }

    pub async fn provisioned(project: &Path, admin_url: &str) -> Self {
        let mut real = Self::unprovisioned(project, admin_url);
        real.provision().await;
        let (name, password) = (real.inspector_name(), new_password());
        real.api.put(&["users", &name], json!({"password": password, "tags": ""})).await.unwrap();
        let everything = json!({"configure": ".*", "write": ".*", "read": ".*"});
        real.api.put(&["permissions", &real.deployment.name, &name], everything).await.unwrap();
        let url = login_url(&real.api.amqp_url().await.unwrap(), &name, &password, &real.deployment.name).unwrap();
        real.variables.insert("INSPECTOR_BROKER_URL".to_owned(), url.into());
        real
    }

    fn inspector_name(&self) -> String {
        format!("inspector-{}", self.deployment.name)
    }

    pub fn credentials(&self) -> Credentials {
        Credentials::at(self.scratch.path().join("credentials.env"))
    }

    pub async fn provision(&mut self) -> Vec<String> {
        let mended = provision::apply(&self.api, &self.deployment, None, &self.credentials()).await.unwrap();
        self.variables.extend(self.credentials().read().unwrap());
        mended.iter().map(ToString::to_string).collect()
    }

    pub fn settings(&self, manifest: &Manifest) -> Settings {
        let mut settings = Settings::from_variables(manifest, |name| self.variables.get(name).cloned()).unwrap();
        settings.ca_file = ca_file();
        settings
    }

    pub async fn start(&self, builder: Builder) -> Service {
        let settings = self.settings(builder.manifest());
        let service = builder.start(settings).await.unwrap();
        soon("a service to be ready", service.ready()).await;
        service
    }

    /// The client works while the service is kept.
    pub async fn caller(&self, context: Manifest) -> (Service, Client) {
        let service = self.start(Service::builder(context.caller_only())).await;
        let client = Client::new(service.transport());
        (service, client)
    }

    /// A connection with a context's own credentials. `inspector` may do anything.
    pub async fn connect(&self, context: &str) -> Connection {
        connect(&self.variables[&names::variable(context, "BROKER_URL")]).await
    }

    /// The channel keeps its connection open.
    pub async fn channel(&self, context: &str) -> Channel {
        let channel = self.connect(context).await.create_channel().await.unwrap();
        channel.confirm_select(Default::default()).await.unwrap();
        channel
    }

    /// How many messages are ready in a queue.
    pub async fn depth(&self, queue: &str) -> u32 {
        let passive = lapin::options::QueueDeclareOptions { passive: true, ..Default::default() };
        self.channel("inspector")
            .await
            .queue_declare(queue.into(), passive, Default::default())
            .await
            .unwrap()
            .message_count()
    }

    /// One of the workspace's programs, with this deployment's variables and no other's.
    pub fn program(&self, name: &str) -> Command {
        let own = std::env::current_exe().unwrap();
        let path = own.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|path| path.is_file());
        self.command(path.unwrap_or_else(|| panic!("`{name}` is not built: run `cargo build --workspace`")))
    }

    pub fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).envs(ca_file().map(|path| ("SYMBOLON_CA_FILE", path)));
        command.current_dir(&self.deployment.project).stdin(Stdio::null()).kill_on_drop(true);
        command
    }
}

pub async fn connect(url: &str) -> Connection {
    let tls =
        OwnedTLSConfig { identity: None, cert_chain: ca_file().map(|path| std::fs::read_to_string(path).unwrap()) };
    Connection::connect_with_config(url, Default::default(), tls, lapin::runtime::default_runtime().unwrap())
        .await
        .unwrap()
}

impl Drop for Real {
    fn drop(&mut self) {
        let remove = async {
            let api = Management::new(&self.variables[URL_VARIABLE], ca_file().as_deref()).unwrap();
            let _ = api.delete(&["vhosts", &self.deployment.name]).await;
            let users = self.deployment.plan.users.iter().map(|user| self.deployment.principal(&user.context));
            for user in users.chain([self.inspector_name()]) {
                let _ = api.delete(&["users", &user]).await;
            }
        };
        // The test's own runtime cannot be blocked on from inside.
        std::thread::scope(|scope| {
            scope
                .spawn(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(remove));
        });
    }
}
