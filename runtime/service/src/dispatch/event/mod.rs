//! An event, from delivery to acknowledgement. `run` handles and commits it for one subscription.

mod admission;
mod run;
mod share;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures_util::future::join_all;
use prost::Message as _;
use symbolon_core::{EventContext, Fault};
use symbolon_wire::checkpoint::Marker;
use symbolon_wire::{Bytes, Kind, Owner, Role, names};
use tokio::time::Instant;

use super::Dispatcher;
use super::retry::{Setback, Unfinished};
use super::staging::Staging;
use super::turns::Turns;
use crate::node::Node;
use crate::ports::store::{Consumption, Guard, ReceiptKey};
use crate::ports::{Message, Verdict};
use crate::relay::Relay;
use crate::subscribers::Subscriber;
use crate::telemetry::trace;
use admission::Admitted;
use share::Share;

/// The subscriptions to one owner's events.
pub(crate) struct Events {
    node: Arc<Node>,
    pub(crate) queue: String,
    owner: &'static Owner,
    marker_key: String,
    /// All of the owner's events that this build knows, by field number.
    kinds: HashMap<u32, &'static Kind>,
    subscribers: Vec<(Subscriber, Share)>,
    staging: Staging,
    relay: Arc<Relay>,
    /// Twins of one event take turns at an effect, so that the second finds the first's receipt.
    turns: Turns,
}

/// A valid event of a known kind.
struct Event {
    cx: EventContext,
    guard: Guard,
    payload: Bytes,
}

type Settled = &'static str;

impl Events {
    pub(crate) fn by_owner(node: &Arc<Node>, subscribers: Vec<Subscriber>, relay: &Arc<Relay>) -> Vec<Self> {
        let mut by_owner = BTreeMap::new();
        for subscriber in subscribers {
            let owner = subscriber.kind.owner;
            by_owner.entry(owner.name).or_insert((owner, Vec::new())).1.push(subscriber);
        }
        let events = |(owner, subscribers): (&'static Owner, Vec<Subscriber>)| {
            let among = subscribers.len();
            Self {
                node: Arc::clone(node),
                queue: names::work_queue(node.manifest.context, owner.name, Role::Event),
                owner,
                marker_key: names::marker_key(owner.name, node.manifest.context),
                kinds: owner
                    .kinds
                    .iter()
                    .filter(|kind| kind.role == Role::Event)
                    .map(|kind| (kind.number, *kind))
                    .collect(),
                subscribers: subscribers.into_iter().map(|subscriber| (subscriber, Share::new(node, among))).collect(),
                staging: Staging::new(node),
                relay: Arc::clone(relay),
                turns: Turns::new(usize::MAX),
            }
        };
        by_owner.into_values().map(events).collect()
    }

    /// The delivery is acknowledged once each subscription has committed, or has a copy of its own.
    async fn settle(&self, message: &Message, Admitted { metadata, known, only }: Admitted<'_>) -> Settled {
        let whole = Unfinished {
            node: &self.node,
            store: &*self.relay.store,
            queue: &self.queue,
            sender: self.owner.name,
            subscription: only,
            message,
        };
        let (kind, payload) = known.unzip();
        let is_wanted =
            |(each, _): &&(Subscriber, Share)| Some(each.kind) == kind && only.is_none_or(|name| name == each.name);
        let wanted: Vec<_> = self.subscribers.iter().filter(is_wanted).collect();
        let Some(payload) = payload.filter(|_| !wanted.is_empty()) else {
            return whole.set_aside(Setback::Unknown).await;
        };
        let event = match admission::context(metadata, self.node.clock.now()) {
            Ok((cx, guard)) => Event { cx, guard, payload },
            Err(refusal) => return whole.set_aside(Setback::Failed(Fault::permanent(refusal))).await,
        };

        self.node.note_epoch(self.owner.name, event.guard.epoch);
        let cx = &event.cx;
        let runs = wanted.into_iter().map(|(subscriber, share)| {
            let (name, event_id) = (subscriber.name, tracing::field::display(cx.event_id));
            let span = tracing::info_span!(
                "subscription",
                otel.name = name,
                otel.kind = "consumer",
                event_id,
                cx.correlation_id
            );
            let own = Unfinished { subscription: Some(name), ..whole };
            trace::continued(trace::extract(&message.headers), span, self.settle_one(subscriber, share, own, &event))
        });
        let rank = |outcome: &Settled| (!["OK", "duplicate"].contains(outcome), *outcome == "OK");
        join_all(runs).await.into_iter().max_by_key(rank).unwrap_or("OK")
    }

    async fn settle_one(&self, subscriber: &Subscriber, share: &Share, own: Unfinished<'_>, event: &Event) -> Settled {
        let place = tokio::time::timeout(self.node.limits.handler_timeout, share.take(&*self.relay.store)).await;
        let ran = match &place {
            Ok(Some(_)) => self.run(subscriber, event).await,
            _ => Err(Setback::Busy),
        };
        let outcome = match ran {
            Ok(outcome) => outcome,
            Err(setback) => own.set_aside(setback).await,
        };
        self.node.metrics.subscribed(subscriber.name, outcome);
        outcome
    }

    /// Any replica may be the one that waits for it. It proves nothing, so losing it does no harm.
    async fn note_marker(&self, message: Message) -> Verdict {
        if let Some(id) = Marker::decode(message.body).ok().and_then(|marker| marker.checkpoint_id.parse().ok()) {
            let _ = self
                .relay
                .store
                .consume(Arc::new(Consumption { receipt: ReceiptKey::marker(id), rows: Vec::new(), projected: None }))
                .await;
        }
        Verdict::Acknowledge
    }
}

impl Dispatcher for Events {
    async fn dispatch(&self, message: Message) -> Verdict {
        let started = Instant::now();
        let admitted = match self
            .check_sender(&message)
            .and_then(|()| (message.label != self.marker_key).then(|| self.admit(&message)).transpose())
        {
            Ok(Some(admitted)) => admitted,
            Ok(None) => return self.note_marker(message).await,
            Err(refused) => return refused.dead_letter(&self.node, &message),
        };
        let kind = admitted.known.as_ref().map(|(kind, _)| *kind);
        let outcome = self.settle(&message, admitted).await;
        self.node.metrics.handled(kind, outcome, started.elapsed());
        Verdict::Acknowledge
    }
}
