//! A local issuer of tokens, with a key that lasts as long as `dev` does.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use symbolon_engine::locked;
use symbolon_wire::names;
use tokio_util::task::AbortOnDropHandle;

use crate::credentials::Variables;

const KEY_VARIABLE: &str = "SYMBOLON_DEV_SIGNING_KEY";
const ISSUER: &str = "urn:symbolon:dev";
const AUDIENCE: &str = "symbolon-dev";

/// PKCS #8.
#[derive(Clone)]
pub struct SigningKey(Vec<u8>);

impl SigningKey {
    /// Makes a random one.
    pub fn new() -> Result<Self> {
        let made = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &ring::rand::SystemRandom::new());
        Ok(Self(made.map_err(|_| anyhow!("cannot make a key"))?.as_ref().to_vec()))
    }

    fn id(&self) -> String {
        URL_SAFE_NO_PAD.encode(&Sha256::digest(&self.0)[..9])
    }

    /// `claims` are added to those of a valid token, or replace them.
    pub fn sign(&self, life: Duration, claims: Value) -> Result<String> {
        let expiry = SystemTime::now().duration_since(UNIX_EPOCH)?.saturating_add(life).as_secs();
        let mut all = json!({"iss": ISSUER, "aud": AUDIENCE, "exp": expiry});
        claims.as_object().into_iter().flatten().for_each(|(name, value)| all[name] = value.clone());
        let mut header = Header::new(Algorithm::ES256);
        header.kid = Some(self.id());
        Ok(jsonwebtoken::encode(&header, &all, &EncodingKey::from_ec_der(&self.0))?)
    }
}

/// Serves a public key on loopback, as an identity provider would.
pub struct Issuer {
    key: Arc<Mutex<SigningKey>>,
    url: String,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl Issuer {
    /// Makes a key and begins to serve it.
    pub async fn start() -> Result<Self> {
        let key = Arc::new(Mutex::new(SigningKey::new()?));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let published = Arc::clone(&key);
        let url = format!("http://{}/jwks.json", listener.local_addr()?);
        let document = async move || {
            let key = locked(&published).clone();
            let mut public = json!(Jwk::from_encoding_key(&EncodingKey::from_ec_der(&key.0), Algorithm::ES256).ok());
            public["kid"] = key.id().into();
            ([("content-type", "application/json")], json!({"keys": [public]}).to_string())
        };
        let routes = axum::Router::new().route("/jwks.json", axum::routing::get(document));
        Ok(Self {
            key,
            url,
            _serving: AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future())),
        })
    }

    /// For signing tokens.
    pub fn key(&self) -> SigningKey {
        locked(&self.key).clone()
    }

    /// Publishes `key` in place of the last.
    pub fn rotate(&self, key: SigningKey) {
        *locked(&self.key) = key;
    }

    /// The settings under which `gateway` accepts those tokens.
    pub fn variables(&self, gateway: &str) -> Variables {
        let settings = [("JWKS_URL", &*self.url), ("JWT_ISSUER", ISSUER), ("JWT_AUDIENCE", AUDIENCE)];
        let settings = settings.map(|(setting, value)| (names::variable(gateway, setting), value.to_owned()));
        settings.into_iter().chain([(KEY_VARIABLE.to_owned(), URL_SAFE_NO_PAD.encode(self.key().0))]).collect()
    }
}

#[derive(clap::Args)]
pub(crate) struct TokenOptions {
    /// Whom the token is for
    subject: String,
    /// One of their roles. It may be repeated
    #[arg(long)]
    role: Vec<String>,
    /// A tool's credential, whose actor is tool:SUBJECT
    #[arg(long)]
    tool: bool,
    /// How long it is valid
    #[arg(long, value_name = "AGE", default_value = "1h")]
    expires_in: humantime::Duration,
}

pub(crate) fn token(options: &TokenOptions) -> Result<String> {
    let key = URL_SAFE_NO_PAD
        .decode(crate::variable(KEY_VARIABLE)?)
        .ok()
        .with_context(|| format!("{KEY_VARIABLE} is not a key"))?;
    let client = if options.tool { &options.subject } else { "" };
    SigningKey(key)
        .sign(*options.expires_in, json!({"sub": options.subject, "roles": options.role, "client_id": client}))
}
