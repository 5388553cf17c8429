//! Where a service runs.

use std::path::PathBuf;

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
        Self::of_context(manifest.system, manifest.context, lookup)
    }

    /// The same for a program that has no generated manifest. `system` is the catalogue's.
    pub fn of_context(
        system: &str,
        context: &str,
        lookup: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, StartError> {
        let get = |name: &str| lookup(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let own = |setting| get(&names::variable(context, setting));
        Ok(Self {
            deployment: deployment_name(system, get("SYMBOLON_DEPLOYMENT")).map_err(StartError::new)?,
            broker_url: own("BROKER_URL"),
            database_url: own("DATABASE_URL"),
            health_addr: own("HEALTH_ADDR").unwrap_or_else(|| "127.0.0.1:0".to_owned()),
            centrifugo_url: own("CENTRIFUGO_URL"),
            centrifugo_api_key: own("CENTRIFUGO_API_KEY"),
            ca_file: get("SYMBOLON_CA_FILE").map(PathBuf::from),
        })
    }
}

/// The `chosen` name, or else the catalogue's `system`. It has no underscore, so that `<deployment>_<context>` reads only one way.
pub fn deployment_name(system: &str, chosen: Option<String>) -> Result<String, String> {
    match chosen.filter(|name| !name.is_empty()) {
        None => Ok(system.to_owned()),
        Some(name) if name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-') => Ok(name),
        Some(name) => {
            Err(format!("SYMBOLON_DEPLOYMENT is {name:?}, but may hold only lower-case letters, digits and hyphens"))
        }
    }
}
