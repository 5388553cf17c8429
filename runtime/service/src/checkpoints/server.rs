//! An owner's answers to the requests of one view.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prost::Message;
use symbolon_core::{BoxFuture, Fault, QueryContext, Refusal, Uuid};
use symbolon_engine::ids::is_aggregate_id;
use symbolon_engine::ports::{Row, StoreError};
use symbolon_engine::registry::QueryHandler;
use symbolon_engine::telemetry::trace;
use symbolon_engine::{Name, locked};
use symbolon_wire::checkpoint::{
    Checkpoint, CheckpointMarker, CheckpointRequest, CheckpointResponse, MAX_IDS, Operation,
};
use symbolon_wire::{Bytes, Failure, Kind, Scope, names};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::items::ServedStream;
use super::pager::Pages;
use super::ports::{CheckpointKey, NewCheckpoint, Part};
use super::replica::{Metrics, Replica};

/// How many checkpoints of one view are kept for each reader.
const MAX_KEPT: u32 = 3;
/// How long a request waits for its checkpoint before it is told to ask again.
const OPEN_WAIT: Duration = Duration::from_secs(1);
/// How long a request waits if another replica is making its reader's checkpoint, so that the reader does not spin.
const BUSY_WAIT: Duration = Duration::from_millis(250);

/// A checkpoint that this replica is making, or has made and not yet reported.
#[derive(Clone)]
struct Making {
    id: Uuid,
    /// What `Snapshots::make` gave, once it has ended.
    result: watch::Receiver<Option<Result<bool, StoreError>>>,
}

pub(super) struct Server {
    replica: Arc<Replica>,
    metrics: Metrics,
    view: &'static Kind,
    streams: Arc<[ServedStream]>,
    /// By reader.
    making: Mutex<HashMap<Name, Making>>,
}

fn invalid(field: &str, rule: &str) -> Failure {
    Failure::Refused(Refusal::invalid_argument(field, rule))
}

fn failed(error: StoreError) -> Failure {
    Failure::Fault(error.into())
}

impl QueryHandler for Server {
    fn answer<'a>(&'a self, cx: &'a QueryContext, request: Bytes) -> BoxFuture<'a, Result<Vec<u8>, Failure>> {
        Box::pin(async move {
            let request = CheckpointRequest::decode(request).ok().filter(|request| request.view == self.view.name);
            let request = request.ok_or_else(|| invalid("view", "it must agree with the routing key"))?;
            let id = request.checkpoint_id.parse().map_err(|_| invalid("checkpoint_id", "a UUID is required"))?;
            let key = CheckpointKey { reader: cx.caller.into(), view: self.view.name, id };
            match request.operation() {
                Operation::Open => self.open(key, request.ids).await,
                Operation::Manifest => Ok(self.page(key, Part::Manifest(request.page)).await?.into()),
                Operation::Items => self.items(key, request.page, &request.places).await,
                Operation::Release => self.replica.checkpoints.release(key).await.map(|()| Vec::new()).map_err(failed),
                Operation::Unspecified => Err(invalid("operation", "it is not one that this owner knows")),
            }
        })
    }
}

impl Server {
    pub(super) fn new(
        replica: Arc<Replica>,
        metrics: Metrics,
        view: &'static Kind,
        streams: Vec<ServedStream>,
    ) -> Self {
        Self { replica, metrics, view, streams: streams.into(), making: Mutex::default() }
    }

    async fn page(&self, key: CheckpointKey, part: Part) -> Result<Bytes, Failure> {
        let found = self.replica.checkpoints.read(key, part).await.map_err(failed)?;
        found.ok_or_else(|| {
            Failure::Refused(Refusal::not_found("there is no such checkpoint or page; it may have expired"))
        })
    }

    async fn items(&self, key: CheckpointKey, page: u32, places: &[u32]) -> Result<Vec<u8>, Failure> {
        let stored = self.page(key, Part::Items(page)).await?;
        let all = CheckpointResponse::decode(stored).map_err(|error| Failure::Fault(Fault::permanent(error)))?.items;
        let bad_places = || invalid("places", "they must rise, and lie within the page");
        if !places.is_sorted_by(|a, b| a < b) {
            return Err(bad_places());
        }
        let items: Option<Vec<Bytes>> = places.iter().map(|place| all.get(*place as usize).cloned()).collect();
        let items = items.ok_or_else(bad_places)?;
        self.metrics.items_served.inc_by(items.len() as u64);
        Ok(CheckpointResponse { items, ..CheckpointResponse::default() }.encode_to_vec())
    }

    /// Gives the checkpoint's summary, or an empty response if it is not ready yet.
    async fn open(&self, key: CheckpointKey, ids: Vec<String>) -> Result<Vec<u8>, Failure> {
        let scopes = self.replica.manifest.scopes;
        let scope = scopes.iter().find(|scope| *scope.context == *key.reader && scope.view == self.view);
        let Some(scope) = scope.filter(|scope| ids.iter().all(|id| id.starts_with(scope.id_prefix))) else {
            return Err(Failure::Refused(Refusal::permission_denied("an id is outside this caller's scope")));
        };
        if ids.len() > MAX_IDS || !ids.iter().all(|id| is_aggregate_id(id)) {
            return Err(invalid("ids", "there may be 1,000, each of 1 to 255 bytes without U+0000"));
        }
        let summary = async || self.replica.checkpoints.read(key.clone(), Part::Summary).await.map_err(failed);
        if let Some(summary) = summary().await? {
            return Ok(summary.into());
        }

        // A reader gets one checkpoint at a time, so this may be an earlier one than the one that it asks for now.
        let mut making =
            locked(&self.making).entry(key.reader.clone()).or_insert_with(|| self.begin(&key, scope, ids)).clone();
        let has_ended = timeout(OPEN_WAIT, making.result.wait_for(Option::is_some)).await.is_ok();
        if has_ended {
            locked(&self.making).retain(|reader, other| !(*reader == key.reader && other.id == making.id));
            let result = making.result.borrow().clone();
            if making.id == key.id && result.transpose().map_err(failed)? != Some(true) {
                sleep(BUSY_WAIT).await;
            }
        }
        Ok(summary().await?.unwrap_or_default().into())
    }

    /// A large checkpoint outlasts any request, so it is made in the background.
    fn begin(&self, key: &CheckpointKey, scope: &Scope, ids: Vec<String>) -> Making {
        let limits = &self.replica.limits;
        let marker = scope.has_marker.then(|| Row {
            id: Uuid::now_v7(),
            routing_key: names::marker_key(self.replica.manifest.context, &key.reader),
            headers: trace::current(),
            body: CheckpointMarker { checkpoint_id: key.id.to_string() }.encode_to_vec().into(),
        });
        let summary =
            Checkpoint { id_prefix: scope.id_prefix.to_owned(), has_marker: scope.has_marker, ..Checkpoint::default() };
        let checkpoint = NewCheckpoint {
            key: key.clone(),
            lifetime: limits.checkpoint_life,
            max_kept: MAX_KEPT,
            marker: marker.clone(),
            pager: Box::new(Pages::new(Arc::clone(&self.streams), summary, ids, limits.message_bytes)),
        };
        let (report, result) = watch::channel(None);
        let replica = Arc::clone(&self.replica);
        self.replica.engine.spawn_background(async move {
            let made = replica.checkpoints.make(checkpoint).await;
            if let (Ok(true), Some(marker)) = (&made, marker) {
                replica.engine.send_committed(marker);
            }
            report.send_replace(Some(made));
        });
        Making { id: key.id, result }
    }
}
