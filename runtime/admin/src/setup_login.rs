//! A broker user that exists for the length of one task. No service ever holds the rights that it gets.

use anyhow::Result;
use serde_json::{Value, json};

use crate::credentials::new_password;
use crate::management::Management;

pub(crate) struct Login {
    pub(crate) user: String,
    pub(crate) password: String,
}

/// What such a user's name begins with. `provision` removes one that a crash left behind.
pub(crate) fn prefix(deployment: &str) -> String {
    format!("symbolon-setup.{deployment}.")
}

pub(crate) async fn with<T>(
    api: &Management,
    vhost: &str,
    tags: &str,
    permissions: Value,
    task: impl AsyncFnOnce(&Login) -> Result<T>,
) -> Result<T> {
    let login = Login { user: prefix(vhost) + &new_password(), password: new_password() };
    api.put(&["users", &login.user], json!({"password": login.password, "tags": tags})).await?;
    let result = match api.put(&["permissions", vhost, &login.user], permissions).await {
        Ok(()) => task(&login).await,
        Err(error) => Err(error),
    };
    api.delete(&["users", &login.user]).await?;
    result
}
