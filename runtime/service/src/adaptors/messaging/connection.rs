//! Opening and closing connections. lapin's own recovery stays off: it would reuse reply addresses.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lapin::tcp::OwnedTLSConfig;
use lapin::uri::AMQPUri;
use lapin::{Connection, ConnectionProperties, ErrorKind};
use symbolon_wire::names;
use tokio::time::{Instant, timeout};

use symbolon_engine::locked;
use symbolon_engine::ports::BrokerError;

use crate::Settings;

pub(super) const BROKER_TIMEOUT: Duration = Duration::from_secs(10);
/// A broker that is starting may never answer, where it would answer the next attempt at once.
const OPERATION_TIMEOUT: Duration = Duration::from_secs(3);
/// A blocked connection never answers a close.
pub(super) const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const HEARTBEAT_SECONDS: u16 = 10;

pub(super) struct Endpoint {
    /// They differ only in their address.
    nodes: Vec<AMQPUri>,
    /// The one that answered last.
    preferred: AtomicUsize,
    trusted: Option<String>,
}

impl Endpoint {
    pub(super) fn new(url: &str, context: &str, settings: &Settings) -> Result<Self, String> {
        let user = names::principal(&settings.deployment, context);
        let node = |url: String| {
            // The parser's own message quotes the URL, password and all.
            let mut uri: AMQPUri = url.parse().map_err(|_| "is not an amqp:// or amqps:// URL")?;
            if uri.authority.userinfo.username != user {
                return Err(format!("must log in as `{user}`; check it and SYMBOLON_DEPLOYMENT"));
            }
            uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
            uri.query.connection_timeout.get_or_insert(BROKER_TIMEOUT.as_secs() * 1000);
            Ok(uri)
        };
        let nodes: Vec<_> = node_urls(url).map(node).collect::<Result<_, _>>()?;
        let trusted = settings.ca_file.as_ref().map(std::fs::read_to_string).transpose();
        Ok(Self {
            preferred: fastrand::usize(..nodes.len()).into(),
            nodes,
            trusted: trusted.map_err(|error| format!("needs SYMBOLON_CA_FILE, which cannot be read: {error}"))?,
        })
    }

    pub(super) fn user(&self) -> &str {
        &self.nodes[0].authority.userinfo.username
    }

    /// Tries each node once.
    pub(super) async fn connect(&self, purpose: &str) -> Result<Connection, BrokerError> {
        let mut at = self.preferred.load(Ordering::Relaxed);
        let mut left = self.nodes.len();
        loop {
            let connected = self.connect_to(&self.nodes[at], purpose).await;
            left -= 1;
            if connected.is_ok() || left == 0 {
                return connected;
            }
            at = (at + 1) % self.nodes.len();
            self.preferred.store(at, Ordering::Relaxed);
        }
    }

    async fn connect_to(&self, node: &AMQPUri, purpose: &str) -> Result<Connection, BrokerError> {
        let properties =
            ConnectionProperties::default().with_connection_name(format!("{} {purpose}", self.user()).into());
        let tls = OwnedTLSConfig { identity: None, cert_chain: self.trusted.clone() };
        let connecting = async {
            Connection::connect_uri_with_config(node.clone(), properties, tls, lapin::runtime::default_runtime()?).await
        };
        within(BROKER_TIMEOUT, connecting).await.map_err(|error| {
            let is_refused = ["ACCESS_REFUSED", "NOT_ALLOWED"].iter().any(|refusal| error.cause.contains(refusal));
            // A connection limit is reported as a refusal too, but passes when another connection closes.
            let is_at_limit = error.cause.contains("connection limit");
            BrokerError { is_permanent: is_refused && !is_at_limit, ..error }
        })
    }
}

/// `amqp://user:password@a:5672,b:5672/vhost` stands for one URL for each node.
fn node_urls(url: &str) -> impl Iterator<Item = String> {
    let authority = url.find("://").map_or(0, |at| at + 3);
    let end = url[authority..].find(['/', '?']).map_or(url.len(), |at| authority + at);
    let start = url[..end].rfind('@').map_or(authority, |at| at + 1).max(authority);
    url[start..end].split(',').map(move |node| [&url[..start], node, &url[end..]].concat())
}

pub(super) async fn promptly<T>(operation: impl Future<Output = lapin::Result<T>>) -> Result<T, BrokerError> {
    within(OPERATION_TIMEOUT, operation).await
}

pub(super) async fn within<T>(
    limit: Duration,
    operation: impl Future<Output = lapin::Result<T>>,
) -> Result<T, BrokerError> {
    let result = timeout(limit, operation).await.map_err(|_| "the broker did not answer in time".to_owned());
    result
        .and_then(|result| result.map_err(|error| describe(&error)))
        .map_err(|cause| BrokerError { cause, is_permanent: false })
}

pub(super) fn describe(error: &lapin::Error) -> String {
    match error.kind() {
        // Its own text may quote the bytes that it could not parse.
        ErrorKind::ParsingError(_) => "the broker delivered a frame that cannot be parsed".to_owned(),
        _ => error.to_string(),
    }
}

pub(super) async fn close(connection: &Connection) {
    let _ = timeout(CLOSE_TIMEOUT, connection.close(200, "closing".into())).await;
}

/// A connection that is opened when it is needed, and again after it is lost.
pub(super) struct Shared {
    pub(super) endpoint: Arc<Endpoint>,
    purpose: &'static str,
    current: Mutex<Option<Arc<Connection>>>,
    /// It holds the last attempt that failed, and when.
    opening: tokio::sync::Mutex<Option<(Instant, BrokerError)>>,
}

impl Shared {
    pub(super) fn new(endpoint: Arc<Endpoint>, purpose: &'static str) -> Self {
        Self { endpoint, purpose, current: Mutex::default(), opening: tokio::sync::Mutex::default() }
    }

    /// All that waited for one attempt share its failure, so that they do not pile up behind it.
    pub(super) async fn get(&self) -> Result<Arc<Connection>, BrokerError> {
        let asked = Instant::now();
        let mut failure = self.opening.lock().await;
        if let Some(connection) = self.open() {
            return Ok(connection);
        }
        if let Some((_, error)) = failure.as_ref().filter(|(failed, _)| *failed > asked) {
            return Err(error.clone());
        }
        let connected = self.endpoint.connect(self.purpose).await;
        let connection = Arc::new(connected.inspect_err(|error| *failure = Some((Instant::now(), error.clone())))?);
        *locked(&self.current) = Some(Arc::clone(&connection));
        Ok(connection)
    }

    fn open(&self) -> Option<Arc<Connection>> {
        locked(&self.current).clone().filter(|connection| connection.status().connected())
    }

    pub(super) fn is_open(&self) -> bool {
        self.open().is_some()
    }

    /// Whether the broker has told it to stop publishing.
    pub(super) fn is_blocked(&self) -> bool {
        self.open().is_some_and(|connection| connection.status().blocked())
    }

    pub(super) async fn close(&self) {
        if let Some(connection) = self.open() {
            close(&connection).await;
        }
    }
}
