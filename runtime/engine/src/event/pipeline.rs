//! An event, from delivery to acknowledgement.
//!
//! The delivery is acknowledged once each subscription has committed, or has put a copy of its own aside. So one that
//! fails makes no other run again.

use std::sync::Arc;

use futures_util::future::join_all;
use symbolon_core::Fault;
use symbolon_wire::{Role, names};
use tokio::time::Instant;

use super::admission::{Admission, Admitted, Event};
use super::share::Share;
use super::subscription::Runner;
use super::turns::Turns;
use crate::delivery::{Pipeline, Setback, Unfinished, WorkQueue};
use crate::manifest::Name;
use crate::node::Node;
use crate::outbox::{Relay, Staging};
use crate::ports::{Collection, Message, Store, Verdict};
use crate::registry::{Observer, Subscription};
use crate::telemetry::{Handled, trace};

/// The subscriptions to one owner's events.
pub(crate) struct EventPipeline<C: Collection> {
    node: Arc<Node>,
    admission: Admission,
    subscriptions: Vec<(Subscription<C>, Share)>,
    runner: Runner<C>,
    observer: Option<Arc<dyn Observer>>,
}

impl<C: Collection> Pipeline for EventPipeline<C> {
    fn queue(&self) -> &str {
        &self.runner.queue.name
    }

    async fn handle(&self, message: Message) -> Verdict {
        let started = Instant::now();
        if let Err(inadmissible) = self.admission.check_sender(&message) {
            return inadmissible.dead_letter(&self.node, &message);
        }
        let owner = &self.admission.owner;
        if let Some(intercepting) = self.observer.as_ref().and_then(|observer| observer.intercept(owner, &message)) {
            intercepting.await;
            return Verdict::Acknowledge;
        }
        let admitted = match self.admission.admit(&message) {
            Ok(admitted) => admitted,
            Err(inadmissible) => return inadmissible.dead_letter(&self.node, &message),
        };
        let key = admitted.recognised.as_ref().map(|(kind, _)| kind.key.clone());
        let handled = self.run_all(&message, admitted).await;
        self.node.metrics.count_message(key, handled, started.elapsed());
        Verdict::Acknowledge
    }
}

impl<C: Collection> EventPipeline<C> {
    pub(crate) fn new(
        node: &Arc<Node>,
        owner: Name,
        subscriptions: Vec<Subscription<C>>,
        observer: Option<Arc<dyn Observer>>,
        store: &Arc<dyn Store<C>>,
        relay: &Arc<Relay>,
    ) -> Self {
        let name = names::work_queue(node.context_name(), &owner, Role::Event);
        let slots_each = usize::from(node.limits.concurrency) / subscriptions.len().max(1);
        Self {
            node: Arc::clone(node),
            admission: Admission::new(node, owner.clone()),
            subscriptions: subscriptions.into_iter().map(|each| (each, Share::new(slots_each))).collect(),
            runner: Runner {
                owner,
                queue: WorkQueue { node: Arc::clone(node), name, outbox: store.clone() },
                store: Arc::clone(store),
                staging: Staging::new(node),
                relay: Arc::clone(relay),
                effect_turns: Turns::default(),
            },
            observer,
        }
    }

    /// Runs the subscriptions that the event is for, side by side.
    async fn run_all(&self, message: &Message, admitted: Admitted<'_>) -> Handled {
        let owner = &self.admission.owner;
        let only_for = admitted.only_for;
        let unfinished = Unfinished { queue: &self.runner.queue, message, sender: owner, subscription: only_for };

        let Some((kind, payload)) = admitted.recognised else {
            return unfinished.set_aside(Setback::UnknownKind).await;
        };
        let is_for = |each: &Subscription<C>| each.key == kind.key && only_for.is_none_or(|name| *name == *each.name);
        let subscriptions: Vec<_> = self.subscriptions.iter().filter(|(each, _)| is_for(each)).collect();
        if subscriptions.is_empty() {
            return unfinished.set_aside(Setback::UnknownKind).await;
        }
        let event = match Event::validate(&self.node, admitted.metadata, payload) {
            Ok(event) => event,
            Err(refusal) => return unfinished.set_aside(Setback::Failed(Fault::permanent(refusal))).await,
        };
        if let Some(observer) = &self.observer {
            observer.on_event(owner, event.position);
        }

        let runs = subscriptions.into_iter().map(|(subscription, share)| {
            let cx = &event.cx;
            let span = tracing::info_span!(
                "subscription",
                otel.name = &*subscription.name,
                otel.kind = "consumer",
                event_id = %cx.event_id,
                cx.correlation_id
            );
            trace::continued(
                trace::extract(&message.headers),
                span,
                self.run_one(subscription, share, &event, unfinished),
            )
        });
        join_all(runs).await.into_iter().max().unwrap_or(Handled::Ok)
    }

    async fn run_one(
        &self,
        subscription: &Subscription<C>,
        share: &Share,
        event: &Event,
        unfinished: Unfinished<'_>,
    ) -> Handled {
        let handled = match self.runner.run(subscription, share, event).await {
            Ok(handled) => handled,
            Err(setback) => {
                Unfinished { subscription: Some(&subscription.name), ..unfinished }.set_aside(setback).await
            }
        };
        self.node.metrics.count_subscription(subscription.name.clone(), handled);
        handled
    }
}
