//! A deployment of one's own on the real servers, removed again when it is dropped.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use lapin::tcp::OwnedTLSConfig;
use lapin::{Channel, Connection};
use serde_json::json;
use sqlx::{AssertSqlSafe, PgConnection};
use symbolon_admin::credentials::{Credentials, Variables, login_url, new_password};
use symbolon_admin::deployment::Deployment;
use symbolon_admin::management::{Management, URL_VARIABLE};
use symbolon_admin::{database, migrate, provision};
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
        Self::testbed_on(&required(URL_VARIABLE)).await
    }

    pub async fn testbed_on(admin_url: &str) -> Self {
        let mut real = Self::provisioned(Self::unprovisioned(&repository().join("tests/owners"), admin_url)).await;
        // The listener only lends its queue.
        real.deployment.plan.contexts.retain(|context| context.name != "testbed_listener");
        real.migrate().await;
        real
    }

    /// The same, with a database for the listener.
    pub async fn with_listener() -> Self {
        Self::on(&repository().join("tests/owners"), &required(URL_VARIABLE), &required(database::URL_VARIABLE)).await
    }

    pub async fn classroom() -> Self {
        Self::on(repository(), &required(URL_VARIABLE), &required(database::URL_VARIABLE)).await
    }

    /// A name, with nothing made under it yet.
    pub fn unprovisioned(project: &Path, admin_url: &str) -> Self {
        Self::named(project, admin_url, &required(database::URL_VARIABLE))
    }

    fn named(project: &Path, admin_url: &str, database_url: &str) -> Self {
        let deployment = Deployment::read(project, Some(format!("t{}", &new_password()[..12]))).unwrap();
        let variables = [
            ("SYMBOLON_DEPLOYMENT", &*deployment.name),
            (URL_VARIABLE, admin_url),
            (database::URL_VARIABLE, database_url),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let api = Management::new(admin_url, ca_file().as_deref()).unwrap();
        let mut variables = Variables::from(variables);
        for context in deployment.plan.contexts.iter().filter(|context| context.persisted) {
            variables.insert(names::variable(&context.name, "CENTRIFUGO_URL"), "off".to_owned());
        }
        Self { deployment, api, variables, scratch: TempDir::new().unwrap() }
    }

    /// Provisioned and migrated, on these servers.
    pub async fn on(project: &Path, admin_url: &str, database_url: &str) -> Self {
        let mut real = Self::provisioned(Self::named(project, admin_url, database_url)).await;
        real.migrate().await;
        real
    }

    async fn provisioned(mut real: Self) -> Self {
        real.provision().await;
        real.add_inspector().await;
        real
    }

    /// A login that may do anything in the deployment's virtual host.
    pub async fn add_inspector(&mut self) {
        let name = self.inspector_name();
        let password = new_password();
        self.api.put(&["users", &name], json!({"password": password, "tags": ""})).await.unwrap();
        let everything = json!({"configure": ".*", "write": ".*", "read": ".*"});
        self.api.put(&["permissions", &self.deployment.name, &name], everything).await.unwrap();
        let url = login_url(&self.api.amqp_url().await.unwrap(), &name, &password, &self.deployment.name).unwrap();
        self.variables.insert("INSPECTOR_BROKER_URL".to_owned(), url.into());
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

    pub async fn migrate(&mut self) {
        migrate::run(&self.server(), &self.deployment, Some(&self.credentials())).await.unwrap();
        self.variables.extend(self.credentials().read().unwrap());
    }

    pub fn server(&self) -> database::Server {
        database::Server::new(&self.variables[database::URL_VARIABLE]).unwrap()
    }

    /// A context's database, as the administrator.
    pub async fn database(&self, context: &str) -> PgConnection {
        self.server().connect(Some(&self.deployment.principal(context))).await.unwrap()
    }

    /// Runs statements in the testbed's database.
    pub async fn execute(&self, sql: &str) {
        self.execute_in("testbed", sql).await;
    }

    pub async fn execute_in(&self, context: &str, sql: &str) {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.database(context).await).await.unwrap();
    }

    /// Counts the testbed's rows, as in `count("symbolon.pending")`.
    pub async fn count(&self, rows: &str) -> i64 {
        self.number("testbed", &format!("SELECT count(*) FROM {rows}")).await
    }

    /// Waits until a context has published all that it has committed.
    pub async fn until_published(&self, context: &str) {
        let pending = "SELECT count(*) FROM symbolon.pending";
        crate::eventually("the outbox to drain", async || self.number(context, pending).await == 0).await;
    }

    /// The one number that a query gives in a context's database.
    pub async fn number(&self, context: &str, query: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&mut self.database(context).await).await.unwrap()
    }

    /// Gives the gateway a new address, and an issuer that it trusts.
    pub fn trust(&mut self, gateway: &str, issuer: &symbolon_admin::dev::Issuer) -> String {
        let address = format!("127.0.0.1:{}", symbolon_admin::dev::free_ports(1).unwrap()[0]);
        self.variables.extend(issuer.variables(gateway));
        self.variables.insert(names::variable(gateway, "HTTP_ADDR"), address.clone());
        address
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

    /// Waits until a work queue has no message that is ready, unacknowledged, on its way out or waiting to be retried.
    pub async fn until_at_rest(&self, queue: &str) {
        let context = queue.split('.').next().unwrap();
        let retries = format!("SELECT count(*) FROM symbolon.outbox WHERE routing_key = '{queue}'");
        let statistics = async || self.api.get(&["queues", &self.deployment.name, queue]).await.unwrap();
        // The statistics lag by up to two of their intervals, so they are believed only once they have had that long.
        let quiet_since = std::cell::Cell::new(Instant::now());
        let is_at_rest = async || {
            if self.depth(queue).await > 0 || self.number(context, &retries).await > 0 {
                quiet_since.set(Instant::now());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
            quiet_since.get().elapsed() > Duration::from_secs(10) && statistics().await["messages"] == 0
        };
        crate::eventually(&format!("`{queue}` to be at rest"), is_at_rest).await;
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

/// Waits for its removal when its thread ends.
struct Removal(Option<std::thread::JoinHandle<()>>);

impl Drop for Removal {
    fn drop(&mut self) {
        let _ = self.0.take().map(std::thread::JoinHandle::join);
    }
}

thread_local! {
    static REMOVALS: RefCell<Vec<Removal>> = const { RefCell::new(Vec::new()) };
}

impl Drop for Real {
    /// It must not block the test's runtime: DROP DATABASE waits for that runtime's half-open connections.
    fn drop(&mut self) {
        let deployment = self.deployment.clone();
        let server = self.server();
        let inspector = self.inspector_name();
        let admin_url = self.variables[URL_VARIABLE].clone();
        let remove = async move {
            let api = Management::new(&admin_url, ca_file().as_deref()).unwrap();
            let _ = api.delete(&["vhosts", &deployment.name]).await;
            let _ = api.delete(&["global-parameters", &format!("symbolon.{}", deployment.name)]).await;
            for user in deployment.plan.users.iter().map(|user| deployment.principal(&user.context)).chain([inspector])
            {
                let _ = api.delete(&["users", &user]).await;
            }
            // A test's own server may be gone already.
            let Ok(mut cluster) = server.connect(None).await else { return };
            for name in deployment
                .plan
                .contexts
                .iter()
                .filter(|context| context.persisted)
                .map(|context| deployment.principal(&context.name))
            {
                for sql in
                    [format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)"), format!("DROP ROLE IF EXISTS {name}")]
                {
                    let _ = sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut cluster).await;
                }
            }
        };
        let thread = std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(remove)
        });
        REMOVALS.with_borrow_mut(|removals| removals.push(Removal(Some(thread))));
    }
}

