//! `outbox`: what is waiting to be published and why, and sending events again. It shows no payload.

use anyhow::{Result, ensure};
use serde_json::{Map, Value};
use sqlx::Connection;
use symbolon_core::Uuid;
use symbolon_wire::{Role, names};

use crate::database::Server;
use crate::deployment::Deployment;
use crate::discarded::record_discarded;
use crate::{note, output, say};

const RESEND_BATCH: usize = 5000;

/// A reply's key is its address, which would make a group of each connection.
const STATUS: &str = "SELECT to_jsonb(g) FROM (
    SELECT CASE WHEN caller <> '' THEN 'reply to ' || caller ELSE coalesce('retry of ' || (headers ->> 'type'), routing_key) END AS what,
           count(*) AS pending,
           greatest(floor(extract(epoch FROM now() - min(created_at))), 0)::bigint AS oldest_seconds,
           greatest(ceil(extract(epoch FROM min(available_at) - now())), 0)::bigint AS next_try_seconds,
           (array_agg(last_error ORDER BY created_at) FILTER (WHERE last_error IS NOT NULL))[1] AS last_error
    FROM symbolon.outbox WHERE finished_at IS NULL AND (created_at > now()) = $2 GROUP BY 1 ORDER BY 3 DESC LIMIT $1) g";
const STATUS_COLUMNS: &[&str] = &["context", "what", "pending", "oldest_seconds", "next_try_seconds", "last_error"];

const LIST: &str = "SELECT to_jsonb(r) FROM (
    SELECT id, coalesce('retry of ' || (headers ->> 'type'), routing_key) AS what, generation AS attempts, created_at,
           available_at AS next_try_at, coalesce(last_error, headers ->> 'x-symbolon-error') AS last_error,
           greatest(floor(extract(epoch FROM now() - created_at)), 0)::bigint AS age_seconds,
           greatest(ceil(extract(epoch FROM available_at - now())), 0)::bigint AS next_try_seconds
    FROM symbolon.outbox WHERE finished_at IS NULL AND (created_at > now()) = $2 ORDER BY created_at LIMIT $1) r";
const LIST_COLUMNS: &[&str] = &["context", "id", "what", "age_seconds", "attempts", "next_try_seconds", "last_error"];

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// How many rows of each kind are pending, how old, why, and when they are next tried
    Status(Options),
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

pub(crate) async fn run(server: &Server, deployment: &Deployment, command: Command) -> Result<u8> {
    let (statement, columns, options, limit) = match command {
        Command::Status(options) => (STATUS, STATUS_COLUMNS, options, u32::MAX),
        Command::List { options, limit } => (LIST, LIST_COLUMNS, options, limit),
        Command::Resend(chosen) => return resend(server, deployment, chosen).await.map(|()| 0),
        Command::Discard(chosen) => return discard(server, deployment, chosen).await,
    };
    let mut rows = Vec::new();
    for context in persisted(deployment, options.context.as_deref())? {
        let mut database = server.connect(Some(&deployment.principal(context))).await?;
        let found: Vec<sqlx::types::Json<Map<String, Value>>> =
            sqlx::query_scalar(statement).bind(i64::from(limit)).bind(options.timers).fetch_all(&mut database).await?;
        rows.extend(
            found
                .into_iter()
                .map(|row| row.0.into_iter().chain([("context".to_owned(), context.into())]).collect::<Value>()),
        );
    }
    // A timer has no age until it falls due.
    let is_shown = |column: &&str| !options.timers || !["age_seconds", "oldest_seconds"].contains(column);
    output::rows(rows, &Vec::from_iter(columns.iter().copied().filter(is_shown)), options.json, "Nothing is pending.");
    Ok(0)
}

