//! RabbitMQ's definitions: as the plan would have them, and as a broker reports them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use symbolon_wire::plan::{Permissions, TopicPermissions};

use crate::deployment::Deployment;
use crate::management::Management;

pub(super) fn topology(deployment: &Deployment) -> Value {
    let plan = &deployment.plan;
    let vhost = &deployment.name;
    let exchanges = plan.exchanges.iter().map(|exchange| {
        json!({"vhost": vhost, "name": exchange.name, "type": exchange.r#type, "internal": exchange.internal,
               "durable": true, "auto_delete": false, "arguments": {}})
    });
    let queues = plan.queues.iter().map(|queue| json!({"vhost": vhost, "name": queue.name, "durable": true, "auto_delete": false, "arguments": queue.arguments}));
    let bindings = plan.bindings.iter().map(|binding| {
        json!({"vhost": vhost, "source": binding.source, "destination": binding.destination, "destination_type": "queue",
               "routing_key": binding.routing_key, "arguments": {}})
    });
    json!({"exchanges": Value::from_iter(exchanges), "queues": Value::from_iter(queues), "bindings": Value::from_iter(bindings)})
}

/// Everything but the users, which an import would rob of their passwords.
pub fn export(deployment: &Deployment) -> Value {
    let vhost = &deployment.name;
    let users = &deployment.plan.users;
    let granted = |context: &str, mut rights: Value| {
        rights["user"] = json!(deployment.principal(context));
        rights["vhost"] = json!(vhost);
        rights
    };
    let mut definitions = topology(deployment);
    definitions["vhosts"] = json!([{"name": vhost}]);
    definitions["permissions"] = users.iter().map(|user| granted(&user.context, json!(user.permissions))).collect();
    definitions["topic_permissions"] = users
        .iter()
        .flat_map(|user| user.topic_permissions.iter().map(|rights| granted(&user.context, json!(rights))))
        .collect();
    definitions
}

/// One virtual host's part of the broker's definitions. Unlike the statistics, they never lag.
#[derive(Deserialize)]
pub(super) struct Live {
    pub(super) vhosts: Vec<Named>,
    pub(super) users: Vec<User>,
    /// Of every virtual host.
    pub(super) permissions: Vec<Granted<Permissions>>,
    pub(super) topic_permissions: Vec<Granted<TopicPermissions>>,
    pub(super) exchanges: Vec<Resource>,
    pub(super) queues: Vec<Resource>,
    pub(super) bindings: Vec<Binding>,
    pub(super) policies: Vec<Policy>,
    #[serde(skip)]
    pub(super) operator_policies: Vec<Policy>,
}

#[derive(Deserialize)]
pub(super) struct Named {
    pub(super) name: String,
}

#[derive(Deserialize)]
pub(super) struct User {
    pub(super) name: String,
    pub(super) tags: Vec<String>,
    #[serde(flatten)]
    pub(super) password: StoredPassword,
}

#[derive(Clone, Deserialize)]
pub struct StoredPassword {
    pub(super) password_hash: Value,
    pub(super) hashing_algorithm: Value,
}

#[derive(Deserialize)]
pub(super) struct Granted<Rights> {
    pub(super) user: String,
    pub(super) vhost: String,
    #[serde(flatten)]
    pub(super) rights: Rights,
}

#[derive(Deserialize)]
pub(super) struct Resource {
    vhost: String,
    pub(super) name: String,
    #[serde(default)]
    pub(super) r#type: String,
    #[serde(default)]
    pub(super) internal: bool,
    pub(super) durable: bool,
    pub(super) auto_delete: bool,
    pub(super) arguments: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
pub(super) struct Binding {
    vhost: String,
    pub(super) source: String,
    pub(super) destination: String,
    pub(super) destination_type: String,
    pub(super) routing_key: String,
}

#[derive(Deserialize)]
pub(super) struct Policy {
    vhost: String,
    pub(super) name: String,
    pub(super) pattern: String,
    #[serde(default, rename = "apply-to")]
    pub(super) apply_to: String,
    #[serde(default)]
    pub(super) priority: i64,
    pub(super) definition: BTreeMap<String, Value>,
}

impl Live {
    pub(super) async fn read(api: &Management, vhost: &str) -> Result<Self> {
        // serde's own message could quote a password's hash.
        let mut live: Self = serde_json::from_value(api.get(&["definitions"]).await?)
            .ok()
            .context("the answer is not RabbitMQ's definitions")?;
        live.vhosts.retain(|each| each.name == vhost);
        live.topic_permissions.retain(|each| each.vhost == vhost);
        live.exchanges.retain(|each| each.vhost == vhost);
        live.queues.retain(|each| each.vhost == vhost);
        live.bindings.retain(|each| each.vhost == vhost);
        live.policies.retain(|each| each.vhost == vhost);
        if !live.vhosts.is_empty() {
            live.operator_policies = serde_json::from_value(api.get(&["operator-policies", vhost]).await?)?;
        }
        Ok(live)
    }
}
