//! The five sorts of subscription, with their outputs' types hidden.

use std::sync::Arc;

use symbolon_core::staged::{Messages, StagedMessage};
use symbolon_core::{
    Aggregate, BoxFuture, Effect, Event, EventContext, Fault, Projection, Publication, Reaction, Realtime,
};
use symbolon_wire::{Bytes, Kind, ProjectionRegistration, React, Subscription};

use crate::aggregates::Projects;
use crate::ports::store::{Home, State};
use crate::{Builder, Registration};

pub(crate) struct Subscriber {
    pub(crate) kind: &'static Kind,
    pub(crate) name: &'static str,
    /// Running it again would be seen from outside.
    pub(crate) is_effect: bool,
    pub(crate) is_realtime: bool,
    /// A projection's read model.
    pub(crate) home: Option<Arc<Home>>,
    /// Whether that model follows a view.
    pub(crate) is_followed: bool,
    pub(crate) handler: Box<dyn React<Output>>,
}

pub(crate) enum Output {
    Send(Messages),
    Project(Projection<State>),
}

struct Converted<T, F>(Box<dyn React<T>>, F);

impl<T, F: Fn(T) -> Result<Output, Fault> + Send + Sync> React<Output> for Converted<T, F> {
    fn react<'a>(&'a self, cx: &'a EventContext, event: Bytes) -> BoxFuture<'a, Result<Output, Fault>> {
        Box::pin(async move { self.1(self.0.react(cx, event).await?) })
    }
}

impl Subscriber {
    fn new<T: 'static>(
        subscription: Subscription<T>,
        convert: impl Fn(T) -> Result<Output, Fault> + Send + Sync + 'static,
    ) -> Self {
        let Subscription { kind, name, handler, .. } = subscription;
        Self {
            kind,
            name,
            is_effect: false,
            is_realtime: false,
            home: None,
            is_followed: false,
            handler: Box::new(Converted(handler, convert)),
        }
    }
}

fn send(reaction: Reaction) -> Result<Output, Fault> {
    Ok(Output::Send(Messages { commands: reaction.commands, ..Messages::default() }))
}

impl Registration for Subscription<Reaction> {
    fn add_to(self, builder: &mut Builder) {
        builder.subscribers.push(Subscriber::new(self, send));
    }
}

impl Registration for Subscription<Effect> {
    fn add_to(self, builder: &mut Builder) {
        builder.subscribers.push(Subscriber { is_effect: true, ..Subscriber::new(self, |Effect(then)| send(then)) });
    }
}

impl<E: Event> Registration for Subscription<Publication<E>> {
    fn add_to(self, builder: &mut Builder) {
        builder.publishes.push((self.name, E::KEY));
        builder.subscribers.push(Subscriber::new(self, |Publication(event)| {
            let facts = Vec::from_iter(event.map(|event| StagedMessage::new(E::KEY, event)));
            Ok(Output::Send(Messages { facts, ..Messages::default() }))
        }));
    }
}

impl Registration for Subscription<Realtime> {
    fn add_to(self, builder: &mut Builder) {
        let notify = |update| Ok(Output::Send(Messages { updates: vec![update], ..Messages::default() }));
        builder.subscribers.push(Subscriber { is_realtime: true, ..Subscriber::new(self, notify) });
    }
}

impl<T: Aggregate, Store: Projects<T>> Registration for ProjectionRegistration<T, Store> {
    fn add_to(self, builder: &mut Builder) {
        let keeper = self.store.keeper();
        let home = Some(Arc::clone(&keeper.home));
        let project = move |change| {
            Ok(Output::Project(match change {
                Projection::Replace(state) => Projection::Replace((keeper.encode)(state)?),
                Projection::Remove => Projection::Remove,
                Projection::Add(increment) if keeper.home.table.is_some() => {
                    Projection::Add((keeper.encode)(increment)?)
                }
                Projection::Add(_) => {
                    return Err(Fault::permanent("`Documents` cannot add an increment; implement `ReadModel`"));
                }
            }))
        };
        builder.subscribers.push(Subscriber { home, ..Subscriber::new(self.subscription, project) });
    }
}
