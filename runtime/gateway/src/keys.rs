//! The issuer's public keys, fetched again as they age or when a token names a new one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey};
use serde_json::Value;
use symbolon_core::Actor;
use symbolon_engine::locked;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, sleep_until, timeout};

use crate::Settings;
use crate::settings::is_loopback;

const REFRESH_INTERVAL: Duration = Duration::from_secs(60);
/// However many tokens name unknown keys, the issuer is asked no more often than this.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
/// How long keys are trusted while the issuer cannot be reached.
const LONGEST_LIFE: Duration = Duration::from_secs(6 * 60 * 60);
/// Anybody can name an unknown key, so such requests must not take the places of others.
const MAX_WAITING: usize = 64;
const TIMEOUT: Duration = Duration::from_secs(3);

/// What a token has proved. A key set remembers it.
#[derive(Clone)]
pub(crate) struct Verified {
    pub(crate) actor: Actor,
    /// In seconds since 1970.
    pub(crate) expires: u64,
}

pub(crate) struct Key {
    pub(crate) id: Option<String>,
    /// The one that it is for, if it says.
    pub(crate) algorithm: Option<Algorithm>,
    pub(crate) key: DecodingKey,
}

pub(crate) struct KeySet {
    pub(crate) keys: Vec<Key>,
    /// Tokens that these keys have verified. They go when the keys do.
    pub(crate) verified: Mutex<HashMap<String, Verified>>,
    fetched: Instant,
}

pub(crate) struct Keys {
    client: reqwest::Client,
    url: url::Url,
    current: Mutex<Option<Arc<KeySet>>>,
    is_wanted: Notify,
    /// When the last finished fetch began.
    asked: watch::Sender<Option<Instant>>,
    waiting: Semaphore,
}

impl Keys {
    pub(crate) fn new(settings: &Settings) -> Result<Self, String> {
        let client = symbolon_runtime::adaptors::http_client(settings.ca_file.as_deref())?.timeout(TIMEOUT);
        let client = if is_loopback(&settings.jwks_url) { client.no_proxy() } else { client };
        let client = client.build().map_err(|error| error.to_string())?;
        Ok(Self {
            client,
            url: settings.jwks_url.clone(),
            current: Mutex::default(),
            is_wanted: Notify::new(),
            asked: watch::Sender::new(None),
            waiting: Semaphore::new(MAX_WAITING),
        })
    }

    pub(crate) fn current(&self) -> Option<Arc<KeySet>> {
        locked(&self.current).clone().filter(|set| set.fetched.elapsed() < LONGEST_LIFE)
    }

    /// All fetching is done here, where no request can cancel it.
    pub(crate) async fn keep_fresh(&self) {
        loop {
            let began = Instant::now();
            self.fetch().await;
            self.asked.send_replace(Some(began));
            let _ = timeout(REFRESH_INTERVAL, self.is_wanted.notified()).await;
            sleep_until(began + SHORTEST_INTERVAL).await;
        }
    }

    /// Returns after a fetch that began after this call, or says `false` at once if too many wait.
    pub(crate) async fn refresh(&self) -> bool {
        let (wanted, Ok(_place)) = (Some(Instant::now()), self.waiting.try_acquire()) else { return false };
        self.is_wanted.notify_one();
        self.asked.subscribe().wait_for(|began| *began > wanted).await.is_ok()
    }

    async fn fetch(&self) {
        let fetch = async { self.client.get(self.url.clone()).send().await?.error_for_status()?.json::<Value>().await };
        match fetch.await.as_ref().map(|document| document["keys"].as_array()) {
            Ok(Some(keys)) => {
                let keys = keys.iter().filter_map(signing_key).collect();
                *locked(&self.current) =
                    Some(Arc::new(KeySet { keys, verified: Mutex::default(), fetched: Instant::now() }));
            }
            Ok(None) => tracing::error!("the JWKS document has no `keys`"),
            Err(error) => tracing::error!(
                status = error.status().map(|status| status.as_u16()),
                timed_out = error.is_timeout(),
                "cannot fetch the JWKS document"
            ),
        }
    }
}

/// A key of another sort or purpose is skipped. A symmetric one that is published is no secret.
fn signing_key(written: &Value) -> Option<Key> {
    let key = DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(written.clone()).ok()?).ok()?;
    let algorithm = written["alg"].as_str().map(str::parse).transpose().ok()?;
    (key.family() != AlgorithmFamily::Hmac && written["use"].as_str().is_none_or(|purpose| purpose == "sig"))
        .then(|| Key { id: written["kid"].as_str().map(str::to_owned), algorithm, key })
}
