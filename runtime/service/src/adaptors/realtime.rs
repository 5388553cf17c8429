//! Updates for browsers, through Centrifugo's batch API.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, Url};
use serde_json::Value;
use symbolon_core::BoxFuture;
use symbolon_wire::{Bytes, names};
use tokio::sync::{mpsc, oneshot};

use super::batching::Batching;
use crate::Settings;
use symbolon_engine::ports::{Browsers, Published};

/// Well within a row's lease.
const TIMEOUT: Duration = Duration::from_secs(2);
const BATCHING: Batching =
    Batching { members: 256, bytes: 1 << 20, at_once: 1, full_beside: 0, head_start: TIMEOUT, pace: Duration::ZERO };

/// Centrifugo's code for a namespace that its configuration lacks.
const UNKNOWN_CHANNEL: u64 = 102;

type Job = (Bytes, oneshot::Sender<Published>);

struct Centrifugo(mpsc::UnboundedSender<Job>);

pub(crate) fn centrifugo(context: &str, url: &str, settings: &Settings) -> Result<Arc<dyn Browsers>, String> {
    let [url_variable, key_variable] =
        ["CENTRIFUGO_URL", "CENTRIFUGO_API_KEY"].map(|name| names::variable(context, name));
    let url = Url::parse(&format!("{}/api/batch", url.trim_end_matches('/').trim_end_matches("/api")));
    let url = url.ok().filter(|url| url.scheme().starts_with("http"));
    let url = url.ok_or_else(|| format!("{url_variable} is not an http:// or https:// URL"))?;
    let key = settings.centrifugo_api_key.as_deref().and_then(|key| HeaderValue::from_str(key).ok());
    let mut key = key.ok_or_else(|| format!("{key_variable} must be set beside {url_variable}"))?;
    key.set_sensitive(true);

    let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    headers.insert("x-api-key", key);
    let client =
        super::http::client::builder(settings.ca_file.as_deref())?.default_headers(headers).timeout(TIMEOUT).build();
    let client = client.map_err(|error| error.to_string())?;
    let jobs = BATCHING.start(|(update, _): &Job| update.len(), move |jobs| send(client.post(url.clone()), jobs));
    Ok(Arc::new(Centrifugo(jobs)))
}

impl Browsers for Centrifugo {
    fn publish(&self, update: Bytes) -> BoxFuture<'_, Published> {
        let (done, outcome) = oneshot::channel();
        let _ = self.0.send((update, done));
        Box::pin(async { outcome.await.unwrap_or_else(|_| Published::NotSent("the service is stopping".to_owned())) })
    }
}

async fn send(request: RequestBuilder, mut jobs: Vec<Job>) {
    jobs.retain(|(_, done)| !done.is_closed());
    if jobs.is_empty() {
        return;
    }
    let updates = Vec::from_iter(jobs.iter().map(|(update, _)| &update[..])).join(&br#"},{"publish":"#[..]);
    let body = [br#"{"commands":[{"publish":"#, &updates[..], b"}]}"].concat();
    let answer = async { request.body(body).send().await?.error_for_status()?.json::<Value>().await };
    let answer = answer.await.map_err(|error| format!("Centrifugo failed: {}", error.without_url()));
    for (place, (update, done)) in jobs.into_iter().enumerate() {
        let _ = done.send(match &answer {
            Ok(answer) => outcome(answer, place, &update),
            Err(cause) => Published::Unconfirmed(cause.clone()),
        });
    }
}

/// Errors come as HTTP 200, for the whole batch or for each of its items.
fn outcome(answer: &Value, place: usize, update: &[u8]) -> Published {
    let reply = &answer["replies"][place];
    match [reply, answer].into_iter().find_map(|part| part.get("error").filter(|error| !error.is_null())) {
        Some(error) if error["code"] == UNKNOWN_CHANNEL => Published::NotSent(missing_namespace(update)),
        Some(error) => {
            Published::NotSent(format!("Centrifugo refused it with error {}", error["code"].as_u64().unwrap_or(0)))
        }
        None if reply.is_object() => Published::Routed,
        None => Published::Unconfirmed("Centrifugo's answer has no reply for it".to_owned()),
    }
}

/// The rest of a channel's name is left out, since it may identify a person.
fn missing_namespace(update: &[u8]) -> String {
    let update: Value = serde_json::from_slice(update).unwrap_or_default();
    let channel = update["channel"].as_str().unwrap_or_default();
    let namespace = channel.split_once(':').map_or("", |(namespace, _)| namespace);
    format!("Centrifugo has no namespace `{namespace}` (error 102); add it there, or use `outbox discard`")
}
