//! From a bearer token to an actor. Nothing else in a request can name one.

use std::time::{SystemTime, UNIX_EPOCH};

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Header, Validation};
use serde::Deserialize;
use serde_json::Value;
use symbolon_core::Actor;
use symbolon_engine::locked;

use crate::keys::{Key, KeySet, Keys, Verified};
use crate::{Problem, Settings};

/// For clocks that differ.
const LEEWAY_SECONDS: u64 = 5;
const LONGEST_TOKEN: usize = 16 << 10;
const REMEMBERED_TOKENS: usize = 4096;
const TOOL: &str = "tool:";
const PERSON: &str = "person:";

#[derive(Deserialize)]
struct Claims {
    sub: String,
    exp: f64,
    #[serde(flatten)]
    others: Value,
}

pub(crate) struct Authenticator {
    pub(crate) keys: Keys,
    issuer: String,
    audience: String,
}

pub(crate) fn seconds_now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

impl Authenticator {
    pub(crate) fn new(settings: &Settings) -> Result<Self, String> {
        Ok(Self { keys: Keys::new(settings)?, issuer: settings.issuer.clone(), audience: settings.audience.clone() })
    }

    pub(crate) async fn required(&self, headers: &HeaderMap) -> Result<Verified, Problem> {
        self.optional(headers).await?.ok_or_else(|| Problem::unauthenticated("a bearer token is required"))
    }

    /// A token that is given must be valid, even where none is needed.
    pub(crate) async fn optional(&self, headers: &HeaderMap) -> Result<Option<Verified>, Problem> {
        let token = match Vec::from_iter(headers.get_all(AUTHORIZATION))[..] {
            [] => return Ok(None),
            [only] => only
                .to_str()
                .ok()
                .and_then(|value| value.split_once(' '))
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")),
            _ => None,
        };
        let token = token.map(|(_, token)| token.trim()).filter(|token| token.len() <= LONGEST_TOKEN);
        self.verify(token.ok_or_else(|| Problem::unauthenticated("Authorization must be one bearer token"))?)
            .await
            .map(Some)
    }

    async fn verify(&self, token: &str) -> Result<Verified, Problem> {
        let mut set = self.keys.current();
        let remembered = set.as_ref().and_then(|set| locked(&set.verified).get(token).cloned());
        if let Some(verified) = remembered.filter(|verified| seconds_now() < verified.expires) {
            return Ok(verified);
        }
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| Problem::unauthenticated("the token is not a signed JWT"))?;
        if set.as_ref().is_none_or(|set| header.kid.is_some() && set.keys.iter().all(|key| key.id != header.kid)) {
            let is_fresh = self.keys.refresh().await;
            set = self.keys.current().filter(|_| is_fresh);
        }
        let set = set.ok_or_else(|| Problem::unavailable("the issuer's keys cannot be fetched"))?;
        let verified = self.check(token, &header, &set).map_err(Problem::unauthenticated)?;
        let mut remembered = locked(&set.verified);
        if remembered.len() == REMEMBERED_TOKENS {
            remembered.clear();
        }
        remembered.insert(token.to_owned(), verified.clone());
        Ok(verified)
    }

    fn check(&self, token: &str, header: &Header, set: &KeySet) -> Result<Verified, &'static str> {
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[&self.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.validate_nbf = true;
        validation.leeway = LEEWAY_SECONDS;
        // The library refuses an algorithm of another family than the key's.
        let fits = |key: &&Key| {
            (header.kid.is_none() || key.id == header.kid) && key.algorithm.is_none_or(|own| own == header.alg)
        };
        for key in set.keys.iter().filter(fits) {
            match jsonwebtoken::decode::<Claims>(token, &key.key, &validation).map_err(|error| error.into_kind()) {
                Ok(valid) => return Ok(Verified { actor: actor(&valid.claims)?, expires: valid.claims.exp as u64 }),
                Err(ErrorKind::ExpiredSignature) => return Err("the token has expired"),
                Err(ErrorKind::ImmatureSignature) => return Err("the token is not valid yet"),
                Err(ErrorKind::InvalidIssuer | ErrorKind::InvalidAudience) => {
                    return Err("the token is of another issuer, or for another audience");
                }
                Err(ErrorKind::MissingRequiredClaim(_) | ErrorKind::Json(_)) => {
                    return Err("the token needs `sub`, `exp`, `iss` and `aud`");
                }
                Err(_) => {}
            }
        }
        Err("no key of the issuer's has signed the token")
    }
}

/// A tool's id begins with `tool:`. A person's is their subject, with `person:` before it if it
/// could otherwise be taken for a tool's, or for another such person's.
fn actor(Claims { sub, others, .. }: &Claims) -> Result<Actor, &'static str> {
    if !(1..=255).contains(&sub.len()) || sub.contains(char::is_control) {
        return Err("the token's subject must be 1 to 255 bytes, without control characters");
    }
    let names_its_client = ["client_id", "azp", "cid"].iter().any(|claim| others[claim] == **sub);
    let prefix = match names_its_client || others["gty"] == "client-credentials" || others["idtyp"] == "app" {
        true => TOOL,
        false if sub.starts_with(TOOL) || sub.starts_with(PERSON) => PERSON,
        false => "",
    };
    let roles = others["roles"].as_array().map_or(std::slice::from_ref(&others["roles"]), Vec::as_slice);
    Ok(Actor {
        id: format!("{prefix}{sub}"),
        roles: roles.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
    })
}
