//! RabbitMQ's management API.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use percent_encoding::percent_decode_str;
use reqwest::{Client, Method, StatusCode};
use serde_json::Value;
use url::Url;

/// Holds the URL of the broker's management API, with an administrator's login.
pub const URL_VARIABLE: &str = "SYMBOLON_BROKER_ADMIN_URL";

/// A little longer than the interval at which a stock broker refreshes its statistics.
pub(crate) const STATISTICS_LAG: Duration = Duration::from_secs(6);

/// A client of RabbitMQ's management API. A path is given as its segments, which are escaped.
#[derive(Clone)]
pub struct Management {
    client: Client,
    /// Without the login, so that no error can show it.
    base: Url,
    user: String,
    password: String,
}

impl Management {
    pub(crate) fn from_env() -> Result<Self> {
        Self::new(&crate::variable(URL_VARIABLE)?, crate::ca_file().as_deref())
    }

    /// Opens no connection.
    pub fn new(url: &str, ca_file: Option<&Path>) -> Result<Self> {
        let invalid =
            || anyhow!("{URL_VARIABLE} must be the management API's URL, such as https://admin:PASSWORD@host:15671");
        let mut base =
            Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(invalid)?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = decoded(base.username());
        let password = decoded(base.password().unwrap_or_default());
        base.set_username("").and_then(|()| base.set_password(None)).map_err(|()| invalid())?;
        base.set_path(base.clone().path().trim_end_matches('/').trim_end_matches("/api"));

        let client = symbolon_runtime::adaptors::http_client(ca_file).map_err(anyhow::Error::msg)?;
        let mut client = client.connect_timeout(Duration::from_secs(10)).timeout(Duration::from_secs(300));
        if matches!(base.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            client = client.no_proxy();
        }
        Ok(Self { client: client.build()?, base, user, password })
    }

    pub(crate) fn as_user(&self, user: &str, password: &str) -> Self {
        Self { user: user.to_owned(), password: password.to_owned(), ..self.clone() }
    }

    /// Reads what must exist.
    pub async fn get(&self, path: &[&str]) -> Result<Value> {
        self.expect(Method::GET, path, None).await
    }

    /// `None` if there is no such thing.
    pub(crate) async fn find(&self, path: &[&str]) -> Result<Option<Value>> {
        self.send(Method::GET, path, None).await
    }

    /// What [`set_parameter`](Self::set_parameter) stored. `None` if that is missing or is not a `T`.
    pub(crate) async fn parameter<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let found = self.find(&["global-parameters", name]).await?;
        Ok(found.and_then(|parameter| serde_json::from_str(parameter["value"].as_str()?).ok()))
    }

    /// Stores a global parameter, which outlasts any virtual host. It is kept as text, since the broker reshapes nested
    /// JSON.
    pub(crate) async fn set_parameter(&self, name: &str, value: Value) -> Result<()> {
        self.put(&["global-parameters", name], serde_json::json!({"name": name, "value": value.to_string()})).await
    }

    /// Creates or replaces it.
    pub async fn put(&self, path: &[&str], body: Value) -> Result<()> {
        self.expect(Method::PUT, path, Some(body)).await.map(drop)
    }

    /// Gives the answer.
    pub async fn post(&self, path: &[&str], body: Value) -> Result<Value> {
        self.expect(Method::POST, path, Some(body)).await
    }

    /// What is already gone is no error.
    pub async fn delete(&self, path: &[&str]) -> Result<()> {
        self.send(Method::DELETE, path, None).await.map(drop)
    }

    /// Closes all of a user's connections.
    pub(crate) async fn disconnect(&self, user: &str) -> Result<()> {
        if self.send(Method::DELETE, &["connections", "username", user], None).await?.is_some() {
            return Ok(());
        }
        // RabbitMQ has that path only from 3.10.8 on. The list of connections lags, so it is given time.
        tokio::time::sleep(STATISTICS_LAG).await;
        let connections = self.get(&["connections"]).await?;
        for connection in connections.as_array().into_iter().flatten().filter(|each| each["user"] == user) {
            self.delete(&["connections", connection["name"].as_str().unwrap_or_default()]).await?;
        }
        Ok(())
    }

    async fn expect(&self, method: Method, path: &[&str], body: Option<Value>) -> Result<Value> {
        let answer = self.send(method.clone(), path, body).await?;
        answer.with_context(|| format!("{method} /api/{} gave 404 Not Found", path.join("/")))
    }

    /// `None` for 404.
    async fn send(&self, method: Method, path: &[&str], body: Option<Value>) -> Result<Option<Value>> {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .map_err(|()| anyhow!("{URL_VARIABLE} has no host"))?
            .pop_if_empty()
            .push("api")
            .extend(path);
        let mut request = self.client.request(method.clone(), url.clone()).basic_auth(&self.user, Some(&self.password));
        if let Some(body) = body {
            request = request.json(&body);
        }
        // The broker answers 500 when something that it is listing is deleted meanwhile. Every request
        // here can be repeated.
        let mut pauses = [100, 300, 1000, 3000].map(Duration::from_millis).into_iter();
        let response = loop {
            let attempt = request.try_clone().context("the request cannot be repeated")?;
            let response = attempt.send().await.context("cannot reach the management API")?;
            match pauses.next().filter(|_| response.status().is_server_error()) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => break response,
            }
        };
        let status = response.status();
        let answer: Value = serde_json::from_slice(&response.bytes().await?).unwrap_or_default();
        match status {
            _ if status.is_success() => Ok(Some(answer)),
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::UNAUTHORIZED => {
                bail!("the management API refused `{}`, which needs its password and the administrator tag", self.user)
            }
            _ => bail!("{method} {} gave {status}: {}", url.path(), answer["reason"].as_str().unwrap_or("no reason")),
        }
    }

    pub(crate) async fn amqp_url_or(&self, given: Option<Url>) -> Result<Url> {
        match given {
            Some(url) => Ok(url),
            None => self.amqp_url().await,
        }
    }

    /// Where services connect: the API's own host, and the broker's TLS port if it has one.
    pub async fn amqp_url(&self) -> Result<Url> {
        let overview = self.get(&["overview"]).await?;
        let port = |protocol: &str| {
            overview["listeners"].as_array()?.iter().find(|listener| listener["protocol"] == protocol)?["port"].as_u64()
        };
        let found = port("amqp/ssl").map(|port| ("amqps", port)).or_else(|| Some(("amqp", port("amqp")?)));
        let (scheme, port) = found.context("the broker reports no AMQP listener; give its address with --amqp-url")?;
        Ok(Url::parse(&format!("{scheme}://{}:{port}", self.base.host_str().unwrap_or_default()))?)
    }
}
