//! `outbox`: what is waiting to be published and why, what is stored, and sending events again. It shows no payload.

use anyhow::{Result, ensure};
use indicatif::DecimalBytes;
use serde_json::{Value, json};
use sqlx::PgConnection;
use symbolon_core::Uuid;
use symbolon_runtime::adaptors::operator::pending::{self, Undeliverable};
use symbolon_runtime::adaptors::operator::{history, sizes};
use symbolon_wire::{Role, names};

use crate::database::Server;
use crate::deployment::Deployment;
use crate::migrate::conversion;
use crate::{note, output, say};

const RESEND_BATCH: usize = 5000;
const STATUS_COLUMNS: &[&str] = &["context", "what", "pending", "oldest_seconds", "next_try_seconds", "last_error"];
const LIST_COLUMNS: &[&str] = &["context", "id", "what", "age_seconds", "attempts", "next_try_seconds", "last_error"];
const STORED_COLUMNS: &[&str] = &["context", "stores", "rows", "size"];

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// How many rows of each kind are pending, how old, why, and when they are next tried; and what each database stores
    Status {
        #[command(flatten)]
        options: Options,
        /// Show only what each database stores
        #[arg(long, conflicts_with = "timers")]
        stored: bool,
    },
    /// The pending rows, oldest first
    List {
        #[command(flatten)]
        options: Options,
        /// At most this many for each context
        #[arg(long, default_value = "100")]
        limit: u32,
    },
    /// Publish an owner's retained events again, for a subscriber that is new
    Resend(Resend),
    /// Delete pending rows that can never be delivered, after asking
    Discard(Discard),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
pub(crate) struct Discard {
    /// Only these rows, by the ids that `outbox list` shows
    #[arg(value_name = "ID", group = "which")]
    ids: Vec<Uuid>,
    /// The same as ID
    #[arg(long, group = "which")]
    id: Vec<Uuid>,
    /// Only this context's rows
    #[arg(long, group = "which")]
    context: Option<String>,
    /// Only this kind, such as realtime or plan_saved. It may be repeated
    #[arg(long, group = "which")]
    kind: Vec<String>,
    /// Only rows whose last error holds this text
    #[arg(long, value_name = "TEXT", group = "which")]
    error: Option<String>,
    /// Only rows that have waited longer than this, such as 2h
    #[arg(long, value_name = "AGE", group = "which")]
    older_than: Option<humantime::Duration>,
    /// Change nothing; count them
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
pub(crate) struct Resend {
    /// The events' owner
    #[arg(long)]
    context: String,
    /// Only this kind, such as plan_saved. It may be repeated
    #[arg(long)]
    kind: Vec<String>,
    /// Only this event. It may be repeated
    #[arg(long)]
    id: Vec<Uuid>,
    /// Only events younger than this, such as 2h
    #[arg(long, value_name = "AGE")]
    newer_than: Option<humantime::Duration>,
    /// Change nothing; count them
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only this context
    #[arg(long)]
    context: Option<String>,
    /// Show the timers that are not due yet, in place of the backlog
    #[arg(long)]
    timers: bool,
    /// Print one JSON array in place of a table
    #[arg(long)]
    json: bool,
}

/// Each chosen context's name and database.
type Databases<'a> = [(&'a str, PgConnection)];

pub(crate) async fn run(server: &Server, deployment: &Deployment, command: Command) -> Result<u8> {
    let chosen = match &command {
        Command::Status { options, .. } | Command::List { options, .. } => options.context.as_deref(),
        Command::Resend(resend) => Some(resend.context.as_str()),
        Command::Discard(discard) => discard.context.as_deref(),
    };
    let contexts = deployment.persisted(chosen)?;
    let mut databases = Vec::new();
    for &context in &contexts {
        let mut database = server.connect(Some(&deployment.principal(context))).await?;
        if conversion::is_done(&mut database, context).await? {
            databases.push((context, database));
        }
    }
    let mut is_complete = databases.len() == contexts.len();
    match &command {
        _ if databases.is_empty() && !is_complete => {}
        Command::Status { options, stored: true } => show_stored(&mut databases, options).await?,
        Command::Status { options, stored: false } => {
            show_pending(&mut databases, options, None).await?;
            // The JSON is one array of one sort of object.
            if !options.json && !options.timers {
                say("");
                show_stored(&mut databases, options).await?;
            }
        }
        Command::List { options, limit } => show_pending(&mut databases, options, Some(*limit)).await?,
        Command::Resend(chosen) => resend(&mut databases[0].1, chosen).await?,
        Command::Discard(chosen) => is_complete &= discard(&mut databases, chosen).await?,
    }
    Ok(u8::from(!is_complete))
}

