//! An owner and its caller on the engine alone: their manifests are made at run time, and their handlers work on bytes.

use std::future::ready;

use symbolon_core::staged::Change;
use symbolon_core::{BoxFuture, Call, CommandContext, Uuid};
use symbolon_engine::clock::Clock;
use symbolon_engine::ports::Updates;
use symbolon_engine::registry::{CommandHandler, CommandRegistration, Decision, Failure, Problem, Registry, Staged};
use symbolon_engine::{Caller, Engine, Kind, Limits, Manifest, Ports};
use symbolon_runtime::storage::{Collection, State};
use symbolon_tests::{PEER, TESTBED};
use symbolon_wire::{Bytes, Outgoing, Role, Target, Visibility, names};

use crate::conformance::{World, on_both};

on_both! {
    a_manifest_made_at_run_time_gives_an_owner_that_applies_each_command_once,
}

/// Adds the command's length to a number, and answers with the sum. One command makes it panic outside any future.
struct AddLength;

impl CommandHandler<State> for AddLength {
    fn canonical(&self, command: Bytes) -> Option<Vec<u8>> {
        assert!(command != "panic");
        Some(command.into())
    }

    fn decide<'a>(
        &'a self,
        _: &'a CommandContext,
        state: Option<&'a State>,
        _: u64,
        command: Bytes,
    ) -> BoxFuture<'a, Result<Decision<State>, Failure>> {
        assert!(command != "panic");
        let before: usize = if let Some(State::Document { json, .. }) = state { json.parse().unwrap() } else { 0 };
        let sum = (before + command.len()).to_string();
        let change = Change::Save(State::Document { schema: 1, json: sum.clone() });
        Box::pin(ready(Ok(Decision { response: sum.into(), change, staged: Staged::default() })))
    }
}

async fn a_manifest_made_at_run_time_gives_an_owner_that_applies_each_command_once(world: &World) {
    // The testbed lends only its logins, its queues and its database.
    let ports = |context: &symbolon_wire::Manifest| Ports {
        deployment: match world {
            World::Memory(_) => context.system.to_owned(),
            World::Real(real) => real.deployment.name.clone(),
        },
        broker: world.broker(context),
        store: context.persisted.then(|| world.store(context)),
        updates: Updates::Wait,
        clock: Clock::System,
    };
    let key = names::key("testbed", Role::Command, "bump");
    let kind = Kind {
        owner: "testbed".into(),
        key: key.as_str().into(),
        role: Role::Command,
        visibility: Visibility::Public,
        number: 77,
        reply_number: 78,
    };
    let grant = Caller { context: "testbed_peer".into(), allow_actor: false, keys: vec![kind.key.clone()] };
    let owners =
        Manifest { context: "testbed".into(), offers: vec![kind.clone()], callers: vec![grant], ..Manifest::default() };
    let owner = Engine::new(owners, Limits::default(), ports(&TESTBED));
    assert_eq!(owner.serve(Registry::default(), ready(())), Err(vec![Problem::NoHandler(kind.key.clone())]));
    let registration = CommandRegistration {
        key: kind.key.clone(),
        collection: Collection::of_documents("sum"),
        handler: Box::new(AddLength),
    };
    owner.serve(Registry { commands: vec![registration], ..Registry::default() }, ready(())).unwrap();

    let callers = Manifest {
        context: "testbed_peer".into(),
        sends: vec![kind.key.clone()],
        knows: vec![kind],
        ..Manifest::default()
    };
    let caller = Engine::new(callers, Limits::default(), ports(&PEER.caller_only()));
    let repeated = Uuid::new_v4();
    for (command_id, sum, version) in [(repeated, "3", 1), (Uuid::new_v4(), "6", 2), (repeated, "3", 1)] {
        let target = Some(Target { aggregate_id: "a".into(), command_id, expected_version: None });
        let answer =
            caller.transport().send(&key, Outgoing { call: Call::new(), target, payload: "abc".into() }).await.unwrap();
        assert_eq!((answer.response, answer.version), (sum.into(), Some(version)));
    }
    let target = Some(Target { aggregate_id: "a".into(), command_id: Uuid::new_v4(), expected_version: None });
    let poison = Outgoing { call: Call::new().once(), target, payload: "panic".into() };
    assert!(caller.transport().send(&key, poison).await.is_err());
    world.has_dead_letters("testbed.commands", 1).await;
    caller.close().await;
    owner.drain().await;
    owner.close().await;
}
