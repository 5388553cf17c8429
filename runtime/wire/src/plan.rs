//! The format of `generated/broker/plan.json`: all that a deployment needs, and no secret.
//!
//! Exchanges, queues, bindings and permissions use the keys of RabbitMQ's own definitions.
#![expect(missing_docs)]

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Relative to the project.
pub const PATH: &str = "generated/broker/plan.json";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Plan {
    /// The default name of a deployment, and so of its virtual host.
    pub system: String,
    /// The context that authenticates people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gateway: Option<String>,
    pub contexts: Vec<Context>,
    pub exchanges: Vec<Exchange>,
    pub queues: Vec<Queue>,
    pub bindings: Vec<Binding>,
    pub users: Vec<User>,
    pub runtime_bindings: Vec<RuntimeBinding>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Context {
    pub name: String,
    /// Its folder, relative to the project.
    pub path: String,
    pub persisted: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Exchange {
    pub name: String,
    pub r#type: String,
    /// Only the broker's own dead-lettering can write to it.
    pub internal: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Queue {
    pub name: String,
    /// Whose messages it holds.
    pub context: String,
    pub arguments: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Binding {
    pub source: String,
    /// A queue.
    pub destination: String,
    pub routing_key: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct User {
    /// In the default deployment.
    pub name: String,
    pub context: String,
    pub permissions: Permissions,
    pub topic_permissions: Vec<TopicPermissions>,
}

/// Patterns over the names of exchanges and queues.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq)]
pub struct Permissions {
    pub configure: String,
    pub write: String,
    pub read: String,
}

/// Patterns over the keys with which a user may publish to an exchange, and bind to it.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq)]
pub struct TopicPermissions {
    pub exchange: String,
    pub write: String,
    pub read: String,
}

/// Who reads which credential.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RuntimeBinding {
    pub context: String,
    /// The environment variable that holds the URL.
    pub variable: String,
    /// The broker user or database role in the default deployment.
    pub user: String,
}

impl Plan {
    /// Reads a project's plan. The error is a sentence that says what to do.
    pub fn read(project: &std::path::Path) -> Result<Self, String> {
        let path = project.join(PATH);
        let plan = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        plan.map_err(|error| format!("cannot read {}: {error}; run `symbolon gen` in the project", path.display()))
    }
}
