//! One replica of one context, from its start to its stop.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::Arc;

use futures_util::FutureExt;
use symbolon_wire::{Role, Transport};
use tokio::time::timeout;

use super::upkeep;
use crate::client::Client;
use crate::clock::Clock;
use crate::command::CommandPipeline;
use crate::delivery::start_worker;
use crate::event::EventPipeline;
use crate::limits::Limits;
use crate::manifest::{Manifest, Name};
use crate::node::Node;
use crate::outbox::Relay;
use crate::ports::{Broker, Collection, Row, RowLease, Store, Updates};
use crate::query::QueryPipeline;
use crate::registry::{Problem, Registry, Subscription};
use crate::telemetry::Metrics;

/// How readiness names the time before [`Engine::serve`] and after [`Engine::drain`].
const NOT_SERVING: &str = "starting or stopping";

/// The outside world, real or in memory.
pub struct Ports<C: Collection> {
    /// The deployment's name, which its contexts' broker logins begin with.
    pub deployment: String,
    /// The broker, under this context's login.
    pub broker: Arc<dyn Broker>,
    /// The context's database, if it has one. Commands and subscriptions need it.
    pub store: Option<Arc<dyn Store<C>>>,
    /// Where updates for browsers go.
    pub updates: Updates,
    /// The time of day.
    pub clock: Clock,
}

/// One replica of one context. Clones are handles to the same replica.
///
/// Its life is [`new`](Self::new), [`serve`](Self::serve), [`drain`](Self::drain) and [`close`](Self::close). A program
/// that only makes calls needs only the first and the last.
#[derive(Clone)]
pub struct Engine<C: Collection> {
    node: Arc<Node>,
    client: Arc<Client>,
    database: Option<Database<C>>,
}

#[derive(Clone)]
struct Database<C: Collection> {
    store: Arc<dyn Store<C>>,
    relay: Arc<Relay>,
}

impl<C: Collection> Engine<C> {
    /// It opens no connection and starts no task. Its transport works at once.
    pub fn new(manifest: Manifest, limits: Limits, ports: Ports<C>) -> Self {
        let node = Arc::new(Node::new(manifest, limits, &ports.deployment, ports.broker, ports.clock));
        node.readiness.set_down(NOT_SERVING);
        let database =
            ports.store.map(|store| Database { relay: Relay::new(&node, store.clone(), ports.updates), store });
        Self { client: Arc::new(Client::new(&node)), node, database }
    }

    /// Starts the relay, and a worker for each queue that `registry` has handlers for.
    ///
    /// Queries and commands stay in their queues until `requests_may_start` has ended. Events and views do not wait.
    pub fn serve(
        &self,
        registry: Registry<C>,
        requests_may_start: impl Future<Output = ()> + Send + 'static,
    ) -> Result<(), Vec<Problem>> {
        let node = &self.node;
        let mut problems = registry.problems(&node.manifest, &node.limits);
        if self.database.is_none() && !(registry.commands.is_empty() && registry.subscriptions.is_empty()) {
            problems.push(Problem::Other("commands and subscriptions need a database".to_owned()));
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        let requests_may_start = requests_may_start.shared();

        let is_view = |key: &str| node.manifest.offered(key).is_some_and(|kind| kind.role == Role::View);
        let (views, queries): (Vec<_>, Vec<_>) = registry.queries.into_iter().partition(|each| is_view(&each.key));
        if !queries.is_empty() {
            start_worker(node, QueryPipeline::new(node, Role::Query, queries), requests_may_start.clone());
        }
        if !views.is_empty() {
            start_worker(node, QueryPipeline::new(node, Role::View, views), ready(()));
        }

        if let Some(Database { store, relay }) = &self.database {
            node.spawn_work(Arc::clone(relay).poll());
            let subscriptions = registry.subscriptions.iter().map(|each| (each.name.clone(), each.key.clone()));
            upkeep::start(Arc::clone(node), Arc::clone(store), subscriptions.collect());
            if !registry.commands.is_empty() {
                start_worker(node, CommandPipeline::new(node, registry.commands, store, relay), requests_may_start);
            }
            for (owner, subscriptions) in by_owner(&node.manifest, registry.subscriptions) {
                let pipeline = EventPipeline::new(node, owner, subscriptions, registry.observer.clone(), store, relay);
                start_worker(node, pipeline, ready(()));
            }
        }
        node.readiness.set_up(NOT_SERVING);
        Ok(())
    }

    /// Takes no more work, and waits up to the drain timeout for what has begun. Work that does not finish goes back
    /// to its queue. Calls still work afterwards.
    pub async fn drain(&self) {
        let node = &self.node;
        node.readiness.set_down(NOT_SERVING);
        node.draining.cancel();
        node.work.close();
        if timeout(node.limits.drain_timeout, node.work.wait()).await.is_err() {
            tracing::warn!("the drain timed out; unfinished work goes back to its queue");
            node.halted.cancel();
            let _ = timeout(node.limits.drain_timeout, node.work.wait()).await;
        }
    }

    /// Ends every task, and closes the connections.
    pub async fn close(&self) {
        self.abort();
        self.node.broker.close().await;
        if let Some(database) = &self.database {
            database.store.close().await;
        }
    }

    /// Ends every task at once, as a crash would.
    pub fn abort(&self) {
        self.node.draining.cancel();
        self.node.halted.cancel();
        self.node.closed.cancel();
    }

    /// For calls to other owners.
    pub fn transport(&self) -> Arc<dyn Transport> {
        self.client.clone()
    }

    /// The bounds that it was given.
    pub fn limits(&self) -> &Limits {
        &self.node.limits
    }

    /// What it has counted.
    pub fn metrics(&self) -> &Metrics {
        &self.node.metrics
    }

    /// Why it is not ready. Empty if it is.
    pub fn reasons_not_ready(&self) -> Vec<String> {
        self.node.readiness.reasons()
    }

    /// Waits until every queue is being consumed, and no work is blocked.
    pub async fn until_ready(&self) {
        self.node.readiness.until_ready().await;
    }

    /// Waits until a drain begins.
    pub async fn until_draining(&self) {
        self.node.draining.cancelled().await;
    }

    /// Runs a task that a drain waits for. It should end soon after [`until_draining`](Self::until_draining) does.
    pub fn spawn_work(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.node.spawn_work(task);
    }

    /// Runs a task until it ends or the replica closes.
    pub fn spawn_background(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.node.spawn_background(task);
    }

    /// Publishes a row that the caller has just committed to the outbox under its first claim, without waiting for that
    /// lease to run out.
    pub fn send_committed(&self, row: Row) {
        if let Some(database) = &self.database {
            database.relay.send_now(row, RowLease::Claim { generation: 1 });
        }
    }
}

/// Each owner's events come through a queue of their own.
fn by_owner<C: Collection>(
    manifest: &Manifest,
    subscriptions: Vec<Subscription<C>>,
) -> BTreeMap<Name, Vec<Subscription<C>>> {
    let mut by_owner = BTreeMap::<Name, Vec<_>>::new();
    for subscription in subscriptions {
        if let Some(kind) = manifest.known(&subscription.key) {
            by_owner.entry(kind.owner.clone()).or_default().push(subscription);
        }
    }
    by_owner
}
