//! Updates for browsers, through Centrifugo's batch API.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Url};
use serde_json::Value;
use symbolon_core::BoxFuture;
use symbolon_wire::{Bytes, names};
use tokio::sync::{mpsc, oneshot};

use crate::Settings;
use crate::ports::{Browsers, Published};

const BATCH: usize = 256;
const BATCH_BYTES: usize = 1 << 20;
/// Well within a row's lease.
const TIMEOUT: Duration = Duration::from_secs(2);

type Job = (Bytes, oneshot::Sender<Published>);

/// Its queue needs no bound: the relay bounds the rows on their way.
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
        crate::adaptors::http::client(settings.ca_file.as_deref())?.default_headers(headers).timeout(TIMEOUT).build();
    let (jobs, waiting) = mpsc::unbounded_channel();
    tokio::spawn(run(client.map_err(|error| error.to_string())?, url, waiting));
    Ok(Arc::new(Centrifugo(jobs)))
}

impl Browsers for Centrifugo {
    fn publish(&self, update: Bytes) -> BoxFuture<'_, Published> {
        let (done, outcome) = oneshot::channel();
        let _ = self.0.send((update, done));
        Box::pin(async { outcome.await.unwrap_or_else(|_| Published::NotSent("the service is stopping".to_owned())) })
    }
}

async fn run(client: Client, url: Url, mut waiting: mpsc::UnboundedReceiver<Job>) {
    while let Some(first) = waiting.recv().await {
        let (mut body, mut callers) = (br#"{"commands":["#.to_vec(), Vec::new());
        let jobs = [first].into_iter().chain(std::iter::from_fn(|| waiting.try_recv().ok()));
        for (update, done) in jobs.filter(|(_, done)| !done.is_closed()) {
            let comma: &[u8] = if callers.is_empty() { b"" } else { b"," };
            [comma, br#"{"publish":"#, &update, b"}"].iter().for_each(|part| body.extend_from_slice(part));
            callers.push(done);
            if callers.len() == BATCH || body.len() > BATCH_BYTES {
                break;
            }
        }
        if callers.is_empty() {
            continue;
        }
        body.extend_from_slice(b"]}");
        let answer =
            async { client.post(url.clone()).body(body).send().await?.error_for_status()?.json::<Value>().await };
        let answer = answer.await.map_err(|error| format!("Centrifugo failed: {}", error.without_url()));
        for (place, done) in callers.into_iter().enumerate() {
            let _ = done.send(
                answer.as_ref().map_or_else(|cause| Published::Unknown(cause.clone()), |answer| outcome(answer, place)),
            );
        }
    }
}

/// Errors come as HTTP 200, for the whole batch or for each of its items.
fn outcome(answer: &Value, place: usize) -> Published {
    let reply = &answer["replies"][place];
    match [reply, answer].into_iter().find_map(|part| part.get("error").filter(|error| !error.is_null())) {
        Some(error) => {
            Published::NotSent(format!("Centrifugo refused it with error {}", error["code"].as_u64().unwrap_or(0)))
        }
        None if reply.is_object() => Published::Routed,
        None => Published::Unknown("Centrifugo's answer has no reply for it".to_owned()),
    }
}
