//! Checking a registry against its manifest, before anything is served.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use symbolon_wire::Role;

use super::registrations::Registry;
use crate::limits::Limits;
use crate::manifest::{Manifest, Name};
use crate::ports::Collection;

/// Why a registry cannot be served.
#[derive(Debug, PartialEq)]
pub enum Problem {
    /// The context offers the query or command with this key, and nothing handles it.
    NoHandler(Name),
    /// The context receives the event with this key, and nothing subscribes to it.
    NoSubscription(Name),
    /// Anything else, as a sentence.
    Other(String),
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoHandler(key) => write!(f, "`{key}` has no handler"),
            Self::NoSubscription(key) => write!(f, "`{key}` has no subscription"),
            Self::Other(sentence) => f.write_str(sentence),
        }
    }
}

impl<C: Collection> Registry<C> {
    /// All that is missing, doubled or foreign.
    pub fn problems(&self, manifest: &Manifest, limits: &Limits) -> Vec<Problem> {
        let mut problems = self.request_problems(manifest);
        problems.extend(self.subscription_problems(manifest));
        if limits.concurrency == 0 || limits.calls_in_flight == 0 {
            problems.push(Problem::Other("`concurrency` and `calls_in_flight` must be at least 1".to_owned()));
        }
        problems
    }

    fn request_problems(&self, manifest: &Manifest) -> Vec<Problem> {
        let context = &manifest.context;
        let mut problems = Vec::new();
        let mut handler_counts = BTreeMap::<&str, usize>::new();
        let queries = self.queries.iter().map(|query| (&query.key, false));
        let commands = self.commands.iter().map(|command| (&command.key, true));
        for (key, is_command) in queries.chain(commands) {
            *handler_counts.entry(key).or_default() += 1;
            let owner = key.split('.').next().unwrap_or_default();
            let role = manifest.offered(key).map(|kind| kind.role);
            let fits = role.is_some_and(|role| if is_command { role == Role::Command } else { role.is_read() });
            if owner != &**context {
                problems.push(Problem::Other(format!("`{key}` belongs to `{owner}`, so `{context}` cannot handle it")));
            } else if !fits {
                problems.push(Problem::Other(format!("`{context}` offers no `{key}` that such a handler could serve")));
            }
        }
        for kind in manifest.offers.iter().filter(|kind| matches!(kind.role, Role::Query | Role::Command)) {
            match handler_counts.get(&*kind.key) {
                None => problems.push(Problem::NoHandler(kind.key.clone())),
                Some(count @ 2..) => problems.push(Problem::Other(format!("`{}` has {count} handlers", kind.key))),
                Some(_) => {}
            }
        }
        problems
    }

    fn subscription_problems(&self, manifest: &Manifest) -> Vec<Problem> {
        let mut sentences = Vec::new();
        let mut names = HashSet::new();
        for subscription in &self.subscriptions {
            let name = &subscription.name;
            let key = &subscription.key;
            if !is_subscription_name(name) {
                sentences.push(format!("the subscription name {name:?} must be 1 to 100 letters, digits or `_-.`"));
            }
            if !names.insert(name) {
                sentences.push(format!("two subscriptions are named `{name}`"));
            }
            if !manifest.receives.contains(key) || manifest.known(key).is_none() {
                let context = &manifest.context;
                sentences
                    .push(format!("`{name}` subscribes to `{key}`, which broker.json does not send to `{context}`"));
            }
        }
        let is_unhandled = |key: &&Name| self.subscriptions.iter().all(|subscription| subscription.key != **key);
        let unhandled = manifest.receives.iter().filter(is_unhandled).cloned().map(Problem::NoSubscription);
        sentences.into_iter().map(Problem::Other).chain(unhandled).collect()
    }
}

fn is_subscription_name(name: &str) -> bool {
    (1..=100).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}
