//! One generated route's request, from its token to its answer.

use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::HeaderValue;
use axum::http::header::{CONTENT_TYPE, ETAG};
use axum::response::{IntoResponse, Response};
use symbolon_core::{Call, CallError, Refusal};
use symbolon_wire::http::Route;
use symbolon_wire::{Outgoing, Target};

use crate::shared::Shared;
use crate::{Problem, body, headers, json};

pub(crate) async fn forward(shared: &Shared, route: &'static Route, request: Request) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    let kind = route.request.kind();
    let actor = match route.public {
        true => shared.authenticator.optional(&parts.headers).await?,
        false => Some(shared.authenticator.required(&parts.headers).await?),
    };
    let actor = actor.map(|verified| verified.actor);
    if let Some(role) = route.roles.iter().find(|role| !actor.as_ref().is_some_and(|actor| actor.has_role(role))) {
        return Err(Refusal::permission_denied(format!("this needs the role `{role}`")).into());
    }

    let path = RawPathParams::from_request_parts(&mut parts, &())
        .await
        .map_err(|_| Problem::invalid("", "the path is not UTF-8"))?;
    let path = Vec::from_iter(&path);
    let target = match path.iter().find(|(name, _)| route.aggregate == Some(name)).zip(actor.as_ref()) {
        Some(((_, id), actor)) => Some(Target {
            aggregate_id: (*id).to_owned(),
            command_id: headers::command_id(&parts.headers, actor)?,
            expected_version: headers::expected_version(&parts.headers)?,
        }),
        None => None,
    };
    let body = body::read(body, shared.settings.body_bytes).await?;
    if route.method == "GET" && !body.is_empty() {
        return Err(Problem::invalid("", "a GET request has no body"));
    }
    let payload = json::request(route, &path, parts.uri.query().unwrap_or_default(), &body)?;

    let mut call = parts.extensions.remove::<Call>().unwrap_or_default();
    call.actor = actor.filter(|_| shared.vouches_to.contains(&kind.owner.name));
    let answer = shared.transport.send(kind.key, Outgoing { call, target, payload }).await?;
    let unreadable = |invalid| {
        CallError::<symbolon_core::NoRejection>::OutcomeUnknown(format!("the reply breaks its contract: {invalid}"))
    };
    let mut json = route.request.response(answer.response).map_err(unreadable)?;

    // The mapping leaves a zero out, and writes a wide integer as a string.
    let in_field = route
        .etag
        .map(|field| json[field].as_str().map_or_else(|| json[field].as_u64().unwrap_or(0).to_string(), str::to_owned));
    let version = answer.version.map(|version| version.to_string()).or(in_field);
    json::expose(&mut json, route.exposed);
    let mut response = ([(CONTENT_TYPE, "application/json")], json.to_string()).into_response();
    response
        .headers_mut()
        .extend(version.and_then(|version| Some((ETAG, HeaderValue::try_from(format!("\"{version}\"")).ok()?))));
    Ok(response)
}
