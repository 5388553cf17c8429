//! An owner with any number of kinds, which puts each command's text into its state, its event and its answer.
//!
//! Its contracts are made at run time, so it and its callers work on the engine's bytes.

use std::fs;
use std::future::ready;
use std::sync::Arc;

use prost::Message;
use serde_json::json;
use symbolon_admin::database;
use symbolon_admin::management::URL_VARIABLE;
use symbolon_core::staged::Change;
use symbolon_core::{BoxFuture, Call, CommandContext, Uuid};
use symbolon_engine::clock::Clock;
use symbolon_engine::ports::Updates;
use symbolon_engine::registry::{
    CommandHandler, CommandRegistration, Decision, EncodedEvent, Failure, Registry, Staged,
};
use symbolon_engine::{Caller, Engine, Kind, Limits, Manifest, Ports};
use symbolon_runtime::Settings;
use symbolon_runtime::adaptors::{Amqp, Postgres};
use symbolon_runtime::storage::{Collection, State, Store};
use symbolon_tests::real::{Real, required};
use symbolon_tests::{PATIENCE, PEER};
use symbolon_wire::{Bytes, Outgoing, Role, Target, Transport, Visibility, names};
use tempfile::TempDir;

use crate::synthetic::Shape;
use crate::system::{seconds, symbolon};

pub(crate) const OWNER: &str = "shop";
pub(crate) const EVENTS: &str = "hub.events.shop";

pub(crate) struct Echoing {
    pub(crate) real: Real,
    commands: Vec<Kind>,
    engines: Vec<Engine<Collection>>,
    _project: TempDir,
}

/// It has the key of the event that it records.
struct Echo(String);

impl CommandHandler<State> for Echo {
    fn canonical(&self, command: Bytes) -> Option<Vec<u8>> {
        Some(command.into())
    }

    fn decide<'a>(
        &'a self,
        _: &'a CommandContext,
        _: Option<&'a State>,
        _: u64,
        command: Bytes,
    ) -> BoxFuture<'a, Result<Decision<State>, Failure>> {
        // A message whose first field is a text has the same bytes as this wrapper.
        let text = String::decode(command.clone()).unwrap();
        let change = Change::Save(State::Document { schema: 1, json: json!({"text": text}).to_string() });
        let events = vec![EncodedEvent { key: self.0.clone().into(), payload: command.to_vec() }];
        Box::pin(ready(Ok(Decision {
            response: command.into(),
            change,
            staged: Staged { events, ..Staged::default() },
        })))
    }
}

impl Echoing {
    /// With this many kinds of command, and as many of event.
    pub(crate) async fn start(count: usize) -> Self {
        let shape = Shape([("query", "get", 1), ("command", "set", count), ("event", "did", count)]);
        let project = TempDir::new().unwrap();
        let catalogue = json!({
            "system": "echoing",
            "owners": {OWNER: {"files": ["shop/v1/*.proto"], "consumers": ["hub"]}},
            "contexts": {OWNER: {}, "hub": {}},
        });
        let grants = json!({
            "callers": {"hub": {"kinds": shape.kinds(&["command"])}},
            "subscribers": {"hub": {"kinds": shape.kinds(&["event"])}},
        });
        fs::create_dir_all(project.path().join("contracts/shop/v1")).unwrap();
        for (path, text) in [
            ("contracts/shop/v1/all.proto", shape.contract(OWNER)),
            ("catalogue.json", catalogue.to_string()),
            ("broker.json", json!({"owners": {OWNER: grants}}).to_string()),
        ] {
            fs::write(project.path().join(path), text).unwrap();
        }
        seconds(symbolon(project.path()).arg("gen")).await;
        let real = Real::on(project.path(), &required(URL_VARIABLE), &required(database::URL_VARIABLE)).await;

        let [commands, events] = [Role::Command, Role::Event].map(|role| {
            let kind = |(number, name): (u32, String)| Kind {
                owner: OWNER.into(),
                key: names::key(OWNER, role, &name).into(),
                role,
                visibility: Visibility::Public,
                number,
                reply_number: number + 1,
            };
            Vec::from_iter((10..).zip(shape.kinds(&[role.name()])).map(kind))
        });
        let registration = |(command, event): (&Kind, &Kind)| CommandRegistration {
            key: command.key.clone(),
            collection: Collection::of_documents("order"),
            handler: Box::new(Echo(event.key.to_string())),
        };
        let registry =
            Registry { commands: commands.iter().zip(&events).map(registration).collect(), ..Registry::default() };
        let keys = commands.iter().map(|kind| kind.key.clone()).collect();
        let manifest = Manifest {
            context: OWNER.into(),
            offers: [commands.clone(), events].concat(),
            callers: vec![Caller { context: "hub".into(), allow_actor: false, keys }],
            ..Manifest::default()
        };
        let mut echoing = Self { real, commands, engines: Vec::new(), _project: project };
        let store = Postgres::new(&echoing.real.variables["SHOP_DATABASE_URL"], 10).unwrap();
        echoing.engine(OWNER, manifest, Some(Arc::new(store))).serve(registry, ready(())).unwrap();
        echoing
    }

    fn engine(&mut self, context: &'static str, manifest: Manifest, store: Option<Arc<Store>>) -> Engine<Collection> {
        let settings: Settings = self.real.settings(&symbolon_wire::Manifest { context, ..PEER });
        let broker = Arc::new(Amqp::new(context, &settings).unwrap());
        let ports =
            Ports { deployment: settings.deployment, broker, store, updates: Updates::Drop, clock: Clock::System };
        let engine = Engine::new(manifest, Limits::default(), ports);
        self.engines.push(engine.clone());
        engine
    }

    /// Each has connections and a reply address of its own.
    pub(crate) fn client(&mut self) -> Client {
        let keys = Vec::from_iter(self.commands.iter().map(|kind| kind.key.clone()));
        let manifest = Manifest {
            context: "hub".into(),
            sends: keys.clone(),
            knows: self.commands.clone(),
            ..Manifest::default()
        };
        Client { transport: self.engine("hub", manifest, None).transport(), keys: keys.into() }
    }

    pub(crate) async fn close(self) {
        for engine in &self.engines {
            engine.close().await;
        }
    }
}

#[derive(Clone)]
pub(crate) struct Client {
    transport: Arc<dyn Transport>,
    keys: Arc<[Arc<str>]>,
}

impl Client {
    /// Sends a command of any one kind.
    pub(crate) async fn send(&self, aggregate_id: String, text: String) {
        let payload = text.encode_to_vec();
        let target = Some(Target { aggregate_id, command_id: Uuid::now_v7(), expected_version: None });
        let request = Outgoing { call: Call::new().within(PATIENCE), target, payload: payload.clone() };
        let answer = self.transport.send(&self.keys[fastrand::usize(..self.keys.len())], request).await;
        assert_eq!(answer.unwrap().response, payload);
    }
}
