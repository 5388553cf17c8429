//! A command's handler, as dispatch calls it.

use std::sync::Arc;

use symbolon_core::staged::{Change, Decision};
use symbolon_core::{Aggregate, BoxFuture, CommandContext, Repository};
use symbolon_wire::{Bytes, Decide, Failure, Invalid, Kind};

use crate::aggregates::Keeper;
use crate::ports::store::{Home, State};

/// The encoded response, and all that the handler staged.
type Decided = Result<(Vec<u8>, Decision<State>), Failure>;

/// A command's handler and its aggregate's place, with the aggregate's type hidden.
pub(crate) trait Decider: Send + Sync {
    fn kind(&self) -> &'static Kind;

    fn home(&self) -> &Arc<Home>;

    fn canonical(&self, command: Bytes) -> Result<Vec<u8>, Invalid>;

    fn decide<'a>(
        &'a self,
        cx: &'a CommandContext,
        state: Option<State>,
        version: u64,
        command: Bytes,
    ) -> BoxFuture<'a, Decided>;
}

pub(crate) struct Kept<A> {
    pub(crate) kind: &'static Kind,
    pub(crate) handler: Box<dyn Decide<A>>,
    pub(crate) keeper: Keeper<A>,
}

impl<A: Aggregate> Decider for Kept<A> {
    fn kind(&self) -> &'static Kind {
        self.kind
    }

    fn home(&self) -> &Arc<Home> {
        &self.keeper.home
    }

    fn canonical(&self, command: Bytes) -> Result<Vec<u8>, Invalid> {
        self.handler.canonical(command)
    }

    fn decide<'a>(
        &'a self,
        cx: &'a CommandContext,
        state: Option<State>,
        version: u64,
        command: Bytes,
    ) -> BoxFuture<'a, Decided> {
        Box::pin(async move {
            let mut aggregate =
                Repository::new(state.map(self.keeper.decode).transpose().map_err(Failure::Fault)?, version);
            let response = self.handler.decide(cx, &mut aggregate, command).await?;
            let Decision { change, messages } = aggregate.into_decision();
            let change = match change {
                Change::Keep => Change::Keep,
                Change::Save(state) => Change::Save((self.keeper.encode)(state).map_err(Failure::Fault)?),
                Change::Remove => Change::Remove,
            };
            Ok((response, Decision { change, messages }))
        })
    }
}
