//! An owner's answers to the requests of one view.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prost::Message;
use symbolon_core::{BoxFuture, Fault, QueryContext, Refusal, Uuid};
use symbolon_wire::checkpoint::{Checkpoint, MOST_IDS, Marker, Operation, Request, Response};
use symbolon_wire::{Bytes, Failure, Kind, Respond, Scope, names};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Stream;
use super::pager::Pages;
use crate::aggregates::is_aggregate_id;
use crate::locked;
use crate::node::Node;
use crate::ports::checkpoints::{CheckpointKey, NewCheckpoint, Part};
use crate::ports::store::{Row, StoreError};
use crate::relay::Relay;
use crate::telemetry::trace;

/// For each consumer and view.
const MOST_LIVE: u32 = 3;
/// How long a request waits for its checkpoint before it is told to ask again.
const PATIENCE: Duration = Duration::from_secs(1);

type Made = watch::Receiver<Option<Result<bool, StoreError>>>;

struct Server {
    node: Arc<Node>,
    relay: Arc<Relay>,
    view: &'static Kind,
    streams: Arc<[Stream]>,
    /// The one that this replica is making for each consumer, or has made and not yet told of.
    making: Mutex<HashMap<&'static str, (Uuid, Made)>>,
}

/// A handler for each view, by key.
pub(crate) fn views(
    node: &Arc<Node>,
    streams: Vec<Stream>,
    relay: &Arc<Relay>,
) -> HashMap<&'static str, Box<dyn Respond>> {
    let mut by_view: HashMap<_, (_, Vec<Stream>)> = HashMap::new();
    streams
        .into_iter()
        .for_each(|stream| by_view.entry(stream.view.key).or_insert((stream.view, Vec::new())).1.push(stream));
    let server = |(view, streams): (_, Vec<_>)| {
        Box::new(Server {
            node: Arc::clone(node),
            relay: Arc::clone(relay),
            view,
            streams: streams.into(),
            making: Mutex::default(),
        })
    };
    by_view.into_iter().map(|(key, view)| (key, server(view) as _)).collect()
}

fn invalid(field: &str, rule: &str) -> Failure {
    Failure::Refused(Refusal::invalid_argument(field, rule))
}

fn failed(error: StoreError) -> Failure {
    Failure::Fault(error.into())
}

impl Respond for Server {
    fn respond<'a>(&'a self, cx: &'a QueryContext, request: Bytes) -> BoxFuture<'a, Result<Vec<u8>, Failure>> {
        Box::pin(async move {
            let request = Request::decode(request).ok().filter(|request| request.view == self.view.name);
            let request = request.ok_or_else(|| invalid("view", "it must agree with the routing key"))?;
            let id = request.checkpoint_id.parse().map_err(|_| invalid("checkpoint_id", "a UUID is required"))?;
            // The caller is a part of the key, so nobody finds another's.
            let key = CheckpointKey { consumer: cx.caller, view: self.view.name, id };
            match request.operation() {
                Operation::Open => self.open(key, request.ids).await,
                Operation::Manifest => Ok(self.page(key, Part::Manifest(request.page)).await?.into()),
                Operation::Items => self.items(key, request).await,
                Operation::Release => {
                    self.relay.store.snapshots().release(key).await.map(|()| Vec::new()).map_err(failed)
                }
                Operation::Unspecified => Err(invalid("operation", "it is not one that this owner knows")),
            }
        })
    }
}

impl Server {
    async fn page(&self, key: CheckpointKey, part: Part) -> Result<Bytes, Failure> {
        let found = self.relay.store.snapshots().read(key, part).await.map_err(failed)?;
        found.ok_or_else(|| {
            Failure::Refused(Refusal::not_found("there is no such checkpoint or page; it may have expired"))
        })
    }

    async fn items(&self, key: CheckpointKey, Request { page, places, .. }: Request) -> Result<Vec<u8>, Failure> {
        let all = Response::decode(self.page(key, Part::Items(page)).await?)
            .map_err(|error| Failure::Fault(Fault::permanent(error)))?
            .items;
        let items: Option<Vec<Bytes>> = places
            .is_sorted_by(|a, b| a < b)
            .then(|| places.iter().map(|place| all.get(*place as usize).cloned()).collect())
            .flatten();
        let items = items.ok_or_else(|| invalid("places", "they must rise, and lie within the page"))?;
        self.node.metrics.items_served.inc_by(items.len() as u64);
        Ok(Response { items, ..Response::default() }.encode_to_vec())
    }

    async fn open(&self, key: CheckpointKey, ids: Vec<String>) -> Result<Vec<u8>, Failure> {
        let scope =
            self.node.manifest.scopes.iter().find(|scope| scope.context == key.consumer && scope.view == self.view);
        let scope = scope.filter(|scope| ids.iter().all(|id| id.starts_with(scope.id_prefix)));
        let scope = scope
            .ok_or_else(|| Failure::Refused(Refusal::permission_denied("an id is outside this caller's scope")))?;
        if ids.len() > MOST_IDS || !ids.iter().all(|id| is_aggregate_id(id)) {
            return Err(invalid("ids", "there may be 1,000, each of 1 to 255 bytes without U+0000"));
        }
        let summary = async || self.relay.store.snapshots().read(key, Part::Summary).await.map_err(failed);
        if let Some(summary) = summary().await? {
            return Ok(summary.into());
        }
        let (id, mut made) = self.begin(key, scope, ids);
        let ended = timeout(PATIENCE, made.wait_for(Option::is_some))
            .await
            .ok()
            .map(|ended| ended.ok().and_then(|result| result.clone()));
        if let Some(result) = ended {
            locked(&self.making).retain(|consumer, (making, _)| (*consumer, *making) != (key.consumer, id));
            if id == key.id && result.transpose().map_err(failed)? != Some(true) {
                sleep(PATIENCE / 4).await;
            }
        }
        Ok(summary().await?.unwrap_or_default().into())
    }

    /// A large one outlasts any request, so it is made in the background.
    fn begin(&self, key: CheckpointKey, scope: &Scope, ids: Vec<String>) -> (Uuid, Made) {
        let start = || {
            let (node, relay, (done, made)) = (&self.node, Arc::clone(&self.relay), watch::channel(None));
            let marker = scope.has_marker.then(|| Row {
                id: Uuid::now_v7(),
                caller: String::new(),
                routing_key: names::marker_key(node.manifest.context, key.consumer),
                headers: trace::current(),
                body: Marker { checkpoint_id: key.id.to_string() }.encode_to_vec().into(),
                generation: 1,
            });
            let summary = Checkpoint {
                id_prefix: scope.id_prefix.to_owned(),
                has_marker: scope.has_marker,
                ..Checkpoint::default()
            };
            let pager = Box::new(Pages::new(Arc::clone(&self.streams), summary, ids, node.limits.message_bytes));
            let checkpoint = NewCheckpoint {
                key,
                life: node.limits.checkpoint_life,
                most_live: MOST_LIVE,
                marker: marker.clone(),
                pager,
            };
            node.spawn_background(async move {
                let result = relay.store.snapshots().make(checkpoint).await;
                marker.into_iter().filter(|_| matches!(result, Ok(true))).for_each(|marker| relay.send_now(marker));
                done.send_replace(Some(result));
            });
            (key.id, made)
        };
        locked(&self.making).entry(key.consumer).or_insert_with(start).clone()
    }
}
