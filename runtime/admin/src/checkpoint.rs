//! `checkpoint`: copies and views. A consumer's own service does the comparing, so it must be running.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use prost_reflect::DynamicMessage;
use serde_json::{Value, json};
use sqlx::PgConnection;
use symbolon_core::Uuid;
use symbolon_runtime::adaptors::operator::follows;
use symbolon_runtime::checkpoints::{Progress, Wanted};
use symbolon_wire::Role;
use symbolon_wire::checkpoint::{MAX_IDS, Session};

use crate::database::Server;
use crate::deployment::Deployment;
use crate::{note, output, say, stand_in};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Longer than a replica that has died keeps its run.
const SILENCE: Duration = Duration::from_secs(40);
const COLUMNS: &[&str] =
    &["context", "view", "state", "converged_at", "entries", "missing", "stale", "different", "surplus", "error"];

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// When each copy last converged, what its last run found, and how far a current one has come
    Status {
        /// Only this consumer
        #[arg(long)]
        context: Option<String>,
        /// Print one JSON array in place of a table
        #[arg(long)]
        json: bool,
    },
    /// Compare a consumer's copies with their owners, change nothing, and exit 1 if they differ
    Compare(Copies),
    /// Compare them and repair them
    Repair(Copies),
    /// Declare that an owner was restored from a backup. Run it before the owner starts again
    NewEpoch {
        /// The owner
        #[arg(long)]
        context: String,
    },
    /// Print a view's items as lines of JSON, with a reader's own credential
    Read {
        /// The reading context. Its <CONTEXT>_BROKER_URL must be set
        #[arg(long = "as", value_name = "CONTEXT")]
        context: String,
        /// Such as catalog.exercises
        #[arg(value_name = "OWNER.VIEW")]
        view: String,
        /// Only this id. It may be repeated
        #[arg(long)]
        id: Vec<String>,
    },
}

