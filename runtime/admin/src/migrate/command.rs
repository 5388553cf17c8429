//! `migrate` on the command line.

use anyhow::Result;

use super::{CREATE_ROLE, Report};
use crate::database::Server;
use crate::deployment::Deployment;
use crate::mode::Mode;
use crate::say;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    mode: Mode,
    /// Only this context's database
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

pub(crate) async fn run(mut deployment: Deployment, Options { mode, context }: Options) -> Result<u8> {
    if let Some(chosen) = &context {
        deployment.persisted(Some(chosen))?;
        deployment.plan.contexts.retain(|context| context.name == *chosen);
    }
    super::require_folders(&deployment)?;
    if mode.export {
        say(super::export(&deployment)?);
        return Ok(0);
    }
    let credentials = mode.credentials(&deployment);
    let Report { steps, still_running } =
        super::run(&Server::from_env()?, &deployment, (!mode.check).then_some(&credentials)).await?;

    steps.iter().for_each(|step| say(format_args!("{}: {step}", if mode.check { "to do" } else { "done" })));
    for context in &still_running {
        say(format_args!(
            "refused: `{context}` must be converted to stored format 2, but is connected to its database. Stop its \
             replicas, close any pooler's connections for it, and run this again."
        ));
    }
    if steps.is_empty() && still_running.is_empty() {
        match context {
            Some(context) => say(format_args!("The database of `{context}` is up to date.")),
            None => say(format_args!("The databases of `{}` are up to date.", deployment.name)),
        }
    } else if !mode.check && steps.iter().any(|step| step.starts_with(CREATE_ROLE)) {
        say(format_args!("New credentials are in {}", credentials.path().display()));
    }
    Ok(u8::from(!still_running.is_empty() || (mode.check && !steps.is_empty())))
}
