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

/// The chosen contexts' databases, one at a time, since a large system has more of them than its server has connections.
struct Databases<'a> {
    server: &'a Server,
    deployment: &'a Deployment,
    contexts: std::vec::IntoIter<&'a str>,
    opened: usize,
    /// Those that have yet to be converted.
    left_out: usize,
}

impl<'a> Databases<'a> {
    async fn next(&mut self) -> Result<Option<(&'a str, PgConnection)>> {
        for context in self.contexts.by_ref() {
            let mut database = self.server.connect(Some(&self.deployment.principal(context))).await?;
            if conversion::is_done(&mut database, context).await? {
                self.opened += 1;
                return Ok(Some((context, database)));
            }
            self.left_out += 1;
        }
        Ok(None)
    }

    /// Then a report that found nothing would be false.
    fn are_all_left_out(&self) -> bool {
        self.opened == 0 && self.left_out > 0
    }
}

pub(crate) async fn run(server: &Server, deployment: &Deployment, command: Command) -> Result<u8> {
    let chosen = match &command {
        Command::Status { options, .. } | Command::List { options, .. } => options.context.as_deref(),
        Command::Resend(resend) => Some(resend.context.as_str()),
        Command::Discard(discard) => discard.context.as_deref(),
    };
    let contexts = deployment.persisted(chosen)?.into_iter();
    let mut databases = Databases { server, deployment, contexts, opened: 0, left_out: 0 };
    let mut has_found_named_rows = true;
    match &command {
        Command::Status { options, stored } => status(&mut databases, options, *stored).await?,
        Command::List { options, limit } => list(&mut databases, options, *limit).await?,
        Command::Resend(chosen) => {
            if let Some((_, mut database)) = databases.next().await? {
                resend(&mut database, chosen).await?;
            }
        }
        Command::Discard(chosen) => has_found_named_rows = discard(&mut databases, chosen).await?,
    }
    Ok(u8::from(databases.left_out > 0 || !has_found_named_rows))
}

async fn status(databases: &mut Databases<'_>, options: &Options, only_stored: bool) -> Result<()> {
    // The JSON is one array of one sort of object.
    let shows_stored = only_stored || !(options.json || options.timers);
    let mut groups = Vec::new();
    let mut stored = Vec::new();
    while let Some((context, mut database)) = databases.next().await? {
        if !only_stored {
            groups.extend(of_context(context, pending::groups(&mut database, options.timers).await?));
        }
        if shows_stored {
            stored.extend(stored_rows(context, &mut database, options.json).await?);
        }
    }
    if databases.are_all_left_out() {
        return Ok(());
    }
    if !only_stored {
        show_pending(groups, STATUS_COLUMNS, options);
        if shows_stored {
            say("");
        }
    }
    if shows_stored {
        output::rows(stored, STORED_COLUMNS, options.json, "Nothing is stored.");
    }
    Ok(())
}

async fn list(databases: &mut Databases<'_>, options: &Options, limit: u32) -> Result<()> {
    let mut rows = Vec::new();
    while let Some((context, mut database)) = databases.next().await? {
        rows.extend(of_context(context, pending::list(&mut database, options.timers, limit).await?));
    }
    if !databases.are_all_left_out() {
        show_pending(rows, LIST_COLUMNS, options);
    }
    Ok(())
}

fn of_context(context: &str, lines: Vec<pending::Line>) -> impl Iterator<Item = Value> {
    lines.into_iter().map(move |mut line| {
        line.insert("context".to_owned(), context.into());
        Value::from(line)
    })
}

fn show_pending(rows: Vec<Value>, columns: &[&str], options: &Options) {
    // A timer has no age until it falls due.
    let is_shown = |column: &&str| !options.timers || !["age_seconds", "oldest_seconds"].contains(column);
    output::rows(rows, &Vec::from_iter(columns.iter().copied().filter(is_shown)), options.json, "Nothing is pending.");
}

async fn stored_rows(context: &str, database: &mut PgConnection, as_json: bool) -> Result<Vec<Value>> {
    /// An empty table takes some pages too, and is not worth a line.
    const EMPTY_BYTES: i64 = 1 << 20;
    let all = sizes::all(database).await?;
    let shown = all.into_iter().filter(|each| as_json || each.rows > 0 || each.bytes > EMPTY_BYTES);
    let row = |each: sizes::Stored| {
        let size = DecimalBytes(each.bytes.unsigned_abs()).to_string();
        json!({"context": context, "stores": each.what, "rows": each.rows, "bytes": each.bytes, "size": size})
    };
    Ok(shown.map(row).collect())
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
    while let Some((context, mut database)) = databases.next().await? {
        let ids = pending::choose(&mut database, &filter).await?;
        found.extend((!ids.is_empty()).then_some((context, database, ids)));
    }
    if found.is_empty() {
        if !databases.are_all_left_out() {
            say("No pending row matches.");
        }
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
    for (context, mut database, ids) in found {
        let deleted = pending::discard(&mut database, &ids).await?;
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
