//! Makes a broker match the plan: read it, list the differences, mend them, read it again.

mod definitions;
mod difference;

use anyhow::Result;
use serde_json::{Value, json};
use symbolon_wire::names;
use url::Url;

use crate::credentials::{Credentials, Variables, login_url, new_password};
use crate::deployment::Deployment;
use crate::management::Management;
use definitions::Live;
pub use definitions::export;
pub use difference::Difference;
pub(crate) use difference::setup_prefix;

/// How the broker differs, and the queues that the plan no longer has.
pub async fn check(api: &Management, deployment: &Deployment) -> Result<(Vec<Difference>, Vec<String>)> {
    let live = Live::read(api, &deployment.name).await?;
    Ok((difference::between(deployment, &live), difference::unplanned_queues(deployment, &live)))
}

/// Mends all that can be mended without deleting a queue, and returns that.
pub async fn apply(
    api: &Management,
    deployment: &Deployment,
    amqp_url: Option<Url>,
    credentials: &Credentials,
) -> Result<Vec<Difference>> {
    let vhost = deployment.name.as_str();
    let (mut differences, _) = check(api, deployment).await?;
    differences.retain(Difference::can_be_mended);
    if differences.is_empty() {
        return Ok(differences);
    }
    if differences.iter().any(|difference| matches!(difference, Difference::NoVhost)) {
        api.put(&["vhosts", vhost], json!({})).await?;
    }
    add_users(api, deployment, &differences, amqp_url, credentials).await?;

    // No service ever holds the right to change topology, and this login holds it for seconds.
    let (name, password) = (difference::setup_prefix(vhost) + &new_password(), new_password());
    api.put(&["users", &name], json!({"password": password, "tags": "administrator"})).await?;
    let declared = async {
        api.put(&["permissions", vhost, &name], json!({"configure": ".*", "write": ".*", "read": ".*"})).await?;
        mend_topology(&api.as_user(&name, &password), deployment, &differences).await
    };
    let declared = declared.await;
    api.delete(&["users", &name]).await?;
    declared?;
    // Callers' reply queues lost their bindings with the exchange, and make new ones on reconnecting.
    if differences.iter().any(|difference| matches!(difference, Difference::NoExchange(name) | Difference::WrongExchange(name) if name.ends_with(".replies"))) {
        for user in &deployment.plan.users {
            disconnect(api, &deployment.principal(&user.context)).await?;
        }
    }

    mend_rights(api, deployment, &differences).await?;
    Ok(differences)
}

/// An existing user is never sent again: that would replace its password.
async fn add_users(
    api: &Management,
    deployment: &Deployment,
    differences: &[Difference],
    amqp_url: Option<Url>,
    credentials: &Credentials,
) -> Result<()> {
    let new_users = differences.iter().filter_map(|difference| match difference {
        Difference::NoUser { name, context } => Some((name, context, new_password())),
        _ => None,
    });
    let new_users: Vec<_> = new_users.collect();
    if new_users.is_empty() {
        return Ok(());
    }
    let server = match amqp_url {
        Some(url) => url,
        None => api.amqp_url().await?,
    };
    let mut variables = Variables::new();
    for (name, context, password) in &new_users {
        variables.insert(
            names::variable(context, "BROKER_URL"),
            login_url(&server, name, password, &deployment.name)?.into(),
        );
    }
    // The file comes first, so that no user can exist whose password nobody has.
    credentials.add(&variables)?;
    for (name, _, password) in new_users {
        api.put(&["users", name], json!({"password": password, "tags": ""})).await?;
    }
    Ok(())
}

async fn mend_topology(setup: &Management, deployment: &Deployment, differences: &[Difference]) -> Result<()> {
    let vhost = deployment.name.as_str();
    for difference in differences {
        match difference {
            Difference::WrongExchange(name) => setup.delete(&["exchanges", vhost, name]).await?,
            Difference::ExtraBinding { source, destination, key, to_queue } => {
                let path = ["bindings", vhost, "e", source, if *to_queue { "q" } else { "e" }, destination];
                let bound = setup.get(&path).await.unwrap_or_default();
                for binding in bound.as_array().into_iter().flatten().filter(|binding| binding["routing_key"] == **key)
                {
                    setup
                        .delete(&[&path[..], &[binding["properties_key"].as_str().unwrap_or_default()]].concat())
                        .await?;
                }
            }
            _ => {}
        }
    }
    // An import only adds, and leaves what exists as it is.
    setup.post(&["definitions", vhost], definitions::topology(deployment)).await.map(drop)
}

async fn mend_rights(api: &Management, deployment: &Deployment, differences: &[Difference]) -> Result<()> {
    let vhost = deployment.name.as_str();
    // An exchange with no topic entry allows every key. So entries are added before access, and
    // removed after it, which is the order of the differences.
    for difference in differences {
        match difference {
            Difference::TopicRights { user, wanted } => {
                api.put(&["topic-permissions", vhost, user], serde_json::to_value(wanted)?).await?
            }
            Difference::Rights { user, wanted } => {
                api.put(&["permissions", vhost, user], serde_json::to_value(wanted)?).await?
            }
            Difference::ExtraTopicRights { user, exchange } => {
                api.delete(&["topic-permissions", vhost, user, exchange]).await?
            }
            Difference::Tagged { user, password } => api.put(&["users", user], with_no_tags(password)).await?,
            Difference::OtherVhost { user, vhost } => api.delete(&["permissions", vhost, user]).await?,
            Difference::ExtraUser(user) => api.delete(&["users", user]).await?,
            _ => {}
        }
        // At once, since a later run would see no difference left to act on.
        if let Some(user) = difference.changes_rights_of() {
            disconnect(api, user).await?;
        }
    }
    Ok(())
}

fn with_no_tags(password: &definitions::StoredPassword) -> Value {
    json!({"password_hash": password.password_hash, "hashing_algorithm": password.hashing_algorithm, "tags": ""})
}

/// A busy channel keeps rights that were revoked.
async fn disconnect(api: &Management, user: &str) -> Result<()> {
    api.delete(&["connections", "username", user]).await
}
