//! Calling as one of the deployment's contexts, with no generated code.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use symbolon::{Outline, OutlinedKind};
use symbolon_runtime::{Service, Settings};
use symbolon_wire::{Invalid, Kind, Manifest, Owner, names};

pub(crate) fn outline(project: &Path) -> Result<Outline> {
    symbolon::outline(project).map_err(|problems| {
        anyhow!(
            "the project has errors, which `symbolon gen` shows: {}",
            problems.first().map_or("", |first| &first.message)
        )
    })
}

/// The kind, and a manifest that grants it alone. Generated code would have these as statics.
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
        streams: &[],
        encode_staged: |_| Err(Invalid::malformed("this program stages nothing")),
    }));
    let manifest = Manifest {
        system: forever(&outline.system),
        context: forever(context),
        persisted: false,
        owner: None,
        callers: &[],
        scopes: &[],
        sends: vec![kind].leak(),
        vouches_to: Vec::from_iter(grant.allow_actor.then_some(owner)).leak(),
        subscriptions: &[],
        retry_seconds: &[],
    };
    Ok((outlined, manifest))
}

pub(crate) async fn start(manifest: Manifest) -> Result<Service> {
    let mut settings = Settings::from_env(&manifest)?;
    // The context's own service may be using its port, and this sends nothing to browsers.
    (settings.health_addr, settings.centrifugo_url) = ("127.0.0.1:0".to_owned(), None);
    Ok(Service::builder(manifest).start(settings).await?)
}
