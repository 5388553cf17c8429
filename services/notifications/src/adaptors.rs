//! The webhook, and the log that stands in for it.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Client, StatusCode, Url, redirect};
use symbolon_core::{BoxFuture, Fault, Uuid};
use symbolon_runtime::{StartError, trace_headers};

use crate::application::{Notice, Recipient};

const TIMEOUT: Duration = Duration::from_secs(10);

/// The webhook at `url`, or the log if that is empty.
pub fn recipient(url: &str) -> Result<Arc<dyn Recipient>, StartError> {
    if url.is_empty() {
        return Ok(Arc::new(Log));
    }
    let url = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| StartError::new("NOTIFICATIONS_WEBHOOK_URL is not an http:// or https:// URL"))?;
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of the time")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would turn the POST into a GET, and lose the notice.
    let client =
        Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none()).build().map_err(StartError::new)?;
    Ok(Arc::new(Webhook { client, url }))
}

struct Log;

impl Recipient for Log {
    fn deliver(&self, key: Uuid, notice: Notice) -> BoxFuture<'_, Result<(), Fault>> {
        tracing::info!(kind = notice.kind, plan_id = notice.plan_id, idempotency_key = %key, "a notice");
        Box::pin(async { Ok(()) })
    }
}

struct Webhook {
    client: Client,
    url: Url,
}

impl Recipient for Webhook {
    fn deliver(&self, key: Uuid, notice: Notice) -> BoxFuture<'_, Result<(), Fault>> {
        let request = self.client.post(self.url.clone()).header("Idempotency-Key", key.to_string()).json(&notice);
        let request = trace_headers().into_iter().fold(request, |request, (name, value)| request.header(name, value));
        Box::pin(async {
            // A webhook's URL often holds its secret.
            let status = request.send().await.map_err(|error| Fault::passing(error.without_url()))?.status();
            let may_pass =
                [StatusCode::REQUEST_TIMEOUT, StatusCode::CONFLICT, StatusCode::TOO_MANY_REQUESTS].contains(&status);
            match format!("the webhook answered {status}") {
                _ if status.is_success() => Ok(()),
                answer if may_pass || status.is_server_error() => Err(Fault::passing(answer)),
                answer => Err(Fault::permanent(answer)),
            }
        })
    }
}
