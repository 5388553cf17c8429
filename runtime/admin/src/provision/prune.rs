//! `provision --prune`: removing the delay queues that replicas of an earlier plan retry through.

use anyhow::Result;
use serde_json::json;
use symbolon_wire::plan::Plan;
use url::Url;

use super::definitions::Live;
use crate::credentials::login_url;
use crate::dead::Link;
use crate::deployment::Deployment;
use crate::management::{Management, STATISTICS_LAG};
use crate::setup_login;

/// `<work queue>.delay.<seconds>`, or `<work queue>.delay`, that the plan does not have.
pub(crate) fn is_former_delay_queue(plan: &Plan, name: &str) -> bool {
    let is_planned = |name: &str| plan.queues.iter().any(|queue| queue.name == name);
    let without_seconds = name.rsplit_once('.').filter(|(_, last)| last.parse::<u32>().is_ok());
    let work_queue = without_seconds.map_or(name, |(rest, _)| rest).strip_suffix(".delay");
    work_queue.is_some_and(is_planned) && !is_planned(name)
}

/// Unbinds each of them, and deletes those that are then empty. Gives the deleted ones.
pub(crate) async fn run(api: &Management, deployment: &Deployment, amqp_url: Option<Url>) -> Result<Vec<String>> {
    let vhost = deployment.name.as_str();
    let live = Live::read(api, vhost).await?;
    let is_former = |name: &String| is_former_delay_queue(&deployment.plan, name);
    let queues: Vec<&String> = live.queues.iter().map(|queue| &queue.name).filter(|name| is_former(name)).collect();
    if queues.is_empty() {
        return Ok(Vec::new());
    }
    let server = api.amqp_url_or(amqp_url).await?;
    let everything = json!({"configure": ".*", "write": ".*", "read": ".*"});
    setup_login::with(api, vhost, "administrator", everything, async |login| {
        let setup = api.as_user(&login.user, &login.password);
        for binding in live.bindings.iter().filter(|binding| is_former(&binding.destination)) {
            let path = ["bindings", vhost, "e", &binding.source, "q", &binding.destination];
            super::unbind(&setup, &path, &binding.routing_key).await?;
        }
        // Nothing can arrive any more. Only the statistics count a message that has expired and is on its way out,
        // and only AMQP's count of the others never lags. So both must say that the queue is empty.
        let mut link = Link::open(&login_url(&server, &login.user, &login.password, vhost)?)?;
        let depths: Vec<u32> = queues.iter().map(|name| link.depth(name)).collect::<Result<_>>()?;
        link.close()?;
        tokio::time::sleep(2 * STATISTICS_LAG).await;
        let mut deleted = Vec::new();
        for (name, depth) in queues.into_iter().zip(depths) {
            let statistics = setup.get(&["queues", vhost, name]).await?;
            if depth == 0 && statistics["messages"] == 0 {
                setup.delete(&["queues", vhost, name]).await?;
                deleted.push(name.clone());
            }
        }
        Ok(deleted)
    })
    .await
}
