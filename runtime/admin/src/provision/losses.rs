//! Telling a binding that was lost from one that is new in the plan.
//!
//! The bindings that were last provisioned are kept in a global parameter, which outlasts the virtual host.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;
use symbolon_wire::plan::Binding;

use super::Difference;
use crate::deployment::Deployment;
use crate::management::Management;

/// The contexts that may have missed messages.
#[derive(Default)]
pub(crate) struct Losses {
    pub(crate) contexts: BTreeSet<String>,
    /// The broker knows nothing of the deployment. So either it is new, or the whole broker was lost.
    pub(crate) is_empty_broker: bool,
}

fn parameter(deployment: &Deployment) -> String {
    format!("symbolon.{}", deployment.name)
}

async fn last_provisioned(api: &Management, deployment: &Deployment) -> Result<Option<BTreeSet<Binding>>> {
    api.parameter(&parameter(deployment)).await
}

pub(super) async fn record(api: &Management, deployment: &Deployment) -> Result<()> {
    let planned = BTreeSet::from_iter(deployment.plan.bindings.iter().cloned());
    if last_provisioned(api, deployment).await?.as_ref() != Some(&planned) {
        api.set_parameter(&parameter(deployment), json!(planned)).await?;
    }
    Ok(())
}

/// `differences` are those from before anything was mended.
pub(crate) async fn find(api: &Management, deployment: &Deployment, differences: &[Difference]) -> Result<Losses> {
    let plan = &deployment.plan;
    let last = last_provisioned(api, deployment).await?;
    let new_users = differences.iter().filter(|difference| difference.is_new_user()).count();
    let mut losses = Losses { is_empty_broker: last.is_none() && new_users == plan.users.len(), ..Losses::default() };
    for difference in differences {
        let Difference::NoBinding(binding) = difference else { continue };
        // A queue takes its bindings with it. Any binding but these is waited for, and loses nothing.
        let carries_messages = binding.source.ends_with(".out") || binding.source.ends_with(".dead");
        if carries_messages && last.as_ref().is_none_or(|last| last.contains(binding)) {
            let queue = plan.queues.iter().find(|queue| queue.name == binding.destination);
            let is_read =
                |name: &str| [".queries", ".views"].iter().any(|end| name.trim_end_matches(".dead").ends_with(end));
            losses.contexts.extend(queue.filter(|queue| !is_read(&queue.name)).map(|queue| queue.context.clone()));
        }
    }
    Ok(losses)
}
