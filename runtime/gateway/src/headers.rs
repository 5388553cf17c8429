//! What a command's headers say.

use axum::http::HeaderMap;
use symbolon_core::{Actor, Code, Refusal, Uuid};
use symbolon_engine::ids::derived_id;

use crate::Problem;

pub(crate) const CORRELATION: &str = "x-correlation-id";

/// `None` if it is absent.
fn single<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, Problem> {
    match Vec::from_iter(headers.get_all(name).iter().map(|value| value.to_str()))[..] {
        [] => Ok(None),
        [Ok(only)] => Ok(Some(only.trim())),
        _ => Err(Problem::invalid("", format!("{name} must be given once, in ASCII"))),
    }
}

fn unquoted(text: &str) -> &str {
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text)
}

/// The caller's own, if it is fit to pass on.
pub(crate) fn correlation_id(headers: &HeaderMap) -> String {
    let given = single(headers, CORRELATION).ok().flatten().filter(|id| (1..=255).contains(&id.len()));
    given.map_or_else(|| Uuid::now_v7().to_string(), str::to_owned)
}

/// Two people's keys never meet. Ids are stored, so their making never changes.
pub(crate) fn command_id(headers: &HeaderMap, actor: &Actor) -> Result<Uuid, Problem> {
    let key = single(headers, "Idempotency-Key")?.map(unquoted).filter(|key| (1..=255).contains(&key.len()));
    let key = key.ok_or_else(|| {
        Problem::invalid("", "a command needs an Idempotency-Key of 1 to 255 characters, the same on every retry")
    })?;
    Ok(derived_id(Uuid::nil(), &[&actor.id, key]))
}

pub(crate) fn expected_version(headers: &HeaderMap) -> Result<Option<u64>, Problem> {
    match (single(headers, "If-Match")?, single(headers, "If-None-Match")?) {
        (None, None) => Ok(None),
        (None, Some("*")) => Ok(Some(0)),
        (Some(tag), None) if tag != "*" && !tag.contains(',') => {
            // A proxy that compresses a response weakens its ETag.
            let version = unquoted(tag.trim_start_matches("W/")).parse::<i64>().ok().filter(|version| *version > 0);
            let never = || Refusal::new(Code::VersionConflict, "If-Match is no ETag that this gateway gives").into();
            version.map(|version| Some(version.unsigned_abs())).ok_or_else(never)
        }
        _ => Err(Problem::invalid("", "give either If-Match with one ETag, or If-None-Match: *")),
    }
}
