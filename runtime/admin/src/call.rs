//! `call`: any request from the shell, through the same client as a service's.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use prost::Message;
use prost_reflect::DynamicMessage;
use serde_json::json;
use symbolon::OutlinedKind;
use symbolon_core::{Actor, Call, CallError, Uuid};
use symbolon_wire::{Outgoing, Role, Target};

use crate::{note, say, stand_in};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The calling context. Its <CONTEXT>_BROKER_URL must be set
    #[arg(long = "as", value_name = "CONTEXT")]
    context: String,
    /// Such as practice.get_plan
    #[arg(value_name = "OWNER.KIND")]
    kind: String,
    /// The request in the Protobuf JSON mapping, or - to read it from standard input
    #[arg(default_value = "{}")]
    json: String,
    /// The aggregate that a command changes
    #[arg(long, value_name = "ID")]
    aggregate: Option<String>,
    /// A command's id, to retry one whose outcome is unknown. By default, a new one
    #[arg(long, value_name = "UUID", requires = "aggregate")]
    command_id: Option<Uuid>,
    /// The version that the aggregate must have; 0 if it must not exist
    #[arg(long, value_name = "VERSION", requires = "aggregate")]
    expected_version: Option<u64>,
    /// On whose behalf. Only the gateway may say
    #[arg(long, value_name = "ID")]
    actor: Option<String>,
    /// One of the actor's roles. It may be repeated
    #[arg(long, requires = "actor")]
    role: Vec<String>,
    /// How long to keep trying
    #[arg(long, value_name = "SECONDS", default_value = "10")]
    timeout: u64,
}

pub(crate) async fn run(project: &Path, options: Options) -> Result<u8> {
    let outline = stand_in::outline(project)?;
    let (outlined, manifest) = stand_in::resolve(&outline, &options.context, &options.kind)?;
    let response_type = outlined
        .response
        .clone()
        .with_context(|| format!("`{}` is a view or a private command, so it cannot be called", options.kind))?;
    let request = request(outlined, options)?;
    let command_id = request.target.as_ref().map(|target| target.command_id);

    let caller = stand_in::start(&outline, manifest).await?;
    let result = caller.transport().send(&stand_in::key(outlined), request).await;
    caller.close().await;

    match result {
        Ok(answer) => {
            let response =
                DynamicMessage::decode(response_type, answer.response).context("the reply breaks its contract")?;
            say(serde_json::to_string_pretty(&response)?);
            answer.version.inspect(|version| note(format_args!("version {version}")));
            Ok(0)
        }
        Err(CallError::Refused(refusal)) => {
            let error = json!({"code": refusal.code.name(), "reason": refusal.reason, "field": refusal.field, "message": refusal.message});
            say(format_args!("{:#}", json!({"error": error})));
            Ok(1)
        }
        Err(error @ CallError::OutcomeUnknown(_)) if let Some(id) = command_id => {
            bail!("{error}; to find out, send it again with --command-id {id}")
        }
        Err(error) => Err(error.into()),
    }
}

fn request(outlined: &OutlinedKind, options: Options) -> Result<Outgoing> {
    let text = if options.json == "-" { std::io::read_to_string(std::io::stdin())? } else { options.json };
    let mut json = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let message = DynamicMessage::deserialize(outlined.message.clone(), &mut json)
        .and_then(|message| json.end().map(|()| message));
    let message = message.with_context(|| format!("the JSON is not a `{}`", outlined.message.full_name()))?;

    ensure!(options.aggregate.is_some() || outlined.role != Role::Command, "a command needs --aggregate ID");
    ensure!(options.aggregate.is_none() || outlined.role == Role::Command, "a query takes no --aggregate");
    let mut call = Call::new().within(Duration::from_secs(options.timeout));
    call.actor = options.actor.map(|id| Actor { id, roles: options.role });
    let command_id = options.command_id.unwrap_or_else(Uuid::now_v7);
    let target = options.aggregate.map(|aggregate_id| Target {
        aggregate_id,
        command_id,
        expected_version: options.expected_version,
    });
    Ok(Outgoing { call, target, payload: message.encode_to_vec() })
}
