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

    /// A context's broker user, and its database and role.
    pub fn principal(&self, context: &str) -> String {
        names::principal(&self.name, context)
    }
}
