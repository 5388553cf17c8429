//! Makes a broker match the plan: read it, list the differences, mend them, read it again.

mod command;
mod definitions;
mod difference;
mod losses;
mod policies;
mod prune;

use anyhow::Result;
use serde_json::{Value, json};
use symbolon_wire::names;
use url::Url;

use crate::credentials::{Credentials, Variables, login_url, new_password};
use crate::deployment::Deployment;
use crate::management::Management;
use crate::setup_login;
pub(crate) use command::{Options, run};
use definitions::Live;
pub use definitions::export;
pub use difference::Difference;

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
    let (mut differences, _) = check(api, deployment).await?;
    differences.retain(Difference::can_be_mended);
    if !differences.is_empty() {
        mend(api, deployment, &differences, amqp_url, credentials).await?;
    }
    losses::record(api, deployment).await?;
    Ok(differences)
}

async fn mend(
    api: &Management,
    deployment: &Deployment,
    differences: &[Difference],
    amqp_url: Option<Url>,
    credentials: &Credentials,
) -> Result<()> {
    let vhost = deployment.name.as_str();
    if differences.iter().any(|difference| matches!(difference, Difference::NoVhost)) {
        api.put(&["vhosts", vhost], json!({})).await?;
    }
    add_users(api, deployment, differences, amqp_url, credentials).await?;

    let everything = json!({"configure": ".*", "write": ".*", "read": ".*"});
    setup_login::with(api, vhost, "administrator", everything, async |login| {
        mend_topology(&api.as_user(&login.user, &login.password), deployment, differences).await
    })
    .await?;
    // Callers' reply queues lost their bindings with the exchange, and make new ones on reconnecting.
    if differences.iter().any(|difference| matches!(difference, Difference::NoExchange(name) | Difference::WrongExchange(name) if name.ends_with(".replies"))) {
        for user in &deployment.plan.users {
            api.disconnect(&deployment.principal(&user.context)).await?;
        }
    }

    mend_rights(api, deployment, differences).await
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
    let server = api.amqp_url_or(amqp_url).await?;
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
                unbind(setup, &path, key).await?;
            }
            _ => {}
        }
    }
    // An import only adds, and leaves what exists as it is.
    setup.post(&["definitions", vhost], definitions::topology(deployment)).await.map(drop)
}

/// `path` names the bindings between one source and one destination.
async fn unbind(setup: &Management, path: &[&str], key: &str) -> Result<()> {
    let bound = setup.find(path).await?.unwrap_or_default();
    for binding in bound.as_array().into_iter().flatten().filter(|binding| binding["routing_key"] == key) {
        setup.delete(&[path, &[binding["properties_key"].as_str().unwrap_or_default()]].concat()).await?;
    }
    Ok(())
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
        // A busy channel keeps rights that were revoked. It is closed at once, since a later run would see no
        // difference left to act on. A user that is new has no connections.
        let is_new =
            |user: &str| differences.iter().any(|each| matches!(each, Difference::NoUser { name, .. } if name == user));
        if let Some(user) = difference.changes_rights_of().filter(|user| !is_new(user)) {
            api.disconnect(user).await?;
        }
    }
    Ok(())
}

fn with_no_tags(password: &definitions::StoredPassword) -> Value {
    json!({"password_hash": password.password_hash, "hashing_algorithm": password.hashing_algorithm, "tags": ""})
}
