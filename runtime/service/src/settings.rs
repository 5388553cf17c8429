//! Where a service runs, and how much it takes on.

use std::path::PathBuf;
use std::time::Duration;

use symbolon_wire::{Manifest, names};

use crate::StartError;

/// Where a service finds its servers. It has no `Debug`, since its URLs hold passwords.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// `SYMBOLON_DEPLOYMENT`, or else the catalogue's `system`.
    pub deployment: String,
    /// `<CONTEXT>_BROKER_URL`.
    pub broker_url: Option<String>,
    /// `<CONTEXT>_DATABASE_URL`.
    pub database_url: Option<String>,
    /// `<CONTEXT>_HEALTH_ADDR`, or else a free port on loopback.
    pub health_addr: String,
    /// `<CONTEXT>_CENTRIFUGO_URL`. With `off`, updates for browsers are dropped. Without it, they wait in the outbox.
    pub centrifugo_url: Option<String>,
    /// `<CONTEXT>_CENTRIFUGO_API_KEY`.
    pub centrifugo_api_key: Option<String>,
    /// `SYMBOLON_CA_FILE`: PEM certificates that a server's may be signed by, beside the system's.
    pub ca_file: Option<PathBuf>,
}

impl Settings {
    /// From the process's environment.
    pub fn from_env(manifest: &Manifest) -> Result<Self, StartError> {
        Self::from_variables(manifest, |name| std::env::var(name).ok())
    }

    /// From the same variables, kept elsewhere. An empty one counts as unset.
    pub fn from_variables(manifest: &Manifest, lookup: impl Fn(&str) -> Option<String>) -> Result<Self, StartError> {
        let get = |name: &str| lookup(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let own = |setting| get(&names::variable(manifest.context, setting));
        Ok(Self {
            deployment: deployment(manifest.system, get("SYMBOLON_DEPLOYMENT")).map_err(StartError::new)?,
            broker_url: own("BROKER_URL"),
            database_url: own("DATABASE_URL"),
            health_addr: own("HEALTH_ADDR").unwrap_or_else(|| "127.0.0.1:0".to_owned()),
            centrifugo_url: own("CENTRIFUGO_URL"),
            centrifugo_api_key: own("CENTRIFUGO_API_KEY"),
            ca_file: get("SYMBOLON_CA_FILE").map(PathBuf::from),
        })
    }
}

/// A deployment's name has no underscore, so that `<deployment>_<context>` reads only one way.
pub fn deployment(system: &str, chosen: Option<String>) -> Result<String, String> {
    match chosen.filter(|name| !name.is_empty()) {
        None => Ok(system.to_owned()),
        Some(name) if name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-') => Ok(name),
        Some(name) => {
            Err(format!("SYMBOLON_DEPLOYMENT is {name:?}, but may hold only lower-case letters, digits and hyphens"))
        }
    }
}

/// Bounds on one replica. Change them with [`Builder::limits`](crate::Builder::limits).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Messages being handled at once, for each queue. 256.
    pub concurrency: u16,
    /// Calls waiting for an answer at once. More wait their turn, if it will come in half of their timeout. 1,024.
    pub calls_in_flight: u16,
    /// The largest message that is sent or accepted. 4 MiB.
    pub message_bytes: usize,
    /// How long one run of a handler may take. A minute.
    pub handler_timeout: Duration,
    /// How far past its deadline a message is still answered, since clocks differ. 5 seconds.
    pub clock_skew: Duration,
    /// How long a stopping service waits for its handlers. 20 seconds.
    pub drain_timeout: Duration,
    /// How long outcomes, receipts and finished outbox rows are kept. After that a command id is new
    /// again, so an older command or event is dead-lettered rather than run. 30 days.
    pub retention: Duration,
    /// How long an owner keeps a checkpoint that its reader has not released. An hour.
    pub checkpoint_life: Duration,
    /// How often a read model that follows a view is compared and repaired. A day.
    pub follow_interval: Duration,
    /// Connections to the database. 10.
    pub database_connections: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            concurrency: 256,
            calls_in_flight: 1024,
            message_bytes: 4 << 20,
            handler_timeout: Duration::from_secs(60),
            clock_skew: Duration::from_secs(5),
            drain_timeout: Duration::from_secs(20),
            retention: Duration::from_secs(30 * 24 * 60 * 60),
            checkpoint_life: Duration::from_secs(60 * 60),
            follow_interval: Duration::from_secs(24 * 60 * 60),
            database_connections: 10,
        }
    }
}
