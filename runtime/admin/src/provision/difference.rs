//! Each way in which a broker can differ from the plan.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use symbolon_wire::plan::{Binding, Permissions, TopicPermissions, User};

use super::definitions::{Live, StoredPassword};
use super::policies::{self, UnsafeSetting};
use super::prune;
use crate::deployment::Deployment;
use crate::setup_login;

/// One way in which the broker differs from the plan.
#[expect(missing_docs, reason = "its `Display` says what each means")]
pub enum Difference {
    NoVhost,
    NoExchange(String),
    WrongExchange(String),
    NoQueue(String),
    WrongQueue(String),
    NoBinding(Binding),
    ExtraBinding { source: String, destination: String, key: String, to_queue: bool },
    UnsafePolicy(UnsafeSetting),
    NoUser { name: String, context: String },
    Tagged { user: String, password: StoredPassword },
    OtherVhost { user: String, vhost: String },
    TopicRights { user: String, wanted: TopicPermissions },
    Rights { user: String, wanted: Permissions },
    ExtraTopicRights { user: String, exchange: String },
    ExtraUser(String),
}

impl Difference {
    pub(super) fn can_be_mended(&self) -> bool {
        !matches!(self, Self::WrongQueue(_) | Self::UnsafePolicy(_))
    }

    pub(crate) fn is_new_user(&self) -> bool {
        matches!(self, Self::NoUser { .. })
    }

    pub(super) fn changes_rights_of(&self) -> Option<&str> {
        match self {
            Self::TopicRights { user, .. }
            | Self::Rights { user, .. }
            | Self::ExtraTopicRights { user, .. }
            | Self::Tagged { user, .. }
            | Self::OtherVhost { user, .. } => Some(user),
            _ => None,
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoVhost => write!(f, "the virtual host is missing"),
            Self::NoExchange(name) => write!(f, "the exchange `{name}` is missing"),
            Self::WrongExchange(name) => write!(f, "the exchange `{name}` has another type or other arguments"),
            Self::NoQueue(name) => write!(f, "the queue `{name}` is missing"),
            Self::WrongQueue(name) => {
                write!(f, "the queue `{name}` has other arguments; let it empty, delete it, and provision again")
            }
            Self::NoBinding(Binding { source, destination, routing_key }) => {
                write!(f, "`{source}` does not route `{routing_key}` to `{destination}`")
            }
            Self::ExtraBinding { source, destination, key, .. } => {
                write!(f, "{source:?} routes {key:?} to {destination:?}, which the plan does not")
            }
            Self::UnsafePolicy(UnsafeSetting { policy, key, example }) => write!(
                f,
                "{policy} sets {key:?} on `{example}`, which can lose messages or is not known to be harmless; \
                 remove that, or narrow its pattern"
            ),
            Self::NoUser { name, .. } => write!(f, "the user `{name}` is missing"),
            Self::Tagged { user, .. } => write!(f, "`{user}` has tags"),
            Self::OtherVhost { user, vhost } => write!(f, "`{user}` has rights in the virtual host {vhost:?}"),
            Self::TopicRights { user, wanted } => {
                write!(f, "`{user}` has other rights to the keys of `{}`", wanted.exchange)
            }
            Self::Rights { user, .. } => write!(f, "`{user}` has other rights to exchanges and queues"),
            Self::ExtraTopicRights { user, exchange } => {
                write!(f, "`{user}` has rights to the keys of {exchange:?}, which the plan does not")
            }
            Self::ExtraUser(name) => write!(f, "the user {name:?} is not in the plan"),
        }
    }
}

pub(super) fn between(deployment: &Deployment, live: &Live) -> Vec<Difference> {
    let mut found = Vec::from_iter(live.vhosts.is_empty().then_some(Difference::NoVhost));
    topology(deployment, live, &mut found);
    for user in &deployment.plan.users {
        rights(deployment, user, live, &mut found);
    }
    let planned: BTreeSet<String> =
        deployment.plan.users.iter().map(|user| deployment.principal(&user.context)).collect();
    let here = live.permissions.iter().filter(|granted| granted.vhost == deployment.name).map(|granted| &granted.user);
    let former = here.filter(|user| user.starts_with(&deployment.principal("")) && !planned.contains(*user));
    let left_behind = live
        .users
        .iter()
        .map(|user| &user.name)
        .filter(|name| name.starts_with(&setup_login::prefix(&deployment.name)));
    found.extend(former.chain(left_behind).cloned().map(Difference::ExtraUser));
    found
}