/// The statement that stages `count` messages, which are due. `key` is SQL, and may use the message's number `n`.
pub fn staging(count: u32, key: &str) -> String {
    format!(
        "WITH staged AS (
             INSERT INTO symbolon.messages (id, created_at, is_event, routing_key, body)
             SELECT gen_random_uuid(), now() - interval '1 s' + n * interval '1 us', true, {key}, convert_to(repeat('x', 256), 'UTF8')
             FROM generate_series(1, {count}) n RETURNING *
         )
         INSERT INTO symbolon.outbox (id, routing_key, created_at, available_at, generation)
         SELECT id, routing_key, created_at, created_at, 1 FROM staged;"
    )
}

/// The statements that store `count` outcomes and as many published events, of the given age.
pub fn history(count: u32, age: &str) -> String {
    format!(
        "INSERT INTO symbolon.outcomes (command_id, request_id, reply_queue, created_at, version, place, caller, aggregate_id, fingerprint, answer)
         SELECT gen_random_uuid(), gen_random_uuid(), gen_random_uuid(), now() - interval '{age}' + n * interval '1 ms', 1, 0,
                'testbed_peer', md5(n::text), sha256(n::text::bytea), 'answer'
         FROM generate_series(1, {count}) n;
         INSERT INTO symbolon.messages (id, created_at, is_event, routing_key, aggregate_id, body)
         SELECT gen_random_uuid(), now() - interval '{age}' + n * interval '1 ms', true, 'testbed.event.bumped', md5(n::text), repeat('b', 64)::bytea
         FROM generate_series(1, {count}) n;"
    )
}

/// The statement that gives the testbed `count` counters, each at version 1 with its number as its total.
pub fn counters(count: u32) -> String {
    format!(
        "INSERT INTO symbolon.aggregates SELECT 'counter', 'n' || lpad(n::text, 8, '0'), 1, true, 3,
         json_build_object('total', n, 'note', repeat('n', 100)) FROM generate_series(1, {count}) n;"
    )
}
