//! The sorts of subscription. Each converts its handler's output to the engine's.

use std::ops::Add;
use std::sync::Arc;

use symbolon_core::staged::{Messages, StagedMessage};
use symbolon_core::{
    Aggregate, BoxFuture, Effect, Event, EventContext, Fault, Increment, Projection, Publication, Reaction, Realtime,
};
use symbolon_engine::registry::{self as engine, EventHandler, Output};
use symbolon_wire::{Bytes, IncrementRegistration, ProjectionRegistration, React, Subscription};

use super::registrations::{Registration, Registrations};
use crate::storage::{Collection, Mapping, ReadModelStore, State, SummingStore};

struct TypedEvent<T, Convert> {
    handler: Box<dyn React<T>>,
    convert: Convert,
}

impl<T, Convert: Fn(T) -> Result<Output<State>, Fault> + Send + Sync> EventHandler<State> for TypedEvent<T, Convert> {
    fn handle<'a>(&'a self, cx: &'a EventContext, event: Bytes) -> BoxFuture<'a, Result<Output<State>, Fault>> {
        Box::pin(async move { (self.convert)(self.handler.react(cx, event).await?) })
    }
}

fn untyped<T: 'static>(
    subscription: Subscription<T>,
    convert: impl Fn(T) -> Result<Output<State>, Fault> + Send + Sync + 'static,
) -> engine::Subscription<Collection> {
    engine::Subscription {
        name: subscription.name.into(),
        key: subscription.kind.key.into(),
        is_effect: false,
        read_model: None,
        handler: Box::new(TypedEvent { handler: subscription.handler, convert }),
    }
}

impl Registrations {
    /// A subscription whose output is messages to publish.
    fn staging<T: 'static>(
        &self,
        subscription: Subscription<T>,
        messages_of: fn(T) -> Messages,
    ) -> engine::Subscription<Collection> {
        let encoders = Arc::clone(&self.encoders);
        untyped(subscription, move |output| encoders.encode(messages_of(output)).map(Output::Staged))
    }
}

fn commands_of(reaction: Reaction) -> Messages {
    Messages { commands: reaction.commands, ..Messages::default() }
}

impl Registration for Subscription<Reaction> {
    fn add_to(self, registrations: &mut Registrations) {
        let subscription = registrations.staging(self, commands_of);
        registrations.registry.subscriptions.push(subscription);
    }
}

impl Registration for Subscription<Effect> {
    fn add_to(self, registrations: &mut Registrations) {
        let subscription = registrations.staging(self, |Effect(reaction)| commands_of(reaction));
        registrations.registry.subscriptions.push(engine::Subscription { is_effect: true, ..subscription });
    }
}

impl<E: Event> Registration for Subscription<Publication<E>> {
    fn add_to(self, registrations: &mut Registrations) {
        let mut own_kinds = registrations.manifest.owner.iter().flat_map(|owner| owner.kinds);
        if !own_kinds.any(|kind| kind.key == E::KEY) {
            registrations.problems.push(format!(
                "`{}` publishes `{}`, which is another owner's event",
                self.name,
                E::KEY
            ));
        }
        let subscription = registrations.staging(self, |Publication(event)| {
            let facts = Vec::from_iter(event.map(|event| StagedMessage::new(E::KEY, event)));
            Messages { facts, ..Messages::default() }
        });
        registrations.registry.subscriptions.push(subscription);
    }
}

impl Registration for Subscription<Realtime> {
    fn add_to(self, registrations: &mut Registrations) {
        registrations.realtime_subscription.get_or_insert(self.name);
        let subscription =
            registrations.staging(self, |update| Messages { updates: vec![update], ..Messages::default() });
        registrations.registry.subscriptions.push(subscription);
    }
}

impl<T: Aggregate, Store: ReadModelStore<T>> Registration for ProjectionRegistration<T, Store> {
    fn add_to(self, registrations: &mut Registrations) {
        let Mapping { collection, encode, .. } = self.store.mapping();
        let model = collection.name;
        let can_add = collection.own_table.is_some();
        let first_loads = registrations.first_loads.clone();
        let subscription = untyped(self.subscription, move |change| match change {
            Projection::Add(_) if !can_add => {
                Err(Fault::permanent("`Documents` cannot add an increment; implement `ReadModel`"))
            }
            // A repair could neither count an increment that is on its way nor keep it out.
            Projection::Add(_) if first_loads.is_copy(model) => {
                Err(Fault::permanent("a read model that follows a view takes whole states, not increments"))
            }
            change => change.try_map(encode).map(Output::Projection),
        });
        registrations
            .registry
            .subscriptions
            .push(engine::Subscription { read_model: Some(collection), ..subscription });
    }
}

impl<T: Aggregate + Add<Output = T>, Store: SummingStore<T>> Registration for IncrementRegistration<T, Store> {
    fn add_to(self, registrations: &mut Registrations) {
        let Mapping { mut collection, encode, .. } = self.store.mapping();
        collection.add =
            Some(|total, increment| Ok(State::own(total.as_own::<T>()?.clone() + increment.as_own::<T>()?.clone())));
        registrations.summed_models.push(collection.name);
        let subscription = untyped(self.subscription, move |Increment(increment)| {
            Ok(Output::Projection(Projection::Add(encode(increment)?)))
        });
        registrations
            .registry
            .subscriptions
            .push(engine::Subscription { read_model: Some(collection), ..subscription });
    }
}
