//! `dead`: looking at, replaying and discarding dead letters.
//!
//! Letters are held unsettled while they are read, so whatever is not replayed or discarded goes
//! back to its queue, also if this program is killed.

mod frames;
mod letter;
mod link;
mod options;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use symbolon_core::Uuid;
use symbolon_runtime::adaptors::operator::receipts::{self, Addressed};
use symbolon_wire::{Role, names};
use url::Url;

use crate::credentials::login_url;
use crate::database::Server;
use crate::deployment::Deployment;
use crate::management::Management;
use crate::{note, output, say, setup_login};
use letter::Letter;
pub(crate) use link::Link;
use link::{Fate, Tag};
pub(crate) use options::Command;
use options::Filter;

/// How many letters are on their way at once.
const WINDOW: u32 = 256;
const COLUMNS: &[&str] = &["queue", "id", "kind", "caller", "subscription", "age_seconds", "attempts", "error"];

struct DeadQueue {
    name: String,
    context: String,
    role: Role,
}

/// One queue's chosen letters: the tag that each is held under, and its id if it has one.
type Chosen<'a> = (&'a DeadQueue, Vec<(Tag, Option<Addressed>)>);

pub(crate) async fn run(deployment: &Deployment, command: Command) -> Result<u8> {
    let queues = dead_queues(deployment, &command)?;
    let api = Management::from_env()?;
    let acting = async |link: &mut Link| act(link, deployment, &queues, &command).await;
    let found = with_link(&api, deployment, command.filter().amqp_url.clone(), acting).await?;
    Ok(u8::from(found == 0 && command.filter().names_ids()))
}

/// The dead letters of one work queue.
pub(crate) async fn ids(
    api: &Management,
    deployment: &Deployment,
    work_queue: &str,
    amqp_url: Option<Url>,
) -> Result<Vec<Addressed>> {
    let command = Command::Show(Filter::default());
    let mut queues = dead_queues(deployment, &command)?;
    queues.retain(|queue| queue.name == names::dead_queue(work_queue));
    let listing = async |link: &mut Link| choose(link, deployment, &queues, &command, |_| {});
    let chosen = with_link(api, deployment, amqp_url, listing).await?;
    Ok(chosen.into_iter().flat_map(|(_, letters)| letters).filter_map(|(_, id)| id).collect())
}

/// The link has a login of its own, which can publish nothing.
async fn with_link<T>(
    api: &Management,
    deployment: &Deployment,
    amqp_url: Option<Url>,
    task: impl AsyncFnOnce(&mut Link) -> Result<T>,
) -> Result<T> {
    let server = api.amqp_url_or(amqp_url).await?;
    let dead = r"\.dead\z";
    let permissions = json!({"configure": dead, "write": "(?!)", "read": dead});
    setup_login::with(api, &deployment.name, "", permissions, async |login| {
        let mut link = Link::open(&login_url(&server, &login.user, &login.password, &deployment.name)?)?;
        let result = task(&mut link).await?;
        link.close().map(|()| result)
    })
    .await
}

fn dead_queues(deployment: &Deployment, command: &Command) -> Result<Vec<DeadQueue>> {
    let plan = &deployment.plan;
    let wanted = command.filter().context.as_ref();
    if let Some(wanted) = wanted.filter(|wanted| plan.contexts.iter().all(|context| context.name != **wanted)) {
        let known: Vec<&str> = plan.contexts.iter().map(|context| context.name.as_str()).collect();
        bail!("`{wanted}` is no context; these are: {}", known.join(", "));
    }
    let dead =
        plan.queues.iter().filter(|queue| wanted.is_none_or(|wanted| *wanted == queue.context)).filter_map(|queue| {
            let work = queue.name.strip_suffix(&names::dead_queue(""))?;
            let role = [Role::Query, Role::Command, Role::View]
                .into_iter()
                .find(|role| work == names::work_queue(&queue.context, &queue.context, *role));
            // An owner named `dead` gives a work queue whose name ends the same way.
            let is_dead_queue = plan.queues.iter().any(|queue| queue.name == work);
            is_dead_queue.then(|| DeadQueue {
                name: queue.name.clone(),
                context: queue.context.clone(),
                role: role.unwrap_or(Role::Event),
            })
        });
    // Nobody waits for a dead query, and rejecting one would delete it.
    Ok(dead.filter(|queue| !queue.role.is_read() || !matches!(command, Command::Replay { .. })).collect())
}

