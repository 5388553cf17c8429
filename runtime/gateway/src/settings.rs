//! Where a gateway listens, whom it trusts, and how much it takes on.

use std::path::PathBuf;
use std::time::Duration;

use symbolon_runtime::StartError;
use symbolon_wire::{Manifest, names};
use url::{Host, Url};

const SHORTEST_SECRET: usize = 32;

/// A gateway's settings. It has no `Debug`, since it holds a secret.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// `<CONTEXT>_HTTP_ADDR`, or else `127.0.0.1:8080`.
    pub address: String,
    /// `<CONTEXT>_JWKS_URL`.
    pub jwks_url: Url,
    /// `<CONTEXT>_JWT_ISSUER`.
    pub issuer: String,
    /// `<CONTEXT>_JWT_AUDIENCE`.
    pub audience: String,
    /// `<CONTEXT>_CENTRIFUGO_TOKEN_SECRET`. Without it no token for Centrifugo is issued.
    pub centrifugo_secret: Option<String>,
    /// `SYMBOLON_CA_FILE`.
    pub ca_file: Option<PathBuf>,
    /// The largest body. 1 MiB.
    pub body_bytes: usize,
    /// Requests being served at once. More get 503. 1,024.
    pub in_flight: u16,
    /// How long a request waits for its owner. 10 seconds.
    pub timeout: Duration,
}

impl Settings {
    /// From the process's environment.
    pub fn from_env(manifest: &Manifest) -> Result<Self, StartError> {
        Self::from_variables(manifest, |name| std::env::var(name).ok())
    }

    /// From the same variables, kept elsewhere. An empty one counts as unset.
    pub fn from_variables(manifest: &Manifest, lookup: impl Fn(&str) -> Option<String>) -> Result<Self, StartError> {
        let get = |name: &str| lookup(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let variable = |setting| names::variable(manifest.context, setting);
        let needed = ["JWKS_URL", "JWT_ISSUER", "JWT_AUDIENCE"].map(variable);
        let unset = needed.iter().filter(|name| get(name).is_none());
        StartError::check(
            unset
                .map(|name| format!("{name} is not set, so nobody can be authenticated; `symbolon-admin dev` sets it"))
                .collect(),
        )?;
        let [jwks_url, issuer, audience] = needed.each_ref().map(|name| get(name).unwrap_or_default());

        let jwks_url = Url::parse(&jwks_url).ok().filter(is_private_enough);
        let jwks_url = jwks_url
            .ok_or_else(|| StartError::new(format!("{} must be an https:// URL, or http:// on loopback", needed[0])))?;
        let secret_variable = variable("CENTRIFUGO_TOKEN_SECRET");
        let centrifugo_secret = get(&secret_variable);
        if centrifugo_secret.as_ref().is_some_and(|secret| secret.len() < SHORTEST_SECRET) {
            return Err(StartError::new(format!("{secret_variable} must have at least {SHORTEST_SECRET} bytes")));
        }
        Ok(Self {
            address: get(&variable("HTTP_ADDR")).unwrap_or_else(|| "127.0.0.1:8080".to_owned()),
            jwks_url,
            issuer,
            audience,
            centrifugo_secret,
            ca_file: get("SYMBOLON_CA_FILE").map(PathBuf::from),
            body_bytes: 1 << 20,
            in_flight: 1024,
            timeout: Duration::from_secs(10),
        })
    }
}

/// Whoever can change the keys on their way can be anybody.
fn is_private_enough(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
