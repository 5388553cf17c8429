//! The checks of a composition root that come before any connection.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use symbolon_wire::{Kind, Role};

use crate::Builder;
use crate::ports::store::Home;

impl Builder {
    pub(crate) fn problems(&self) -> Vec<String> {
        let mut problems = self.request_problems();
        problems.extend(self.subscription_problems());
        problems.extend(self.view_problems());
        let shown = self.streams.iter().map(|stream| &stream.home);
        problems.extend(twins("aggregate", self.commands.iter().map(|command| command.home()).chain(shown)));
        let followed = self.follows.iter().map(|copy| &copy.home);
        problems.extend(twins(
            "read model",
            self.subscribers.iter().flat_map(|subscriber| &subscriber.home).chain(followed),
        ));
        if self.limits.concurrency == 0 || self.limits.calls_in_flight == 0 {
            problems.push("`concurrency` and `calls_in_flight` must be at least 1".to_owned());
        }
        problems
    }

    fn own_kinds(&self) -> &'static [&'static Kind] {
        self.manifest.owner.map_or(&[], |owner| owner.kinds)
    }

    fn request_problems(&self) -> Vec<String> {
        let (context, mut problems) = (self.manifest.context, Vec::new());
        let mut handlers: HashMap<&str, usize> = HashMap::new();
        for kind in
            self.queries.iter().map(|query| query.kind).chain(self.commands.iter().map(|command| command.kind()))
        {
            *handlers.entry(kind.key).or_default() += 1;
            if kind.owner.name != context {
                problems
                    .push(format!("`{}` belongs to `{}`, so `{context}` cannot handle it", kind.key, kind.owner.name));
            }
        }
        for kind in self.own_kinds().iter().filter(|kind| matches!(kind.role, Role::Query | Role::Command)) {
            match handlers.get(kind.key) {
                None => problems
                    .push(format!("`{}` has no handler; register `{context}_messaging::{}(…)`", kind.key, kind.name)),
                Some(count @ 2..) => problems.push(format!("`{}` has {count} handlers", kind.key)),
                Some(_) => {}
            }
        }
        problems
    }

    fn view_problems(&self) -> Vec<String> {
        let (context, mut problems) = (self.manifest.context, Vec::new());
        for stream in &self.streams {
            if stream.view.owner.name != context || !stream.view.streams.contains(&stream.home.name) {
                problems.push(format!("`{}` has no stream `{}` in `{context}`", stream.view.key, stream.home.name));
            }
        }
        for (view, name) in self.own_kinds().iter().flat_map(|view| view.streams.iter().map(move |name| (view, name))) {
            if self.streams.iter().filter(|stream| stream.view == *view && stream.home.name == *name).count() != 1 {
                problems.push(format!(
                    "the stream `{name}` of `{}` needs one `{context}_messaging::{}(…)`",
                    view.key, view.name
                ));
            }
        }
        let (mut views, mut streams) = (HashSet::new(), HashSet::new());
        for copy in &self.follows {
            let (view, model) = (copy.view, copy.home.name);
            if view.role != Role::View || !self.manifest.sends.contains(&view) || !self.manifest.persisted {
                problems.push(format!(
                    "to follow `{}`, `{context}` needs a database and a place among its `readers` in broker.json",
                    view.key
                ));
            }
            if !views.insert(view.key)
                || !view.streams.iter().all(|stream| streams.insert((model, view.owner.name, stream)))
            {
                problems.push(format!(
                    "`{}` is followed twice, or shares a stream with another view that `{model}` follows",
                    view.key
                ));
            }
        }
        problems
    }

    fn subscription_problems(&self) -> Vec<String> {
        let (context, received) = (self.manifest.context, self.manifest.subscriptions);
        let (mut problems, mut names) = (Vec::new(), HashSet::new());
        for subscriber in &self.subscribers {
            let (name, key) = (subscriber.name, subscriber.kind.key);
            if !(1..=100).contains(&name.len())
                || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-.".contains(&b))
            {
                problems.push(format!("the subscription name {name:?} must be 1 to 100 letters, digits or `_-.`"));
            }
            if !names.insert(name) {
                problems.push(format!("two subscriptions are named `{name}`"));
            }
            if !received.contains(&subscriber.kind) {
                problems
                    .push(format!("`{name}` subscribes to `{key}`, which broker.json does not send to `{context}`"));
            }
        }
        for kind in received.iter().filter(|kind| self.subscribers.iter().all(|subscriber| subscriber.kind != **kind)) {
            let (key, owner, name) = (kind.key, kind.owner.name, kind.name);
            problems.push(format!("`{key}` has no subscription; register `{owner}_messaging::{name}(NAME, …)`"));
        }
        for (name, key) in self.publishes.iter().filter(|(_, key)| self.own_kinds().iter().all(|kind| kind.key != *key))
        {
            problems.push(format!("`{name}` publishes `{key}`, which is another owner's event"));
        }
        problems
    }
}

fn twins<'a>(what: &str, homes: impl Iterator<Item = &'a Arc<Home>>) -> Vec<String> {
    let mut keepers = HashMap::new();
    let clashing = homes.filter(|home| *keepers.entry(home.name).or_insert(home.keeper) != home.keeper);
    clashing.map(|home| format!("the {what} name `{}` is used with two types or two stores", home.name)).collect()
}
