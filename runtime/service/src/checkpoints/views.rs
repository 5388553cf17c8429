//! The views that a service serves and follows: collecting them, checking them and starting them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use symbolon_core::Aggregate;
use symbolon_engine::registry::{QueryRegistration, Registry};
use symbolon_wire::{Kind, Manifest, Payload, Role, Show, Typed};
use tokio::sync::watch;

use super::follower::Follower;
use super::items::{FollowedView, ServedStream};
use super::observer::QueueObserver;
use super::replica::{Metrics, Replica};
use super::schedule;
use super::server::Server;
use crate::storage::{Collection, Mapping};

#[derive(Default)]
pub(crate) struct Views {
    served: Vec<ServedStream>,
    followed: Vec<FollowedView>,
}

impl Views {
    pub(crate) fn serve<A: Aggregate>(&mut self, view: &'static Kind, handler: Box<dyn Show<A>>, mapping: Mapping<A>) {
        self.served.push(ServedStream::new(view, handler, mapping));
    }

    pub(crate) fn follow<Item, T>(&mut self, view: &'static Typed<Item>, mapping: Mapping<T>)
    where
        Item: Payload,
        T: Aggregate + From<Item::Plain> + Into<Item::Plain>,
    {
        self.followed.push(FollowedView::new(view, mapping));
    }

    pub(crate) fn aggregates(&self) -> impl Iterator<Item = &Collection> {
        self.served.iter().map(|stream| &stream.collection)
    }

    pub(crate) fn read_models(&self) -> impl Iterator<Item = &Collection> {
        self.followed.iter().map(|copy| &copy.collection)
    }

    /// One sentence for each thing that is missing, doubled or foreign.
    pub(crate) fn problems(&self, manifest: &Manifest) -> Vec<String> {
        let mut problems = self.serving_problems(manifest);
        problems.extend(self.following_problems(manifest));
        problems
    }

    fn serving_problems(&self, manifest: &Manifest) -> Vec<String> {
        let context = manifest.context;
        let mut problems = Vec::new();
        for ServedStream { view, collection, .. } in &self.served {
            if view.owner.name != context || !view.streams().any(|stream| stream == collection.name) {
                problems.push(format!("`{}` has no stream `{}` in `{context}`", view.key, collection.name));
            }
        }
        for view in manifest.owner.iter().flat_map(|owner| owner.kinds) {
            for stream in view.streams() {
                let handlers = self.served.iter().filter(|each| each.view == *view && each.collection.name == stream);
                if handlers.count() != 1 {
                    let function = format!("{context}_messaging::{}", view.name);
                    problems.push(format!("the stream `{stream}` of `{}` needs one `{function}(…)`", view.key));
                }
            }
        }
        problems
    }

    fn following_problems(&self, manifest: &Manifest) -> Vec<String> {
        let context = manifest.context;
        let mut problems = Vec::new();
        let mut views = HashSet::new();
        let mut streams = HashSet::new();
        for FollowedView { view, collection, .. } in &self.followed {
            let key = view.key;
            let model = collection.name;
            if view.role != Role::View || !manifest.sends.contains(view) || !manifest.persisted {
                problems.push(format!(
                    "to follow `{key}`, `{context}` needs a database and a place among its `readers` in broker.json"
                ));
            }
            if !views.insert(key) || !view.streams().all(|stream| streams.insert((model, view.owner.name, stream))) {
                problems.push(format!(
                    "`{key}` is followed twice, or shares a stream with another view that `{model}` follows"
                ));
            }
        }
        problems
    }

    /// Adds a handler for each view that is served, and starts a task for each that is followed.
    pub(crate) fn start(self, replica: Replica, registry: &mut Registry<Collection>) {
        let replica = Arc::new(replica);
        let metrics = Metrics::add_to(&replica.engine);

        let mut streams_by_view = BTreeMap::<_, (_, Vec<_>)>::new();
        for stream in self.served {
            let (_, streams) = streams_by_view.entry(stream.view.key).or_insert((stream.view, Vec::new()));
            streams.push(stream);
        }
        for (view, streams) in streams_by_view.into_values() {
            let server = Server::new(Arc::clone(&replica), metrics.clone(), view, streams);
            registry.queries.push(QueryRegistration { key: view.key.into(), handler: Box::new(server) });
        }

        let epochs = watch::Sender::default();
        for copy in self.followed {
            schedule::start(Follower::new(Arc::clone(&replica), metrics.clone(), copy), epochs.subscribe());
        }
        let observer = QueueObserver { context: replica.manifest.context, store: Arc::clone(&replica.store), epochs };
        registry.observer = Some(Arc::new(observer));
    }
}