pub(super) fn unplanned_queues(deployment: &Deployment, live: &Live) -> Vec<String> {
    let planned: BTreeSet<&str> = deployment.plan.queues.iter().map(|queue| queue.name.as_str()).collect();
    live.queues.iter().filter(|queue| !planned.contains(queue.name.as_str())).map(|queue| queue.name.clone()).collect()
}

fn topology(deployment: &Deployment, live: &Live, found: &mut Vec<Difference>) {
    let plan = &deployment.plan;
    let exchanges: HashMap<_, _> = live.exchanges.iter().map(|exchange| (&exchange.name, exchange)).collect();
    found.extend(plan.exchanges.iter().filter_map(|wanted| {
        let Some(live) = exchanges.get(&wanted.name) else { return Some(Difference::NoExchange(wanted.name.clone())) };
        let is_same = live.r#type == wanted.r#type
            && live.internal == wanted.internal
            && live.durable
            && !live.auto_delete
            && live.arguments.is_empty();
        (!is_same).then(|| Difference::WrongExchange(wanted.name.clone()))
    }));
    let queues: HashMap<_, _> = live.queues.iter().map(|queue| (&queue.name, queue)).collect();
    found.extend(plan.queues.iter().filter_map(|wanted| match queues.get(&wanted.name) {
        None => Some(Difference::NoQueue(wanted.name.clone())),
        Some(live) => (live.arguments != wanted.arguments).then(|| Difference::WrongQueue(wanted.name.clone())),
    }));

    let mut unbound: BTreeSet<&Binding> = plan.bindings.iter().collect();
    let planned = unbound.clone();
    let is_ours = |name: &String| {
        plan.exchanges.iter().any(|exchange| exchange.name == *name)
            || plan.queues.iter().any(|queue| queue.name == *name)
    };
    for live in &live.bindings {
        let to_queue = live.destination_type == "queue";
        let binding = Binding {
            source: live.source.clone(),
            destination: live.destination.clone(),
            routing_key: live.routing_key.clone(),
        };
        let is_a_callers_own = to_queue
            && live.source.ends_with(".replies")
            && live.destination == live.routing_key
            && live.destination.starts_with("reply.");
        // A former context's internal exchanges still carry its last dead letters.
        let concerns_us = || is_ours(&live.source) || is_ours(&live.destination) || live.source.ends_with(".out");
        let may_still_be_needed = to_queue
            && live.source.ends_with(".retry")
            && live.destination == live.routing_key
            && prune::is_former_delay_queue(plan, &live.destination);
        if to_queue && planned.contains(&binding) {
            unbound.remove(&binding);
        } else if !is_a_callers_own && !may_still_be_needed && concerns_us() {
            found.push(Difference::ExtraBinding {
                source: binding.source,
                destination: binding.destination,
                key: binding.routing_key,
                to_queue,
            });
        }
    }
    found.extend(unbound.into_iter().cloned().map(Difference::NoBinding));
    found.extend(policies::unsafe_settings(plan, live).into_iter().map(Difference::UnsafePolicy));
}

fn rights(deployment: &Deployment, wanted: &User, live: &Live, found: &mut Vec<Difference>) {
    let name = deployment.principal(&wanted.context);
    let user = || name.clone();
    match live.users.iter().find(|live| live.name == name) {
        None => found.push(Difference::NoUser { name: user(), context: wanted.context.clone() }),
        Some(live) if live.tags.iter().any(|tag| !tag.is_empty()) => {
            found.push(Difference::Tagged { user: user(), password: live.password.clone() })
        }
        Some(_) => {}
    }
    let topics: Vec<_> =
        live.topic_permissions.iter().filter(|granted| granted.user == name).map(|granted| &granted.rights).collect();
    let unlike = wanted.topic_permissions.iter().filter(|wanted| !topics.contains(wanted));
    found.extend(unlike.map(|wanted| Difference::TopicRights { user: user(), wanted: wanted.clone() }));

    let (here, elsewhere): (Vec<_>, Vec<_>) = live
        .permissions
        .iter()
        .filter(|granted| granted.user == name)
        .partition(|granted| granted.vhost == deployment.name);
    if !here.iter().any(|granted| granted.rights == wanted.permissions) {
        found.push(Difference::Rights { user: user(), wanted: wanted.permissions.clone() });
    }
    found.extend(elsewhere.iter().map(|granted| Difference::OtherVhost { user: user(), vhost: granted.vhost.clone() }));
    let extra =
        topics.iter().filter(|live| wanted.topic_permissions.iter().all(|wanted| wanted.exchange != live.exchange));
    found.extend(extra.map(|live| Difference::ExtraTopicRights { user: user(), exchange: live.exchange.clone() }));
}
