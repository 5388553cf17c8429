//! The handlers of queries and commands.

use std::sync::Arc;

use symbolon_core::staged::Change;
use symbolon_core::{Aggregate, BoxFuture, CommandContext, Fault, QueryContext, Repository};
use symbolon_engine::ports::unstorable;
use symbolon_engine::registry::{self as engine, CommandHandler, Decision, QueryHandler};
use symbolon_wire::{Bytes, CommandRegistration, Decide, Failure, QueryRegistration, Respond};

use super::registrations::{Registration, Registrations};
use super::staged::Encoders;
use crate::storage::{AggregateStore, FirstLoads, Mapping, State};

struct TypedQuery(Box<dyn Respond>);

impl QueryHandler for TypedQuery {
    fn answer<'a>(&'a self, cx: &'a QueryContext, query: Bytes) -> BoxFuture<'a, Result<Vec<u8>, Failure>> {
        self.0.respond(cx, query)
    }
}

impl Registration for QueryRegistration {
    fn add_to(self, registrations: &mut Registrations) {
        let handler = Box::new(TypedQuery(self.handler));
        registrations.registry.queries.push(engine::QueryRegistration { key: self.kind.key.into(), handler });
    }
}

struct TypedCommand<A> {
    handler: Box<dyn Decide<A>>,
    mapping: Mapping<A>,
    encoders: Arc<Encoders>,
    first_loads: FirstLoads,
}

impl<A: Aggregate> CommandHandler<State> for TypedCommand<A> {
    fn canonical(&self, command: Bytes) -> Option<Vec<u8>> {
        self.handler.canonical(command).ok()
    }

    fn check_ready(&self) -> Result<(), Fault> {
        match &self.mapping.collection.own_table {
            Some(table) if table.load_reads_copies || table.save_reads_copies => self.first_loads.require_tables(),
            _ => Ok(()),
        }
    }

    fn decide<'a>(
        &'a self,
        cx: &'a CommandContext,
        state: Option<&'a State>,
        version: u64,
        command: Bytes,
    ) -> BoxFuture<'a, Result<Decision<State>, Failure>> {
        Box::pin(async move {
            let state = state.map(self.mapping.decode).transpose().map_err(Failure::Fault)?;
            let mut aggregate = Repository::new(state, version);
            let response = self.handler.decide(cx, &mut aggregate, command).await?;
            let decision = aggregate.into_decision();
            let change = decision.change.try_map(self.mapping.encode).map_err(Failure::Fault)?;
            // It is checked here, since only the last state of a chain reaches the database.
            if matches!(&change, Change::Save(state) if state.is_unstorable()) {
                return Err(Failure::Refused(unstorable()));
            }
            Ok(Decision { response, change, staged: self.encoders.encode(decision.messages).map_err(Failure::Fault)? })
        })
    }
}

impl<A: Aggregate, Store: AggregateStore<A>> Registration for CommandRegistration<A, Store> {
    fn add_to(self, registrations: &mut Registrations) {
        let key = self.kind.key;
        if let Some(owner) = A::OWNER.filter(|owner| *owner != self.kind.owner.name) {
            registrations.problems.push(format!("`{key}` would change `{}`, whose `OWNER` is `{owner}`", A::NAME));
        }
        let mapping = self.store.mapping();
        let collection = mapping.collection.clone();
        let handler = Box::new(TypedCommand {
            handler: self.handler,
            mapping,
            encoders: Arc::clone(&registrations.encoders),
            first_loads: registrations.first_loads.clone(),
        });
        registrations.registry.commands.push(engine::CommandRegistration { key: key.into(), collection, handler });
    }
}
