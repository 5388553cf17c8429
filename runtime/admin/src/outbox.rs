//! `outbox`: what is waiting to be published, and why. It shows no payload.

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use crate::database::Server;
use crate::deployment::Deployment;
use crate::say;

/// A reply's key is its address, which would make a group of each connection.
const STATUS: &str = "SELECT to_jsonb(g) FROM (
    SELECT CASE WHEN caller = '' THEN routing_key ELSE 'reply to ' || caller END AS what, count(*) AS pending,
           floor(extract(epoch FROM now() - min(created_at)))::bigint AS oldest_seconds,
           greatest(ceil(extract(epoch FROM min(available_at) - now())), 0)::bigint AS next_try_seconds,
           (array_agg(last_error ORDER BY created_at) FILTER (WHERE last_error IS NOT NULL))[1] AS last_error
    FROM symbolon.outbox WHERE finished_at IS NULL GROUP BY 1 ORDER BY 3 DESC LIMIT $1) g";
const STATUS_COLUMNS: &[&str] = &["context", "what", "pending", "oldest_seconds", "next_try_seconds", "last_error"];

const LIST: &str = "SELECT to_jsonb(r) FROM (
    SELECT id, routing_key AS what, generation AS attempts, created_at, available_at AS next_try_at, last_error,
           floor(extract(epoch FROM now() - created_at))::bigint AS age_seconds,
           greatest(ceil(extract(epoch FROM available_at - now())), 0)::bigint AS next_try_seconds
    FROM symbolon.outbox WHERE finished_at IS NULL ORDER BY created_at LIMIT $1) r";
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
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only this context
    #[arg(long)]
    context: Option<String>,
    /// Print one JSON array in place of a table
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(server: &Server, deployment: &Deployment, command: Command) -> Result<()> {
    let (statement, columns, options, limit) = match command {
        Command::Status(options) => (STATUS, STATUS_COLUMNS, options, u32::MAX),
        Command::List { options, limit } => (LIST, LIST_COLUMNS, options, limit),
    };
    let mut contexts: Vec<&str> = deployment
        .plan
        .contexts
        .iter()
        .filter(|context| context.persisted)
        .map(|context| context.name.as_str())
        .collect();
    if let Some(chosen) = &options.context {
        ensure!(contexts.contains(&chosen.as_str()), "`{chosen}` has no database; these have: {}", contexts.join(", "));
        contexts = vec![chosen];
    }
    let mut rows = Vec::new();
    for context in contexts {
        let mut database = server.connect(Some(&deployment.principal(context))).await?;
        let found: Vec<sqlx::types::Json<Map<String, Value>>> =
            sqlx::query_scalar(statement).bind(i64::from(limit)).fetch_all(&mut database).await?;
        rows.extend(
            found
                .into_iter()
                .map(|row| row.0.into_iter().chain([("context".to_owned(), context.into())]).collect::<Value>()),
        );
    }
    match options.json {
        true => say(format_args!("{:#}", Value::from(rows))),
        false if rows.is_empty() => say("Nothing is pending."),
        false => print_table(columns, &rows),
    }
    Ok(())
}

fn print_table(columns: &[&str], rows: &[Value]) {
    let cell = |value: &Value| match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.replace(char::is_control, " "),
        other => other.to_string(),
    };
    let head = columns.iter().map(|column| column.to_uppercase()).collect();
    let lines: Vec<Vec<String>> = [head]
        .into_iter()
        .chain(rows.iter().map(|row| columns.iter().map(|column| cell(&row[column])).collect()))
        .collect();
    let widths: Vec<usize> = (0..columns.len())
        .map(|column| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0).min(120))
        .collect();
    for line in &lines {
        say(line.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>().trim_end());
    }
}
