//! `catalogue.json` and `broker.json`. These types are the one description of both files: their
//! comments and attributes become the JSON Schemas, which the reader then checks against.

mod document;
mod names;
mod shape;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use document::Document;
pub(crate) use names::{SHARED, is_name};

use crate::diagnostics::{Diagnostics, Source, Stop};
use crate::tree::Tree;

pub(crate) const CATALOGUE: &str = "catalogue.json";
pub(crate) const ACCEPTANCES: &str = "compat.json";
pub(crate) const BROKER: &str = "broker.json";

pub(crate) struct Config {
    pub(crate) catalogue: Document<Catalogue>,
    pub(crate) broker: Document<Broker>,
}

pub(crate) fn read(tree: &Tree, diagnostics: &mut Diagnostics) -> Result<Config, Stop> {
    let catalogue = tree.read(CATALOGUE).map_err(|unreadable| match tree.has(CATALOGUE) {
        true => unreadable,
        false => unreadable.help("run this inside a project, or name its folder with `-C DIR`"),
    });
    // A project that only generates types has nothing to grant.
    let broker = or_empty(tree, BROKER);
    let catalogue = Document::parse(catalogue, diagnostics);
    let broker = Document::parse(broker, diagnostics);
    if let Ok(catalogue) = &catalogue {
        names::check(catalogue, diagnostics);
    }
    diagnostics.checkpoint()?;
    Ok(Config { catalogue: catalogue?, broker: broker? })
}

fn or_empty(tree: &Tree, path: &str) -> Result<std::sync::Arc<Source>, crate::Diagnostic> {
    if tree.has(path) { tree.read(path) } else { Ok(Source::new(path, "{}".to_owned())) }
}

pub(crate) fn acceptances(tree: &Tree, diagnostics: &mut Diagnostics) -> Result<Document<Acceptances>, Stop> {
    Document::parse(or_empty(tree, ACCEPTANCES), diagnostics)
}

/// Breaking changes that are made on purpose.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Acceptances {
    /// For editors.
    #[serde(default, rename = "$schema")]
    _schema: String,
    /// The reason for each, by the finding that `symbolon compat` names.
    #[serde(default)]
    pub(crate) accepted: BTreeMap<String, String>,
}

/// Which contracts exist, who owns them, and which contexts are deployed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Catalogue {
    /// For editors.
    #[serde(default, rename = "$schema")]
    _schema: String,
    /// Lower-case letters and digits. The default name of a deployment.
    pub(crate) system: String,
    /// Import roots, relative to this file.
    #[serde(default = "default_include")]
    pub(crate) include: Vec<String>,
    /// The contexts that offer contracts.
    pub(crate) owners: BTreeMap<String, Owner>,
    /// The deployed contexts. Any other owner or consumer generates code only.
    #[serde(default)]
    pub(crate) contexts: BTreeMap<String, Context>,
}

fn default_include() -> Vec<String> {
    vec!["contracts".to_owned()]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Owner {
    /// The owner's files, as import paths or globs.
    #[schemars(length(min = 1))]
    pub(crate) files: BTreeSet<String>,
    /// Contexts that get client bindings. This grants nothing.
    #[serde(default)]
    pub(crate) consumers: BTreeSet<String>,
    /// The gateway's routes to this owner, by method and path, such as `POST /plans/{id}`.
    #[serde(default)]
    pub(crate) routes: BTreeMap<String, Route>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Route {
    /// The query or command that is sent.
    pub(crate) kind: String,
    /// For a command, the path parameter that is its aggregate's id. Any other names a field.
    pub(crate) aggregate: Option<String>,
    /// The response's fields that browsers see, each down to a plain value, such as `items.minutes`.
    pub(crate) expose: BTreeSet<String>,
    /// The roles that the actor needs, all of them.
    #[serde(default)]
    pub(crate) roles: BTreeSet<String>,
    /// Whether a query needs no token.
    #[serde(default)]
    pub(crate) public: bool,
    /// For a query, the response's integer field that is its aggregate's version.
    pub(crate) etag: Option<String>,
    /// The largest value that is accepted, by integer field of the request.
    #[serde(default)]
    pub(crate) maximum: BTreeMap<String, u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Context {
    /// Whether it has a database. The default is `postgres` in Rust, and `none` in any other language.
    pub(crate) persistence: Option<Persistence>,
    /// Whether it uses the broker. The default is `amqp`.
    #[serde(default)]
    pub(crate) messaging: Messaging,
    /// What it is written in. The default is `rust`.
    #[serde(default)]
    pub(crate) language: Language,
    /// Its folder. The default is `services/<context>`.
    #[serde(default)]
    pub(crate) path: String,
    /// The waits between the attempts at a command or an event.
    #[serde(default = "default_retry_seconds")]
    #[schemars(inner(range(min = 1, max = 604_800)), length(max = 64))]
    pub(crate) retry_seconds: Vec<u32>,
}

impl Context {
    pub(crate) fn is_persisted(&self) -> bool {
        self.persistence.map_or(self.language == Language::Rust, |chosen| chosen == Persistence::Postgres)
    }
}

fn default_retry_seconds() -> Vec<u32> {
    vec![1, 5, 30, 120, 300]
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Persistence {
    Postgres,
    None,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Messaging {
    #[default]
    Amqp,
    None,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Language {
    #[default]
    Rust,
    Python,
    Go,
}

/// Who may send and receive what. Anything not granted here is refused.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Broker {
    /// For editors.
    #[serde(default, rename = "$schema")]
    _schema: String,
    /// The one context that authenticates people.
    pub(crate) gateway: Option<String>,
    /// Grants, by the owner that gives them.
    #[serde(default)]
    pub(crate) owners: BTreeMap<String, Grants>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Grants {
    /// Who may send the owner's requests. `{}` says nobody yet.
    pub(crate) callers: Option<BTreeMap<String, Caller>>,
    /// Who receives the owner's events.
    #[serde(default)]
    pub(crate) subscribers: BTreeMap<String, Subscriber>,
    /// Who may read checkpoints: by context, then by view.
    #[serde(default)]
    pub(crate) readers: BTreeMap<String, BTreeMap<String, Reading>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reading {
    /// `all`, or `prefix:` and what the ids that it may read begin with.
    pub(crate) scope: String,
}

impl Reading {
    /// `None` for a scope of neither form.
    pub(crate) fn id_prefix(&self) -> Option<&str> {
        let prefix = self
            .scope
            .strip_prefix("prefix:")
            .filter(|prefix| (1..=255).contains(&prefix.len()) && !prefix.contains(char::is_control));
        prefix.or((self.scope == "all").then_some(""))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Caller {
    /// The requests that it may send, each by name.
    pub(crate) kinds: BTreeSet<String>,
    /// Whether it may vouch for an actor. Only the gateway may.
    #[serde(default)]
    pub(crate) allow_actor: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Subscriber {
    /// The events that it receives, each by name.
    pub(crate) kinds: BTreeSet<String>,
    /// Events reach a subscriber for every id. One that may read only a prefix of a view must say `all` here.
    pub(crate) scope: Option<EventScope>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EventScope {
    All,
}

pub(crate) fn schema<T: JsonSchema>() -> serde_json::Value {
    let settings = schemars::generate::SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}
