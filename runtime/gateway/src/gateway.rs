//! Putting the routes together, and what every request passes through.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on, post};
use symbolon_core::{Call, ChannelPolicy, Fault, Refusal};
use symbolon_engine::telemetry::trace::{continued, extract};
use symbolon_runtime::{Builder, Resource};
use symbolon_wire::Transport;
use symbolon_wire::http::{CONNECTION_TOKEN_PATH, OPENAPI_PATH, Routes, SUBSCRIPTION_TOKEN_PATH};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::auth::Authenticator;
use crate::shared::Shared;
use crate::{Problem, Settings, body, forward, headers, realtime, server};

/// The HTTP server. Add it to its service with `Builder::resource`.
#[must_use]
pub struct Gateway {
    settings: Settings,
    generated: Routes,
    transport: Arc<dyn Transport>,
    vouches_to: &'static [&'static str],
    channels: Arc<dyn ChannelPolicy>,
    /// With whether they are public.
    own: Vec<(Router, bool)>,
    draining: CancellationToken,
    serving: Option<AbortOnDropHandle<()>>,
}

type Shares = State<Arc<Shared>>;

impl Gateway {
    /// Serves a generated context crate's `ROUTES`, through `service`'s transport.
    pub fn new(service: &Builder, routes: Routes, settings: Settings) -> Self {
        Self {
            settings,
            generated: routes,
            transport: service.transport(),
            vouches_to: service.manifest().vouches_to,
            channels: Arc::new(realtime::RefuseAll),
            own: Vec::new(),
            draining: CancellationToken::new(),
            serving: None,
        }
    }

    /// Adds hand-written routes that need a token. They can extract `Extension<Actor>`, and
    /// `Extension<Call>`, which continues the request's correlation.
    pub fn routes(mut self, routes: Router) -> Self {
        self.own.push((routes, false));
        self
    }

    /// Adds hand-written routes that need none, such as a webhook that checks its own signature.
    pub fn public_routes(mut self, routes: Router) -> Self {
        self.own.push((routes, true));
        self
    }

    /// Says who gets tokens for Centrifugo. Without it, nobody does.
    pub fn channels(self, policy: impl ChannelPolicy) -> Self {
        Self { channels: Arc::new(policy), ..self }
    }

    fn router(&mut self, shared: &Arc<Shared>) -> Router {
        let openapi = self.generated.openapi;
        let mut router = Router::new()
            .route(OPENAPI_PATH, get(async move || ([(CONTENT_TYPE, "application/json")], openapi)))
            .route(
                CONNECTION_TOKEN_PATH,
                post(async |State(shared): Shares, request| realtime::connection_token(&shared, request).await),
            )
            .route(
                SUBSCRIPTION_TOKEN_PATH,
                post(async |State(shared): Shares, request| realtime::subscription_token(&shared, request).await),
            );
        for route in self.generated.routes {
            let method = route
                .method
                .parse::<Method>()
                .ok()
                .and_then(|method| method.try_into().ok())
                .unwrap_or(MethodFilter::POST);
            router = router.route(
                route.path,
                on(method, async move |State(shared): Shares, request| forward::forward(&shared, route, request).await),
            );
        }
        let mut router = router.with_state(Arc::clone(shared));
        for (own, is_public) in self.own.drain(..) {
            // `route_layer` would leave a nested router's fallback unguarded.
            router =
                router.merge(own.layer(from_fn_with_state((Arc::clone(shared), is_public), authenticate_own_route)));
        }
        router
            .fallback(async || Problem::from(Refusal::not_found("there is no such route")))
            .method_not_allowed_fallback(async || {
                Problem::new(StatusCode::METHOD_NOT_ALLOWED, "WRONG_METHOD", "this path does not take this method")
            })
            .layer(from_fn_with_state(Arc::clone(shared), admit))
    }
}

impl Resource for Gateway {
    async fn start(&mut self) -> Result<(), Fault> {
        let shared = Arc::new(Shared {
            authenticator: Authenticator::new(&self.settings).map_err(Fault::permanent)?,
            transport: Arc::clone(&self.transport),
            vouches_to: self.vouches_to,
            channels: Arc::clone(&self.channels),
            places: Semaphore::new(self.settings.in_flight.into()),
            settings: self.settings.clone(),
        });
        // axum says so by panicking.
        let router = catch_unwind(AssertUnwindSafe(|| self.router(&shared))).map_err(|panic| {
            Fault::permanent(format!(
                "two routes collide: {}",
                panic.downcast_ref::<String>().map_or("", String::as_str)
            ))
        })?;
        let address = &self.settings.address;
        let listener = TcpListener::bind(address)
            .await
            .map_err(|error| Fault::permanent(format!("cannot listen on {address}: {error}")))?;
        tracing::info!(address = listener.local_addr().ok().map(tracing::field::display), "serving HTTP");
        let serving = server::serve(listener, router, self.draining.clone());
        self.serving = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::select! { () = serving => {}, () = shared.authenticator.keys.keep_fresh() => {} }
        })));
        Ok(())
    }

    async fn stop(&mut self) {
        self.draining.cancel();
        if let Some(serving) = self.serving.take() {
            let _ = serving.await;
        }
    }
}

/// Sheds load, and carries the request's correlation and trace.
async fn admit(State(shared): Shares, mut request: Request, next: Next) -> Response {
    let correlation_id = headers::correlation_id(request.headers());
    let echoed = HeaderValue::try_from(&correlation_id);
    let mut response = match shared.places.try_acquire() {
        Ok(_place) => {
            let text = |name: &str| Some((name.to_owned(), request.headers().get(name)?.to_str().ok()?.to_owned()));
            let trace = extract(&["traceparent", "tracestate"].into_iter().filter_map(text).collect());
            let span = tracing::info_span!("http", otel.kind = "server", correlation_id);
            request
                .extensions_mut()
                .insert(Call::new().correlated_with(correlation_id).within(shared.settings.timeout));
            continued(trace, span, next.run(request)).await
        }
        Err(_) => Problem::unavailable("the gateway is overloaded, and nothing was done").into_response(),
    };
    response
        .headers_mut()
        .extend(echoed.ok().map(|id| (axum::http::HeaderName::from_static(headers::CORRELATION), id)));
    response.headers_mut().entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// A hand-written route has the same authentication, and the same limits on its body.
async fn authenticate_own_route(
    State((shared, is_public)): State<(Arc<Shared>, bool)>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    if !is_public {
        parts.extensions.insert(shared.authenticator.required(&parts.headers).await?.actor);
    }
    let body = body::read(body, shared.settings.body_bytes).await?;
    Ok(next.run(Request::from_parts(parts, body.into())).await)
}
