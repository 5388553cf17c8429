//! A plan under one deployment's name.

use std::path::{Path, PathBuf};

use anyhow::{Error, Result, ensure};
use symbolon_wire::names;
use symbolon_wire::plan::Plan;

/// One installation of a project.
#[derive(Clone)]
pub struct Deployment {
    /// The folder that holds `catalogue.json`.
    pub project: PathBuf,
    /// The virtual host's name, which its users and databases begin with.
    pub name: String,
    /// What the generator says that the broker needs.
    pub plan: Plan,
}

impl Deployment {
    /// Without a `name`, it has the catalogue's `system`.
    pub fn read(project: &Path, name: Option<String>) -> Result<Self> {
        let plan = Plan::read(project).map_err(Error::msg)?;
        let name = symbolon_runtime::deployment_name(&plan.system, name).map_err(Error::msg)?;
        let deployment = Self { project: project.to_owned(), name, plan };
        for context in &deployment.plan.contexts {
            let principal = deployment.principal(&context.name);
            let limit = if context.persisted { 63 } else { 255 };
            ensure!(principal.len() <= limit, "the name `{principal}` is longer than the limit of {limit} bytes");
        }
        Ok(deployment)
    }

    /// The contexts that have a database, or the `chosen` one if it has.
    pub(crate) fn persisted<'a>(&'a self, chosen: Option<&'a str>) -> Result<Vec<&'a str>> {
        let persisted = self.plan.contexts.iter().filter(|context| context.persisted);
        let all: Vec<&str> = persisted.map(|context| context.name.as_str()).collect();
        let Some(chosen) = chosen else { return Ok(all) };
        ensure!(all.contains(&chosen), "`{chosen}` has no database; these have: {}", all.join(", "));
        Ok(vec![chosen])
    }

    /// A context's broker user, and its database and role.
    pub fn principal(&self, context: &str) -> String {
        names::principal(&self.name, context)
    }
}
