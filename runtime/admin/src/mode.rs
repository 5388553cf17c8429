//! The options that `provision` and `migrate` share.

use std::path::PathBuf;

use crate::credentials::Credentials;
use crate::deployment::Deployment;

#[derive(clap::Args)]
pub(crate) struct Mode {
    /// Change nothing; report the differences, and exit 1 if there are any
    #[arg(long, conflicts_with = "export")]
    pub(crate) check: bool,
    /// Connect to nothing; print what to apply to a managed server
    #[arg(long)]
    pub(crate) export: bool,
    /// Where new credentials go. By default, .symbolon/<deployment>.env in the project
    #[arg(long, value_name = "FILE")]
    credentials: Option<PathBuf>,
}

impl Mode {
    pub(crate) fn credentials(&self, deployment: &Deployment) -> Credentials {
        self.credentials
            .clone()
            .map_or_else(|| Credentials::in_project(&deployment.project, &deployment.name), Credentials::at)
    }
}
