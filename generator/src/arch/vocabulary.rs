//! What a package is to the rules.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::packages::Dependency;
use crate::model::{Context, Kind, Model, UnitId};
use crate::render::rust::{KindNames, Layout};

const DATABASE_DRIVERS: &[&str] = &[
    "bb8-postgres",
    "deadpool-postgres",
    "diesel",
    "diesel-async",
    "mongodb",
    "mysql",
    "mysql_async",
    "postgres",
    "redis",
    "rusqlite",
    "sea-orm",
    "sqlx",
    "sqlx-core",
    "sqlx-postgres",
    "tokio-postgres",
];
const NETWORK_DRIVERS: &[&str] = &[
    "actix-web",
    "amiquip",
    "amq-protocol",
    "amqprs",
    "async-nats",
    "axum",
    "deadpool-lapin",
    "hyper",
    "hyper-util",
    "lapin",
    "poem",
    "rdkafka",
    "reqwest",
    "rocket",
    "symbolon-gateway",
    "tonic",
    "tower-http",
    "ureq",
    "warp",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sort<'a> {
    Model(UnitId),
    Messaging(UnitId),
    /// A generated context crate.
    Manifest(&'a str),
    /// Hand-written, in that context's folder.
    Code(&'a str),
    Core,
    Wire,
    Runtime,
    DatabaseDriver,
    NetworkDriver,
    Other,
}

pub(super) struct Vocabulary<'a> {
    pub(super) root: &'a Path,
    pub(super) model: &'a Model,
    layout: Layout<'a>,
    generated: HashMap<String, Sort<'a>>,
    /// Each context's folder, the deepest first.
    folders: Vec<(PathBuf, &'a Context)>,
    pub(super) keys: HashSet<&'a str>,
}

impl<'a> Vocabulary<'a> {
    pub(super) fn new(root: &'a Path, model: &'a Model) -> Self {
        let mut generated = HashMap::new();
        for (id, unit) in model.units.iter().enumerate() {
            generated.extend([
                (format!("{}-model", unit.name), Sort::Model(id)),
                (format!("{}-messaging", unit.name), Sort::Messaging(id)),
            ]);
        }
        generated.extend(
            model.contexts.iter().map(|context| (format!("{}-context", context.name), Sort::Manifest(&context.name))),
        );
        let keys = model.units.iter().flat_map(|unit| &unit.kinds).map(|kind| kind.key.as_str()).collect();
        let mut vocabulary = Self { root, model, layout: Layout::new(model), generated, folders: Vec::new(), keys };
        vocabulary.folders = model.contexts.iter().map(|context| (vocabulary.folder_of(context), context)).collect();
        vocabulary.folders.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.components().count()));
        vocabulary
    }

    pub(super) fn folder_of(&self, context: &Context) -> PathBuf {
        let folder = self.root.join(&context.path);
        folder.canonicalize().unwrap_or(folder)
    }

    pub(super) fn context_at(&self, path: &Path) -> Option<&'a Context> {
        self.folders.iter().find(|(folder, _)| path.starts_with(folder)).map(|(_, context)| *context)
    }

    pub(super) fn sort_of(&self, Dependency { name, path, .. }: &Dependency) -> Sort<'a> {
        match name.as_str() {
            name if let Some(sort) = self.generated.get(name) => *sort,
            "symbolon-core" => Sort::Core,
            "symbolon-wire" | "prost" | "prost-types" | "prost-reflect" | "protobuf" => Sort::Wire,
            "symbolon-runtime" | "symbolon-admin" | "symbolon-testkit" => Sort::Runtime,
            name if DATABASE_DRIVERS.contains(&name) => Sort::DatabaseDriver,
            name if NETWORK_DRIVERS.contains(&name) => Sort::NetworkDriver,
            _ => path
                .as_deref()
                .and_then(|path| self.context_at(path))
                .map_or(Sort::Other, |context| Sort::Code(&context.name)),
        }
    }

    pub(super) fn kinds(&self, unit: UnitId) -> impl Iterator<Item = (&'a Kind, &KindNames)> {
        self.model.units[unit].kinds.iter().zip(&self.layout.units[unit].kinds)
    }

    pub(super) fn commands_port(&self, unit: UnitId) -> &str {
        &self.layout.units[unit].commands_port
    }

    /// Its own contracts, those that it consumes, and those that they use.
    pub(super) fn units_of(&self, context: &Context) -> HashSet<UnitId> {
        let mut pending = Vec::from_iter(context.unit.iter().chain(&context.consumes).copied());
        let mut units = HashSet::new();
        while let Some(unit) = pending.pop() {
            pending.extend(self.model.units[unit].dependencies.iter().filter(|_| !units.contains(&unit)));
            units.insert(unit);
        }
        units.extend(self.model.units.iter().position(|unit| unit.name == crate::config::SHARED));
        units
    }
}
