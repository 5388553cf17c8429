//! The contexts that have lost a queue or a binding, and have not yet been sent what they missed.
//!
//! Mending the broker removes every sign of the loss. So they are listed first, in a global parameter, in case the
//! recovery then fails or is interrupted.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use crate::deployment::Deployment;
use crate::management::Management;

fn parameter(deployment: &Deployment) -> String {
    format!("symbolon.{}.unrecovered", deployment.name)
}

async fn read(api: &Management, deployment: &Deployment) -> Result<BTreeSet<String>> {
    Ok(api.parameter(&parameter(deployment)).await?.unwrap_or_default())
}

async fn write(api: &Management, deployment: &Deployment, contexts: &BTreeSet<String>) -> Result<()> {
    let name = parameter(deployment);
    match contexts.is_empty() {
        true => api.delete(&["global-parameters", &name]).await,
        false => api.set_parameter(&name, json!(contexts)).await,
    }
}

/// Gives the whole list.
pub(crate) async fn add(
    api: &Management,
    deployment: &Deployment,
    contexts: BTreeSet<String>,
) -> Result<BTreeSet<String>> {
    let mut all = read(api, deployment).await?;
    if !contexts.is_subset(&all) {
        all.extend(contexts);
        write(api, deployment, &all).await?;
    }
    Ok(all)
}

pub(super) async fn remove(api: &Management, deployment: &Deployment, context: &str) -> Result<()> {
    let mut all = read(api, deployment).await?;
    if all.remove(context) {
        write(api, deployment, &all).await?;
    }
    Ok(())
}