/// Unless it is named by its id, a row is chosen only once an attempt at it has failed. A reply ends by itself.
async fn discard(server: &Server, deployment: &Deployment, chosen: Discard) -> Result<u8> {
    let select = "SELECT id FROM symbolon.outbox WHERE finished_at IS NULL AND caller = ''
        AND CASE WHEN cardinality($1::uuid[]) = 0 THEN last_error IS NOT NULL ELSE id = ANY ($1) END
        AND (cardinality($2::text[]) = 0 OR routing_key = ANY ($2) OR split_part(routing_key, '.', 3) = ANY ($2))
        AND ($3::text IS NULL OR strpos(last_error, $3) > 0)
        AND ($4::float8 IS NULL OR now() - created_at > make_interval(secs => $4))";
    let named = [chosen.ids, chosen.id].concat();
    let mut found = Vec::new();
    for context in persisted(deployment, chosen.context.as_deref())? {
        let mut database = server.connect(Some(&deployment.principal(context))).await?;
        let ids: Vec<Uuid> = sqlx::query_scalar(select)
            .bind(&named)
            .bind(&chosen.kind)
            .bind(&chosen.error)
            .bind(chosen.older_than.map(|age| age.as_secs_f64()))
            .fetch_all(&mut database)
            .await?;
        found.extend((!ids.is_empty()).then_some((context, database, ids)));
    }
    if found.is_empty() {
        say("No pending row matches.");
        return Ok(u8::from(!named.is_empty()));
    }
    if chosen.dry_run {
        found.iter().for_each(|(context, _, ids)| say(format_args!("{context}: {} would be discarded", ids.len())));
        return Ok(0);
    }
    if !chosen.yes {
        found.iter().for_each(|(context, _, ids)| note(format_args!("{context}: {}", ids.len())));
        ensure!(output::confirm_deletion()?, "nothing was discarded");
    }
    for (context, mut database, ids) in found {
        let delete = "DELETE FROM symbolon.outbox WHERE id = ANY ($1) AND caller = '' AND finished_at IS NULL
            RETURNING headers ->> 'message_id', headers ->> 'x-symbolon-subscription'";
        let mut transaction = database.begin().await?;
        let rows: Vec<(Option<String>, Option<String>)> =
            sqlx::query_as(delete).bind(ids).fetch_all(&mut *transaction).await?;
        let deleted = rows.len();
        // A retry stands for a message that its sender still has.
        let retries = rows.into_iter().filter_map(|(id, subscription)| Some((id?.parse().ok()?, subscription)));
        record_discarded(&mut transaction, &Vec::from_iter(retries)).await?;
        transaction.commit().await?;
        say(format_args!("{context}: {deleted} discarded"));
    }
    Ok(0)
}

/// An event keeps its id and bytes, so a subscription that has handled it does nothing.
async fn resend(server: &Server, deployment: &Deployment, chosen: Resend) -> Result<()> {
    persisted(deployment, Some(&chosen.context))?;
    let mut database = server.connect(Some(&deployment.principal(&chosen.context))).await?;
    let select = "SELECT id FROM symbolon.outbox WHERE finished_at IS NOT NULL AND starts_with(routing_key, $1)
        AND (cardinality($2::text[]) = 0 OR routing_key = ANY ($2)) AND (cardinality($3::uuid[]) = 0 OR id = ANY ($3))
        AND ($4::float8 IS NULL OR now() - created_at < make_interval(secs => $4)) ORDER BY created_at";
    let key = |kind: &str| names::key(&chosen.context, Role::Event, kind.rsplit('.').next().unwrap_or(kind));
    let ids: Vec<Uuid> = sqlx::query_scalar(select)
        .bind(key(""))
        .bind(Vec::from_iter(chosen.kind.iter().map(|kind| key(kind))))
        .bind(&chosen.id)
        .bind(chosen.newer_than.map(|age| age.as_secs_f64()))
        .fetch_all(&mut database)
        .await?;
    if chosen.dry_run {
        say(format_args!("Would publish {} events again.", ids.len()));
        return Ok(());
    }
    let bar = output::progress("resending", ids.len() as u64);
    for batch in ids.chunks(RESEND_BATCH) {
        let reopen = "UPDATE symbolon.outbox SET finished_at = NULL, available_at = now(), in_doubt = true WHERE id = ANY ($1) AND caller = ''";
        sqlx::query(reopen).bind(batch).execute(&mut database).await?;
        bar.inc(batch.len() as u64);
    }
    drop(bar);
    say(format_args!("{} events are pending again; `{}` publishes them.", ids.len(), chosen.context));
    Ok(())
}

pub(crate) fn persisted<'a>(deployment: &'a Deployment, chosen: Option<&'a str>) -> Result<Vec<&'a str>> {
    let all: Vec<&str> = deployment
        .plan
        .contexts
        .iter()
        .filter(|context| context.persisted)
        .map(|context| context.name.as_str())
        .collect();
    let Some(chosen) = chosen else { return Ok(all) };
    ensure!(all.contains(&chosen), "`{chosen}` has no database; these have: {}", all.join(", "));
    Ok(vec![chosen])
}