#[derive(clap::Args)]
pub(crate) struct Copies {
    /// The consumer
    #[arg(long)]
    context: String,
    /// Only this view, such as catalog.exercises
    #[arg(long, value_name = "OWNER.VIEW")]
    view: Option<String>,
    /// Only this id. It may be repeated
    #[arg(long)]
    id: Vec<String>,
    /// Print one JSON array in place of a table
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(deployment: &Deployment, command: Command) -> Result<u8> {
    let connect = async |context: &str| {
        deployment.persisted(Some(context))?;
        Server::from_env()?.connect(Some(&deployment.principal(context))).await
    };
    match command {
        Command::Status { context, json } => {
            let mut rows = Vec::new();
            for context in deployment.persisted(context.as_deref())? {
                rows.extend(
                    follows::all(&mut connect(context).await?)
                        .await?
                        .iter()
                        .map(|(view, progress)| row(context, view, progress)),
                );
            }
            output::rows(rows, COLUMNS, json, "No read model follows a view.");
            Ok(0)
        }
        Command::Compare(copies) => request(&mut connect(&copies.context).await?, copies, true).await,
        Command::Repair(copies) => request(&mut connect(&copies.context).await?, copies, false).await,
        Command::NewEpoch { context } => {
            let epoch = follows::new_epoch(&mut connect(&context).await?).await?;
            say(format_args!(
                "`{context}` is in epoch {epoch}. Its consumers repair their copies after its next event, or with `checkpoint repair`."
            ));
            Ok(0)
        }
        Command::Read { context, view, id } => read(deployment, &context, &view, &id).await.map(|()| 0),
    }
}

fn short(view: &str) -> String {
    view.replacen(".view.", ".", 1)
}

fn row(context: &str, view: &str, progress: &Progress) -> Value {
    let state = match (&progress.run, &progress.last) {
        (Some(run), _) => run
            .checkpoint
            .as_ref()
            .map_or("asking".to_owned(), |checkpoint| format!("page {} of {}", run.next_page, checkpoint.pages)),
        _ if progress.error.is_some() => "failed".to_owned(),
        (None, Some(last)) if last.agrees() => {
            if last.wanted.is_whole_repair() { "converged" } else { "agrees" }.to_owned()
        }
        _ => "differs".to_owned(),
    };
    let mut row = json!({"context": context, "view": short(view), "state": state, "converged_at": progress.converged_at, "error": progress.error});
    json!(progress.last).as_object().into_iter().flatten().for_each(|(name, value)| row[name] = value.clone());
    row
}

async fn request(database: &mut PgConnection, copies: Copies, compare_only: bool) -> Result<u8> {
    ensure!(copies.id.len() <= MAX_IDS, "at most {MAX_IDS} ids can be selected");
    let mut views: Vec<String> = follows::all::<Progress>(database).await?.into_iter().map(|(view, _)| view).collect();
    views.retain(|view| copies.view.as_ref().is_none_or(|wanted| *wanted == short(view) || wanted == view));
    ensure!(!views.is_empty(), "`{}` follows no such view, or has never run", copies.context);
    let mut rows = Vec::new();
    let mut agrees = true;
    for view in &views {
        let wanted = Wanted { request: Some(Uuid::now_v7()), compare_only, ids: copies.id.clone() };
        follows::request(database, view, &wanted).await?;
        let progress = served(database, view, &wanted).await?;
        let Some(report) = progress.last.as_ref().filter(|report| report.wanted == wanted) else {
            bail!("`{}` failed: {}", short(view), progress.error.unwrap_or_default());
        };
        if !report.saw_marker && !report.agrees() {
            note("No marker came, so what is missing or stale may only have been on its way.");
        }
        agrees &= report.agrees();
        rows.push(row(&copies.context, view, &Progress { run: None, error: None, ..progress }));
    }
    output::rows(rows, COLUMNS, copies.json, "");
    Ok(u8::from(!agrees))
}

async fn served(database: &mut PgConnection, view: &str, wanted: &Wanted) -> Result<Progress> {
    let bar = output::progress(&short(view), 0);
    let mut heard = (0, Instant::now());
    loop {
        let (generation, progress, current): (_, Progress, Wanted) = follows::one(database, view).await?;
        if progress.served == wanted.request {
            return Ok(progress);
        }
        ensure!(current == *wanted, "another request has taken this one's place");
        if let Some((run, checkpoint)) = progress.run.as_ref().and_then(|run| Some((run, run.checkpoint.as_ref()?))) {
            bar.set_length(checkpoint.entries);
            bar.set_position(run.report.entries);
        }
        if generation != heard.0 && progress.error.is_none() {
            heard = (generation, Instant::now());
        }
        let cause = progress.error.unwrap_or_else(|| "is the consumer running?".to_owned());
        ensure!(heard.1.elapsed() < SILENCE, "nothing moves, and the request stays until it can be served: {cause}");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn read(deployment: &Deployment, context: &str, name: &str, ids: &[String]) -> Result<()> {
    let outline = stand_in::outline(&deployment.project)?;
    let (view, manifest) = stand_in::resolve(&outline, context, name)?;
    ensure!(view.role == Role::View, "`{name}` is no view");
    let reader = stand_in::start(&outline, manifest).await?;
    let transport = reader.transport();
    let key = stand_in::key(view);
    let session = Session { transport: &*transport, view: &key, id: Uuid::now_v7() };
    let mut found = session.open(ids).await?;
    let checkpoint = loop {
        match found {
            Some(checkpoint) => break checkpoint,
            None => found = session.ask_again(ids).await?,
        }
    };
    for number in 0..checkpoint.pages {
        let page = session.manifest(number).await?;
        let (places, entries): (Vec<u32>, Vec<_>) =
            (0..).zip(&page.entries).filter(|(_, entry)| !entry.hash.is_empty()).unzip();
        for (item, entry) in session.items(number, places).await?.into_iter().zip(entries) {
            let item = serde_json::to_value(DynamicMessage::decode(view.message.clone(), item)?)?;
            say(json!({"stream": page.stream, "id": entry.id, "revision": entry.revision, "item": item}));
        }
    }
    session.release().await?;
    reader.close().await;
    Ok(())
}
