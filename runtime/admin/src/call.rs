//! `call`: any request from the shell, through the same client as a service's.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use prost::Message;
use prost_reflect::DynamicMessage;
use serde_json::json;
use symbolon::{Outline, OutlinedKind};
use symbolon_core::{Actor, Call, CallError, Uuid};
use symbolon_runtime::{Service, Settings};
use symbolon_wire::{Invalid, Kind, Manifest, Outgoing, Owner, Role, Target, names};

use crate::{note, say};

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
    let outline = outline(project)?;
    let (outlined, manifest) = resolve(&outline, &options)?;
    let response_type = outlined
        .response
        .clone()
        .with_context(|| format!("`{}` is not answered, so only a handler can send it", options.kind))?;
    let request = request(outlined, manifest.sends[0], options)?;
    let command_id = request.target.as_ref().map(|target| target.command_id);

    let mut settings = Settings::from_env(&manifest)?;
    // The context's own service may be using its port.
    settings.health_addr = "127.0.0.1:0".to_owned();
    let caller = Service::builder(manifest).start(settings).await?;
    let result = caller.transport().send(request).await;
    caller.stop().await;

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

pub(crate) fn outline(project: &Path) -> Result<Outline> {
    symbolon::outline(project).map_err(|problems| {
        anyhow!(
            "the project has errors, which `symbolon gen` shows: {}",
            problems.first().map_or("", |first| &first.message)
        )
    })
}

/// The kind, and a manifest that grants it alone. Generated code would have these as statics.
fn resolve<'a>(outline: &'a Outline, options: &Options) -> Result<(&'a OutlinedKind, Manifest)> {
    let spelled = |kind: &OutlinedKind| format!("{}.{}", kind.owner, kind.name);
    let grant = |kind: &'a OutlinedKind| kind.callers.iter().find(|grant| grant.context == options.context);
    let Some((outlined, grant)) =
        outline.kinds.iter().find(|kind| spelled(kind) == options.kind).and_then(|kind| Some((kind, grant(kind)?)))
    else {
        let granted: Vec<String> = outline.kinds.iter().filter(|kind| grant(kind).is_some()).map(spelled).collect();
        let granted = if granted.is_empty() { "nothing".to_owned() } else { granted.join(", ") };
        bail!("broker.json does not let `{}` send `{}`; it may send {granted}", options.context, options.kind);
    };
    let forever = |text: &str| &*text.to_owned().leak();
    let owner = forever(&outlined.owner);
    let kind: &'static Kind = Box::leak(Box::new(Kind {
        owner: Box::leak(Box::new(Owner { name: owner, kinds: &[] })),
        name: forever(&outlined.name),
        key: forever(&names::key(owner, outlined.role, &outlined.name)),
        role: outlined.role,
        visibility: outlined.visibility,
        number: outlined.number,
        reply_number: outlined.reply_number,
        encode_staged: |_| Err(Invalid::malformed("this program stages nothing")),
    }));
    let manifest = Manifest {
        system: forever(&outline.system),
        context: forever(&options.context),
        persisted: false,
        owner: None,
        callers: &[],
        sends: vec![kind].leak(),
        vouches_to: Vec::from_iter(grant.allow_actor.then_some(owner)).leak(),
        subscriptions: &[],
        retry_seconds: &[],
    };
    Ok((outlined, manifest))
}

fn request(outlined: &OutlinedKind, kind: &'static Kind, options: Options) -> Result<Outgoing> {
    let text = if options.json == "-" { std::io::read_to_string(std::io::stdin())? } else { options.json };
    let mut json = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let message = DynamicMessage::deserialize(outlined.message.clone(), &mut json)
        .and_then(|message| json.end().map(|()| message));
    let message = message.with_context(|| format!("the JSON is not a `{}`", outlined.message.full_name()))?;

    ensure!(options.aggregate.is_some() || kind.role != Role::Command, "a command needs --aggregate ID");
    ensure!(options.aggregate.is_none() || kind.role == Role::Command, "a query takes no --aggregate");
    let mut call = Call::new().within(Duration::from_secs(options.timeout));
    call.actor = options.actor.map(|id| Actor { id, roles: options.role });
    let command_id = options.command_id.unwrap_or_else(Uuid::now_v7);
    let target = options.aggregate.map(|aggregate_id| Target {
        aggregate_id,
        command_id,
        expected_version: options.expected_version,
    });
    Ok(Outgoing { kind, call, target, payload: message.encode_to_vec() })
}
