//! The gateway's routes: what browsers rely on, and what they may reach.

use std::collections::BTreeMap;

use super::Comparison;
use super::usage::Usage;
use crate::config::Route;
use crate::diagnostics::{Code, Diagnostic};
use crate::model::routes::path::{shape, variable};
use crate::project::Project;

/// Each route's owner, its key and itself, by its key without its parameters' names.
fn by_shape(project: &Project) -> BTreeMap<String, (&str, &str, &Route)> {
    let owners = project.config.catalogue.owners.iter();
    owners
        .flat_map(|(owner, declared)| {
            declared.routes.iter().map(|(key, route)| (shape(key), (owner.as_str(), key.as_str(), route)))
        })
        .collect()
}

/// Whether a new path has a word where an earlier one has a parameter. A word wins, whatever the method.
fn takes_from<T>(new: &str, earlier: &str, before: &BTreeMap<String, T>) -> bool {
    let [new, earlier] = [new, earlier].map(|shape| Vec::from_iter(shape.split('/').skip(1)));
    let pairs = || new.iter().zip(&earlier).filter(|(new, earlier)| new != earlier);
    new.len() == earlier.len()
        && pairs().next().is_some_and(|(_, earlier)| *earlier == "{}")
        && pairs().all(|(new, earlier)| *new == "{}" || *earlier == "{}")
        && !before.keys().any(|shape| shape.split('/').skip(1).eq(new.iter().copied()))
}

fn audience(route: &Route) -> String {
    match Vec::from_iter(route.roles.iter().map(|role| format!("`{role}`"))) {
        _ if route.public => "anyone, with no token".to_owned(),
        roles if roles.is_empty() => "anyone with a token".to_owned(),
        roles => format!("actors with the role {}", roles.join(" and ")),
    }
}

/// What each of a path's parameters stands for.
fn bindings<'a>(key: &'a str, route: &Route) -> Vec<&'a str> {
    let names = key.split('/').filter_map(variable);
    names.map(|name| if route.aggregate.as_deref() == Some(name) { "" } else { name }).collect()
}

impl Comparison<'_> {
    pub(super) fn routes(&mut self) {
        let before = by_shape(self.old);
        let after = by_shape(self.new);
        let catalogue = &self.new.config.catalogue;
        let browsers =
            Usage { consumers: self.old.config.broker.gateway.iter().cloned().collect(), ..Usage::default() };
        for (shape, (owner, key, old)) in &before {
            let Some((new_owner, new_key, new)) = after.get(shape) else {
                self.breaks(
                    Code::RouteChanged,
                    key,
                    format!("`{key}` is gone"),
                    catalogue.span(&["owners", owner, "routes"]),
                    &browsers,
                );
                continue;
            };
            let hidden = old
                .expose
                .difference(&new.expose)
                .map(|field| (field.as_str(), format!("no longer exposes `{field}`")));
            let lowered =
                new.maximum.iter().filter(|(field, most)| old.maximum.get(*field).is_none_or(|was| was > most));
            let is_same_request =
                (owner, &old.kind, bindings(key, old)) == (new_owner, &new.kind, bindings(new_key, new));
            let changes = (hidden
                .chain(lowered.map(|(field, most)| (field.as_str(), format!("now refuses a `{field}` above {most}")))))
            .chain((old.etag.is_some() && new.etag.is_none()).then(|| ("etag", "no longer gives an ETag".to_owned())))
            .chain((!is_same_request).then(|| ("kind", "sends another request".to_owned())));
            for (part, what) in changes {
                self.breaks(
                    Code::RouteChanged,
                    &format!("{key} {part}"),
                    format!("`{key}` {what}"),
                    catalogue.span(&["owners", new_owner, "routes", new_key]),
                    &browsers,
                );
            }
        }
        for (shape, (owner, key, new)) in &after {
            let old = before.get(shape).map(|(.., old)| *old);
            let span = catalogue.span(&["owners", owner, "routes", key]);
            for (_, (_, shadowed, _)) in before.iter().filter(|(earlier, _)| takes_from(shape, earlier, &before)) {
                let message = format!("`{key}` takes requests that `{shadowed}` had");
                self.breaks(Code::RouteChanged, &format!("{shadowed} {key}"), message, span.clone(), &browsers);
            }
            let is_narrower = old.is_some_and(|old| old.roles.is_subset(&new.roles) && (old.public || !new.public));
            if old.is_none_or(|old| audience(old) != audience(new)) {
                let code = if is_narrower { Code::AuthorityLost } else { Code::AuthorityGained };
                self.found.push(
                    Diagnostic::new(code, format!("`{key}` now sends {owner}.{} for {}", new.kind, audience(new)))
                        .at(span.clone()),
                );
            }
            let shown = Vec::from_iter(
                new.expose
                    .iter()
                    .filter(|field| old.is_none_or(|old| !old.expose.contains(*field)))
                    .map(|field| format!("`{field}`")),
            );
            if !shown.is_empty() {
                self.found.push(
                    Diagnostic::new(Code::AuthorityGained, format!("`{key}` now exposes {}", shown.join(", ")))
                        .at(span),
                );
            }
        }
    }
}
