//! The command `provision`.

use std::collections::BTreeSet;

use anyhow::Result;
use url::Url;

use super::losses;
use super::{Difference, prune};
use crate::database::{self, Server};
use crate::deployment::Deployment;
use crate::management::Management;
use crate::mode::Mode;
use crate::{note, recover, say};

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    mode: Mode,
    /// Also remove the delay queues that only replicas of an earlier plan need. Use it once those have stopped
    #[arg(long, conflicts_with_all = ["check", "export"])]
    prune: bool,
    /// The address that new credentials name, such as amqps://broker.internal:5671.
    /// By default, the management API's host and the port that the broker reports
    #[arg(long, value_name = "URL")]
    amqp_url: Option<Url>,
}

pub(crate) async fn run(deployment: &Deployment, options: Options) -> Result<u8> {
    if options.mode.export {
        let users: Vec<String> = deployment.plan.users.iter().map(|user| deployment.principal(&user.context)).collect();
        note(format_args!("Create these users first; importing a user would erase its password: {}", users.join(", ")));
        say(format_args!("{:#}", super::export(deployment)));
        return Ok(0);
    }
    let api = Management::from_env()?;
    let is_recovered = options.mode.check || mend(&api, deployment, &options).await?;

    let (left, kept) = super::check(&api, deployment).await?;
    for queue in kept {
        let advice = match prune::is_former_delay_queue(&deployment.plan, &queue) {
            true => "It is kept for earlier replicas; `provision --prune` deletes it once it is empty",
            false => "It is kept; delete it once it is empty",
        };
        note(format_args!("note: the queue `{queue}` is not in the plan. {advice}"));
    }
    left.iter().for_each(say);
    if left.is_empty() {
        say(format_args!("The virtual host `{}` matches the plan.", deployment.name));
    }
    Ok(u8::from(!left.is_empty() || !is_recovered))
}

/// Says `false` if messages may have been lost that could not be sent again.
async fn mend(api: &Management, deployment: &Deployment, options: &Options) -> Result<bool> {
    let credentials = options.mode.credentials(deployment);
    let had_broker_credentials = credentials.read()?.keys().any(|name| name.ends_with("_BROKER_URL"));
    let (differences, _) = super::check(api, deployment).await?;
    let mut losses = losses::find(api, deployment, &differences).await?;
    // With neither a database to ask nor a credential from before, nothing says that the deployment has history.
    if losses.is_empty_broker && !had_broker_credentials && crate::variable(database::URL_VARIABLE).is_err() {
        losses.contexts.clear();
    }
    losses.contexts.retain(|context| recover::is_sent_from_an_outbox(&deployment.plan, context));
    let owed = recover::owed::add(api, deployment, losses.contexts).await?;

    let mended = super::apply(api, deployment, options.amqp_url.clone(), &credentials).await?;
    mended.iter().for_each(|difference| say(format_args!("mended: {difference}")));
    if mended.iter().any(Difference::is_new_user) {
        say(format_args!("New credentials are in {}", credentials.path().display()));
    }
    if options.prune {
        for queue in prune::run(api, deployment, options.amqp_url.clone()).await? {
            say(format_args!("pruned: the queue `{queue}`"));
        }
    }
    Ok(recover_from(api, deployment, &owed, options).await)
}

async fn recover_from(
    api: &Management,
    deployment: &Deployment,
    contexts: &BTreeSet<String>,
    options: &Options,
) -> bool {
    let mut is_recovered = true;
    for context in contexts {
        let recovery = async {
            let server = Server::from_env()?;
            let recovery = recover::Recovery {
                api,
                server: &server,
                deployment,
                amqp_url: options.amqp_url.clone(),
                dry_run: false,
            };
            recovery.of(context).await
        };
        match recovery.await {
            Ok(is_complete) => is_recovered &= is_complete,
            Err(error) => {
                is_recovered = false;
                say(format_args!(
                    "`{context}` lost a queue or a binding, and what it missed could not be sent again: {error:#}\n\
                     Run: symbolon-admin recover --context {context}"
                ));
            }
        }
    }
    is_recovered
}
