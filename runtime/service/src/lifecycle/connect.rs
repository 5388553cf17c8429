//! From a service's settings to adaptors for the real servers.

use std::sync::Arc;

use symbolon_core::BoxFuture;
use symbolon_engine::Ports;
use symbolon_engine::clock::Clock;
use symbolon_engine::ports::Updates;
use symbolon_wire::names;
use tokio::net::TcpListener;

use crate::adaptors::Amqp;
use crate::checkpoints::CheckpointStore;
use crate::registry::Registrations;
use crate::storage::{Collection, Store};
use crate::{Limits, Settings, StartError};

/// The outside world, real or in memory.
pub struct Adaptors {
    /// What the engine uses.
    pub ports: Ports<Collection>,
    /// The same database as `ports.store`. A context needs it if it has a view or follows one.
    pub checkpoints: Option<Arc<dyn CheckpointStore>>,
}

/// A database that is yet to be connected to and checked.
type Opening = BoxFuture<'static, Result<(Arc<Store>, Arc<dyn CheckpointStore>), StartError>>;

/// Reports every mistake in the registrations and the settings at once. Only the future opens any connection.
pub(super) fn connect(
    registrations: &Registrations,
    limits: &Limits,
    settings: Settings,
    #[cfg(feature = "postgres")] setup: crate::adaptors::persistence::Setup,
) -> Result<impl Future<Output = Result<(Adaptors, TcpListener), StartError>> + use<>, StartError> {
    let context = registrations.manifest.context;
    let registry = &registrations.registry;
    let stages_messages = !registry.commands.is_empty() || !registry.subscriptions.is_empty();

    let broker = Amqp::new(context, &settings)
        .map(|broker| if stages_messages { broker.requiring_size(limits.message_bytes) } else { broker });
    let updates = updates(context, &settings, registrations.realtime_subscription);
    let database = registrations.manifest.persisted.then(|| {
        #[cfg(feature = "postgres")]
        return database(context, &settings, limits, setup);
        #[cfg(not(feature = "postgres"))]
        Err::<Opening, _>(format!("`{context}` has a database, so it needs the `postgres` feature of symbolon-runtime"))
    });
    let database = database.transpose();

    let mut problems = registrations.all_problems(limits);
    problems.extend(
        [broker.as_ref().err(), database.as_ref().err(), updates.as_ref().err()].into_iter().flatten().cloned(),
    );
    StartError::check(problems)?;
    let broker = broker.map_err(StartError::new)?;
    let database = database.map_err(StartError::new)?;
    let updates = updates.map_err(StartError::new)?;
    Ok(open(context, settings, broker, database, updates))
}

async fn open(
    context: &'static str,
    settings: Settings,
    broker: Amqp,
    database: Option<Opening>,
    updates: Updates,
) -> Result<(Adaptors, TcpListener), StartError> {
    let health_listener = TcpListener::bind(&settings.health_addr).await.map_err(|error| {
        let variable = names::variable(context, "HEALTH_ADDR");
        StartError::new(format!("cannot listen on {variable} ({}): {error}", settings.health_addr))
    })?;
    let (store, checkpoints) = match database {
        Some(opening) => Some(opening.await?).unzip(),
        None => (None, None),
    };
    if let Err(problem) = broker.check_login().await {
        if let Some(store) = store {
            store.close().await;
        }
        return Err(StartError::new(problem));
    }
    let ports =
        Ports { deployment: settings.deployment, broker: Arc::new(broker), store, updates, clock: Clock::System };
    Ok((Adaptors { ports, checkpoints }, health_listener))
}

#[cfg(feature = "postgres")]
fn database(
    context: &str,
    settings: &Settings,
    limits: &Limits,
    setup: crate::adaptors::persistence::Setup,
) -> Result<Opening, String> {
    let variable = names::variable(context, "DATABASE_URL");
    let url = settings.database_url.as_ref().ok_or_else(|| {
        format!("{variable} is not set; `symbolon-admin dev` and `symbolon-admin migrate` give its value")
    })?;
    let store = crate::adaptors::Postgres::new(url, limits.database_connections)
        .ok_or_else(|| format!("{variable} is not a postgres:// URL"))?;
    Ok(Box::pin(async move {
        StartError::check(setup.open(&store, &variable).await)?;
        let store = Arc::new(store);
        Ok((store.clone() as Arc<Store>, store as Arc<dyn CheckpointStore>))
    }))
}

/// `subscription` names one that gives updates for browsers, if the service has any.
fn updates(context: &str, settings: &Settings, subscription: Option<&str>) -> Result<Updates, String> {
    let variable = names::variable(context, "CENTRIFUGO_URL");
    match settings.centrifugo_url.as_deref() {
        None if let Some(name) = subscription => Err(format!(
            "`{name}` sends updates to browsers, so {variable} must be Centrifugo's URL, or `off` to drop them"
        )),
        None => Ok(Updates::Wait),
        Some(url) if url.eq_ignore_ascii_case("off") => Ok(Updates::Drop),
        #[cfg(feature = "realtime")]
        Some(url) => crate::adaptors::realtime::centrifugo(context, url, settings).map(Updates::SendTo),
        #[cfg(not(feature = "realtime"))]
        Some(_) => Err(format!("{variable} needs the `realtime` feature of symbolon-runtime")),
    }
}
