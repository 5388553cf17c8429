//! The checks of a composition root that come before any connection.

use std::collections::HashMap;

use symbolon_engine::registry::Problem;

use super::manifest;
use super::registrations::Registrations;
use crate::Limits;
use crate::storage::Collection;

impl Registrations {
    /// One sentence for each thing that is missing, doubled or foreign.
    pub(crate) fn all_problems(&self, limits: &Limits) -> Vec<String> {
        let engines = self.registry.problems(&manifest::for_engine(&self.manifest), &limits.for_engine());
        let mut problems: Vec<String> = engines.iter().map(with_remedy).collect();
        problems.extend(self.problems.iter().cloned());
        problems.extend(self.views.problems(&self.manifest));

        let aggregates = self.registry.commands.iter().map(|command| &command.collection);
        problems.extend(name_clashes("aggregate", aggregates.chain(self.views.aggregates())));
        let read_models = self.registry.subscriptions.iter().flat_map(|subscription| &subscription.read_model);
        problems.extend(name_clashes("read model", read_models.chain(self.views.read_models())));

        for model in self.summed_models.iter().filter(|model| self.first_loads.is_copy(model)) {
            problems.push(format!("`{model}` follows a view, so it takes whole states and no increments"));
        }
        problems
    }
}

/// Names the generated function that makes the missing registration.
fn with_remedy(problem: &Problem) -> String {
    let function = |key: &str| {
        let owner = key.split('.').next().unwrap_or_default();
        let kind = key.rsplit('.').next().unwrap_or_default();
        format!("{owner}_messaging::{kind}")
    };
    match problem {
        Problem::NoHandler(key) => format!("{problem}; register `{}(…)`", function(key)),
        Problem::NoSubscription(key) => format!("{problem}; register `{}(NAME, …)`", function(key)),
        Problem::Other(_) => problem.to_string(),
    }
}

fn name_clashes<'a>(what: &str, collections: impl Iterator<Item = &'a Collection>) -> Vec<String> {
    let mut first_by_name = HashMap::new();
    let clashing = collections.filter(|each| *first_by_name.entry(each.name).or_insert(each.identity) != each.identity);
    clashing.map(|each| format!("the {what} name `{}` is used with two types or two stores", each.name)).collect()
}
