//! Centrifugo's tokens, issued only where the application's policy agrees.

use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use jsonwebtoken::{EncodingKey, Header};
use serde::Deserialize;
use serde_json::json;
use symbolon_core::{ChannelPolicy, Code, Fault, Refusal};

use crate::auth::seconds_now;
use crate::keys::Verified;
use crate::shared::Shared;
use crate::{Problem, body};

/// Centrifugo's client asks again before then, and so the policy is asked again.
const LIFE_SECONDS: u64 = 600;

pub(crate) struct RefuseAll;

impl ChannelPolicy for RefuseAll {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    channel: String,
}

pub(crate) async fn connection_token(shared: &Shared, request: Request) -> Result<Response, Problem> {
    let verified = shared.authenticator.required(&request.into_parts().0.headers).await?;
    issue(shared, &verified, None, shared.channels.may_connect(&verified.actor).await)
}

pub(crate) async fn subscription_token(shared: &Shared, request: Request) -> Result<Response, Problem> {
    let (parts, body) = request.into_parts();
    let verified = shared.authenticator.required(&parts.headers).await?;
    let wanted = serde_json::from_slice(&body::read(body, shared.settings.body_bytes).await?);
    let Wanted { channel } = wanted.map_err(|error| Problem::invalid("", error.to_string()))?;
    // With an empty channel it would be a token to connect.
    if !symbolon_core::Realtime::is_channel(&channel) {
        return Err(Problem::invalid("channel", "it must be 1 to 255 visible ASCII characters"));
    }
    issue(shared, &verified, Some(&channel), shared.channels.may_subscribe(&verified.actor, &channel).await)
}

fn issue(
    shared: &Shared,
    verified: &Verified,
    channel: Option<&str>,
    agreed: Result<bool, Fault>,
) -> Result<Response, Problem> {
    let agreed = agreed.map_err(|fault| {
        tracing::error!(%fault, "the channel policy failed");
        Refusal::new(if fault.is_passing() { Code::Unavailable } else { Code::Internal }, "the channel policy failed")
    })?;
    let secret = shared
        .settings
        .centrifugo_secret
        .as_ref()
        .ok_or_else(|| Refusal::permission_denied("this gateway issues no realtime tokens"))?;
    if !agreed {
        return Err(Refusal::permission_denied("you may not listen here").into());
    }
    let mut claims = json!({"sub": verified.actor.id, "exp": verified.expires.min(seconds_now() + LIFE_SECONDS)});
    channel.inspect(|channel| claims["channel"] = (*channel).into());
    let token = EncodingKey::from_secret(secret.as_bytes())
        .and_then(|key| jsonwebtoken::encode(&Header::default(), &claims, &key));
    let token = token.map_err(|_| Refusal::new(Code::Internal, "the token cannot be signed"))?;
    Ok(([(CONTENT_TYPE, "application/json")], json!({"token": token}).to_string()).into_response())
}
