//! Calling as one of the deployment's contexts, with no generated code.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow, bail};
use symbolon::{Outline, OutlinedKind};
use symbolon_engine::clock::Clock;
use symbolon_engine::ports::Updates;
use symbolon_engine::{Engine, Kind, Limits, Manifest, Name, Ports};
use symbolon_runtime::Settings;
use symbolon_runtime::adaptors::Amqp;
use symbolon_runtime::storage::Collection;
use symbolon_wire::names;

pub(crate) fn outline(project: &Path) -> Result<Outline> {
    symbolon::outline(project).map_err(|problems| {
        anyhow!(
            "the project has errors, which `symbolon gen` shows: {}",
            problems.first().map_or("", |first| &first.message)
        )
    })
}

/// The kind, and a manifest that grants it alone.
pub(crate) fn resolve<'a>(outline: &'a Outline, context: &str, wanted: &str) -> Result<(&'a OutlinedKind, Manifest)> {
    let spelled = |kind: &OutlinedKind| format!("{}.{}", kind.owner, kind.name);
    let grant = |kind: &'a OutlinedKind| kind.callers.iter().find(|grant| grant.context == context);
    let Some((outlined, grant)) =
        outline.kinds.iter().find(|kind| spelled(kind) == wanted).and_then(|kind| Some((kind, grant(kind)?)))
    else {
        let granted: Vec<String> = outline.kinds.iter().filter(|kind| grant(kind).is_some()).map(spelled).collect();
        let granted = if granted.is_empty() { "nothing".to_owned() } else { granted.join(", ") };
        bail!("broker.json does not let `{}` send `{}`; it may send {granted}", context, wanted);
    };
    let owner = Name::from(&*outlined.owner);
    let kind = Kind {
        owner: owner.clone(),
        key: key(outlined).into(),
        role: outlined.role,
        visibility: outlined.visibility,
        number: outlined.number,
        reply_number: outlined.reply_number,
    };
    let manifest = Manifest {
        context: context.into(),
        sends: vec![kind.key.clone()],
        knows: vec![kind],
        vouches_to: Vec::from_iter(grant.allow_actor.then_some(owner)),
        ..Manifest::default()
    };
    Ok((outlined, manifest))
}

pub(crate) fn key(kind: &OutlinedKind) -> String {
    names::key(&kind.owner, kind.role, &kind.name)
}

/// An engine that only makes calls, under the context's own login.
pub(crate) async fn start(outline: &Outline, manifest: Manifest) -> Result<Engine<Collection>> {
    let settings = Settings::of_context(&outline.system, &manifest.context, |name| std::env::var(name).ok())?;
    let broker = Amqp::new(&manifest.context, &settings).map_err(Error::msg)?;
    broker.check_login().await.map_err(Error::msg)?;
    let broker = Arc::new(broker);
    let ports =
        Ports { deployment: settings.deployment, broker, store: None, updates: Updates::Wait, clock: Clock::System };
    Ok(Engine::new(manifest, Limits::default(), ports))
}
