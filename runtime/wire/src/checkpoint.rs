//! The messages of `symbolon/v1/checkpoint.proto`, which documents them, and a reader's side of them.
#![expect(missing_docs)]

use std::time::Duration;

use prost::Message;
use symbolon_core::{Call, CallError, Uuid};

use crate::{Bytes, Kind, Outgoing, Transport};

/// The field number of the request and of the response in their envelopes.
pub const MEMBER: u32 = 10;
/// How many ids a checkpoint may select.
pub const MOST_IDS: usize = 1000;
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, prost::Enumeration)]
#[repr(i32)]
pub enum Operation {
    Unspecified = 0,
    Open = 1,
    Manifest = 2,
    Items = 3,
    Release = 4,
}

#[derive(Clone, Message)]
pub struct Request {
    #[prost(string, tag = "1")]
    pub view: String,
    #[prost(string, tag = "2")]
    pub checkpoint_id: String,
    #[prost(enumeration = "Operation", tag = "3")]
    pub operation: i32,
    #[prost(string, repeated, tag = "4")]
    pub ids: Vec<String>,
    #[prost(uint32, tag = "5")]
    pub page: u32,
    #[prost(uint32, repeated, tag = "6")]
    pub places: Vec<u32>,
}

#[derive(Clone, Message)]
pub struct Response {
    #[prost(message, optional, tag = "1")]
    pub checkpoint: Option<Checkpoint>,
    #[prost(message, optional, tag = "2")]
    pub manifest: Option<ManifestPage>,
    #[prost(bytes = "bytes", repeated, tag = "3")]
    pub items: Vec<Bytes>,
}

#[derive(Clone, PartialEq, Message, serde::Serialize, serde::Deserialize)]
pub struct Checkpoint {
    #[prost(uint64, tag = "1")]
    pub epoch: u64,
    #[prost(uint32, tag = "2")]
    pub pages: u32,
    #[prost(uint64, tag = "3")]
    pub entries: u64,
    #[prost(string, tag = "4")]
    pub id_prefix: String,
    #[prost(bool, tag = "5")]
    pub has_marker: bool,
}

#[derive(Clone, Message)]
pub struct ManifestPage {
    #[prost(string, tag = "1")]
    pub stream: String,
    #[prost(string, tag = "2")]
    pub after_id: String,
    #[prost(string, optional, tag = "3")]
    pub last_id: Option<String>,
    #[prost(message, repeated, tag = "4")]
    pub entries: Vec<Entry>,
}

#[derive(Clone, Message)]
pub struct Entry {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(uint64, tag = "2")]
    pub revision: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub hash: Bytes,
}

#[derive(Clone, Message)]
pub struct Marker {
    #[prost(string, tag = "1")]
    pub checkpoint_id: String,
}

/// One checkpoint of one view, as its reader asks for it.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub transport: &'a dyn Transport,
    pub view: &'static Kind,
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
        Ok(self.send(call, Operation::Open, Request { ids: ids.to_vec(), ..Request::default() }).await?.checkpoint)
    }

    pub async fn manifest(self, page: u32) -> Result<ManifestPage, CallError> {
        let found = self.ask(Operation::Manifest, Request { page, ..Request::default() }).await?.manifest;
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
            self.ask(Operation::Items, Request { page, places, ..Request::default() }).await?.items
        };
        if items.len() == count { Ok(items) } else { Err(unreadable("items are missing")) }
    }

    pub async fn release(self) -> Result<(), CallError> {
        self.ask(Operation::Release, Request::default()).await.map(drop)
    }

    async fn ask(self, operation: Operation, request: Request) -> Result<Response, CallError> {
        self.send(Call::new(), operation, request).await
    }

    async fn send(self, call: Call, operation: Operation, request: Request) -> Result<Response, CallError> {
        let request = Request {
            view: self.view.name.to_owned(),
            checkpoint_id: self.id.to_string(),
            operation: operation.into(),
            ..request
        };
        let request =
            Outgoing { kind: self.view, call: call.within(TIMEOUT), target: None, payload: request.encode_to_vec() };
        Response::decode(self.transport.send(request).await?.response).map_err(unreadable)
    }
}