/// With a limit it lists rows, and otherwise groups of them.
async fn show_pending(databases: &mut Databases<'_>, options: &Options, limit: Option<u32>) -> Result<()> {
    let mut rows = Vec::new();
    for (context, database) in databases {
        let lines = match limit {
            Some(limit) => pending::list(database, options.timers, limit).await?,
            None => pending::groups(database, options.timers).await?,
        };
        for mut line in lines {
            line.insert("context".to_owned(), json!(context));
            rows.push(Value::from(line));
        }
    }
    let columns = if limit.is_some() { LIST_COLUMNS } else { STATUS_COLUMNS };
    // A timer has no age until it falls due.
    let is_shown = |column: &&str| !options.timers || !["age_seconds", "oldest_seconds"].contains(column);
    output::rows(rows, &Vec::from_iter(columns.iter().copied().filter(is_shown)), options.json, "Nothing is pending.");
    Ok(())
}

async fn show_stored(databases: &mut Databases<'_>, options: &Options) -> Result<()> {
    /// An empty table takes some pages too, and is not worth a line.
    const EMPTY_BYTES: i64 = 1 << 20;
    let mut rows = Vec::new();
    for (context, database) in databases {
        let all = sizes::all(database).await?;
        let shown = all.into_iter().filter(|each| options.json || each.rows > 0 || each.bytes > EMPTY_BYTES);
        rows.extend(shown.map(|each| {
            let size = DecimalBytes(each.bytes.unsigned_abs()).to_string();
            json!({"context": context, "stores": each.what, "rows": each.rows, "bytes": each.bytes, "size": size})
        }));
    }
    output::rows(rows, STORED_COLUMNS, options.json, "Nothing is stored.");
    Ok(())
}

/// Says `false` if rows were named by their ids, and none was found.
async fn discard(databases: &mut Databases<'_>, chosen: &Discard) -> Result<bool> {
    let named = [&chosen.ids[..], &chosen.id].concat();
    let filter = Undeliverable {
        ids: &named,
        kinds: &chosen.kind,
        error: chosen.error.as_deref(),
        older_than: chosen.older_than.map(Into::into),
    };
    let mut found = Vec::new();
    for (context, database) in databases {
        let ids = pending::choose(database, &filter).await?;
        found.extend((!ids.is_empty()).then_some((context, database, ids)));
    }
    if found.is_empty() {
        say("No pending row matches.");
        return Ok(named.is_empty());
    }
    if chosen.dry_run {
        found.iter().for_each(|(context, _, ids)| say(format_args!("{context}: {} would be discarded", ids.len())));
        return Ok(true);
    }
    if !chosen.yes {
        found.iter().for_each(|(context, _, ids)| note(format_args!("{context}: {}", ids.len())));
        ensure!(output::confirm_deletion()?, "nothing was discarded");
    }
    for (context, database, ids) in found {
        let deleted = pending::discard(database, &ids).await?;
        say(format_args!("{context}: {deleted} discarded"));
    }
    Ok(true)
}

/// An event keeps its id and bytes, so a subscription that has handled it does nothing.
async fn resend(database: &mut PgConnection, chosen: &Resend) -> Result<()> {
    let key = |kind: &String| names::key(&chosen.context, Role::Event, kind.rsplit('.').next().unwrap_or(kind));
    let keys = Vec::from_iter(chosen.kind.iter().map(key));
    let ids = history::events(database, &keys, &chosen.id, chosen.newer_than.map(Into::into)).await?;
    if chosen.dry_run {
        say(format_args!("Would publish {} events again.", ids.len()));
        return Ok(());
    }
    let bar = output::progress("resending", ids.len() as u64);
    for batch in ids.chunks(RESEND_BATCH) {
        history::resend(database, batch).await?;
        bar.inc(batch.len() as u64);
    }
    drop(bar);
    say(format_args!("{} events are pending again; `{}` publishes them.", ids.len(), chosen.context));
    Ok(())
}
