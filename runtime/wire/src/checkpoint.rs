//! A reader's side of the checkpoint protocol. `symbolon/v1/checkpoint.proto` documents it.

use std::time::Duration;

use prost::Message;
use symbolon_core::{Call, CallError, Uuid};

pub use crate::protocol::checkpoint_request::Operation;
pub use crate::protocol::manifest_page::Entry;
pub use crate::protocol::{Checkpoint, CheckpointMarker, CheckpointRequest, CheckpointResponse, ManifestPage};
use crate::{Bytes, Outgoing, Transport};

/// The field number of the request and of the response in their envelopes.
pub const MEMBER: u32 = 10;
/// How many ids a checkpoint may select.
pub const MAX_IDS: usize = 1000;
const TIMEOUT: Duration = Duration::from_secs(10);

/// One checkpoint of one view, as its reader asks for it.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    /// The reader's way to the owner.
    pub transport: &'a dyn Transport,
    /// The view's key.
    pub view: &'a str,
    /// The reader chooses it.
    pub id: Uuid,
}

fn unreadable(what: impl std::fmt::Display) -> CallError {
    CallError::OutcomeUnknown(format!("the reply breaks the checkpoint protocol: {what}"))
}

impl Session<'_> {
    /// `None` while it is being made. The owner waits a little before it says so.
    pub async fn open(self, ids: &[String]) -> Result<Option<Checkpoint>, CallError> {
        self.open_by(Call::new(), ids).await
    }

    /// After a `None`. It makes one attempt, since another would begin a failed snapshot anew and hide the failure.
    pub async fn ask_again(self, ids: &[String]) -> Result<Option<Checkpoint>, CallError> {
        self.open_by(Call::new().once(), ids).await
    }

    async fn open_by(self, call: Call, ids: &[String]) -> Result<Option<Checkpoint>, CallError> {
        Ok(self
            .send(call, Operation::Open, CheckpointRequest { ids: ids.to_vec(), ..CheckpointRequest::default() })
            .await?
            .checkpoint)
    }

    /// One page of the manifest.
    pub async fn manifest(self, page: u32) -> Result<ManifestPage, CallError> {
        let found =
            self.ask(Operation::Manifest, CheckpointRequest { page, ..CheckpointRequest::default() }).await?.manifest;
        let is_in_order = |page: &ManifestPage| {
            let ids = || [&page.after_id].into_iter().chain(page.entries.iter().map(|entry| &entry.id));
            ids().is_sorted_by(|a, b| a < b) && page.last_id.as_ref().is_none_or(|last| ids().all(|id| id <= last))
        };
        found.filter(is_in_order).ok_or_else(|| unreadable("a manifest is missing or out of order"))
    }

    /// The items at `places` of a manifest's page, in that order.
    pub async fn items(self, page: u32, places: Vec<u32>) -> Result<Vec<Bytes>, CallError> {
        let count = places.len();
        let items = if count == 0 {
            Vec::new()
        } else {
            self.ask(Operation::Items, CheckpointRequest { page, places, ..CheckpointRequest::default() }).await?.items
        };
        if items.len() == count { Ok(items) } else { Err(unreadable("items are missing")) }
    }

    /// Lets the owner delete the checkpoint.
    pub async fn release(self) -> Result<(), CallError> {
        self.ask(Operation::Release, CheckpointRequest::default()).await.map(drop)
    }

    async fn ask(self, operation: Operation, request: CheckpointRequest) -> Result<CheckpointResponse, CallError> {
        self.send(Call::new(), operation, request).await
    }

    async fn send(
        self,
        call: Call,
        operation: Operation,
        request: CheckpointRequest,
    ) -> Result<CheckpointResponse, CallError> {
        let request = CheckpointRequest {
            view: self.view.rsplit('.').next().unwrap_or_default().to_owned(),
            checkpoint_id: self.id.to_string(),
            operation: operation.into(),
            ..request
        };
        let request = Outgoing { call: call.within(TIMEOUT), target: None, payload: request.encode_to_vec() };
        CheckpointResponse::decode(self.transport.send(self.view, request).await?.response).map_err(unreadable)
    }
}