/// Says how many letters were chosen.
async fn act(link: &mut Link, deployment: &Deployment, queues: &[DeadQueue], command: &Command) -> Result<usize> {
    let outline =
        matches!(command, Command::Show(_)).then(|| crate::stand_in::outline(&deployment.project)).transpose()?;
    let is_listed =
        !matches!(command, Command::Replay { dry_run: false, .. } | Command::Discard { dry_run: false, .. });
    let mut rows: Vec<Value> = Vec::new();
    let chosen = choose(link, deployment, queues, command, |letter| match &outline {
        Some(outline) => say(format_args!("{:#}", letter.with_payload(outline))),
        None => rows.extend(is_listed.then(|| json!(letter))),
    })?;

    let count = chosen.iter().map(|(_, letters)| letters.len()).sum();
    let as_json = matches!(command, Command::List { json: true, .. });
    match command {
        _ if count == 0 && !as_json => say("No dead letter matches."),
        Command::Show(_) => {}
        Command::List { .. } => output::rows(rows, COLUMNS, as_json, ""),
        Command::Replay { dry_run: true, .. } | Command::Discard { dry_run: true, .. } => {
            output::rows(rows, COLUMNS, false, "");
            say(format_args!(
                "A dry run: {count} would be {}.",
                if matches!(command, Command::Replay { .. }) { "replayed" } else { "discarded" }
            ));
        }
        Command::Replay { allow_old, .. } => {
            if *allow_old {
                override_age(deployment, &chosen).await?;
            }
            settle(link, &chosen, "replayed", Fate::Replayed)?;
        }
        Command::Discard { yes, .. } => {
            ensure!(*yes || is_confirmed(&chosen)?, "nothing was discarded");
            record_discarded(deployment, &chosen).await?;
            settle(link, &chosen, "discarded", Fate::Discarded)?;
        }
    }
    Ok(count)
}

/// Reads as many letters as each queue held at the start, so one that dies again is not met twice.
fn choose<'a>(
    link: &mut Link,
    deployment: &Deployment,
    queues: &'a [DeadQueue],
    command: &Command,
    mut each: impl FnMut(&Letter),
) -> Result<Vec<Chosen<'a>>> {
    let filter = command.filter();
    let mut chosen = Vec::new();
    let mut room = filter.limit.unwrap_or(usize::MAX);
    for queue in queues {
        let mut left = link.depth(&queue.name)?;
        let mut letters = Vec::new();
        let bar = output::progress(&queue.name, left.into());
        while left > 0 && room > 0 {
            let count = left.min(WINDOW);
            let had_enough = link.take(&queue.name, count as u16, |held| {
                let tag = held.tag;
                let letter = Letter::read(deployment, queue, held);
                if room > 0 && filter.takes(&letter) {
                    bar.suspend(|| each(&letter));
                    letters.push((tag, letter.id.parse().ok().map(|id| (id, letter.subscription.clone()))));
                    room -= 1;
                }
            })?;
            left = if had_enough { left - count } else { 0 };
            bar.inc(count.into());
        }
        chosen.extend((!letters.is_empty()).then_some((queue, letters)));
    }
    Ok(chosen)
}

fn settle(link: &mut Link, chosen: &[Chosen<'_>], done: &str, fate: Fate) -> Result<()> {
    for (queue, letters) in chosen {
        let bar = output::progress(done, letters.len() as u64);
        link.settle(&queue.name, &Vec::from_iter(letters.iter().map(|(tag, _)| *tag)), fate, |count| bar.inc(count))?;
        say(format_args!("{}: {} {done}", queue.name, letters.len()));
    }
    Ok(())
}

/// A replay cannot change a message, so the permission to run it goes into its context's database.
async fn override_age(deployment: &Deployment, chosen: &[Chosen<'_>]) -> Result<()> {
    for (queue, letters) in chosen {
        let mut database = Server::from_env()?.connect(Some(&deployment.principal(&queue.context))).await?;
        let ids: Vec<Uuid> = letters.iter().filter_map(|(_, id)| Some(id.as_ref()?.0)).collect();
        receipts::override_age(&mut database, &ids).await?;
    }
    Ok(())
}

async fn record_discarded(deployment: &Deployment, chosen: &[Chosen<'_>]) -> Result<()> {
    for (queue, letters) in chosen {
        let is_persisted =
            deployment.plan.contexts.iter().any(|context| context.name == queue.context && context.persisted);
        if !is_persisted || queue.role.is_read() {
            continue;
        }
        if let Some(mut database) =
            Server::from_env()?.connect_if_created(&deployment.principal(&queue.context)).await?
        {
            receipts::record_discarded(&mut database, &Vec::from_iter(letters.iter().filter_map(|(_, id)| id.clone())))
                .await?;
        }
    }
    Ok(())
}

fn is_confirmed(chosen: &[Chosen<'_>]) -> Result<bool> {
    chosen.iter().for_each(|(queue, letters)| note(format_args!("{}: {}", queue.name, letters.len())));
    output::confirm_deletion()
}
