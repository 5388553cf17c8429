//! Given an aggregate, when one handler decides, then look at what it staged.

use symbolon_core::staged::{Change, Messages};
use symbolon_core::{Actor, Command, CommandContext, Event, HandlerError, Realtime, Repository, Timestamp};

/// An aggregate's state before a command.
///
/// ```
/// # use symbolon_core::*;
/// # use symbolon_testkit::Given;
/// # async fn double(_: &CommandContext, number: &mut Repository<u32>) -> Result<Empty, HandlerError> {
/// #     number.save(number.get().unwrap() * 2);
/// #     Ok(Empty {})
/// # }
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// let then = Given::saved("n-1", 21, 3).when(async |cx, number| double(cx, number).await).await;
/// assert_eq!((then.state, then.version), (Some(42), 4));
/// # });
/// ```
#[must_use]
pub struct Given<A> {
    cx: CommandContext,
    state: Option<A>,
    version: u64,
}

/// What would be committed. After a failure, that is nothing.
pub struct Then<A, T, R> {
    /// What the handler returned.
    pub result: Result<T, HandlerError<R>>,
    /// The state afterwards.
    pub state: Option<A>,
    /// The version afterwards.
    pub version: u64,
    messages: Messages,
}

impl<A: Clone> Given<A> {
    /// An aggregate that does not exist.
    pub fn nothing(id: &str) -> Self {
        Self { cx: CommandContext { aggregate_id: id.to_owned(), ..Default::default() }, state: None, version: 0 }
    }

    /// An aggregate at a version.
    pub fn saved(id: &str, state: A, version: u64) -> Self {
        Self { state: Some(state), version, ..Self::nothing(id) }
    }

    /// On whose behalf the command comes. By default, nobody's.
    pub fn acting_as(mut self, actor: Actor) -> Self {
        self.cx.request.actor = Some(actor);
        self
    }

    /// The handler's `cx.now`. By default, 1970.
    pub fn at(mut self, now: Timestamp) -> Self {
        self.cx.request.now = now;
        self
    }

    /// Runs the handler, as in `.when(async |cx, plan| handler.save_plan(cx, plan, command).await)`.
    pub async fn when<T, R>(
        self,
        handler: impl AsyncFnOnce(&CommandContext, &mut Repository<A>) -> Result<T, HandlerError<R>>,
    ) -> Then<A, T, R> {
        let mut aggregate = Repository::new(self.state.clone(), self.version);
        let result = handler(&self.cx, &mut aggregate).await;
        let decision = aggregate.into_decision();
        if result.is_err() {
            return Then { result, state: self.state, version: self.version, messages: Messages::default() };
        }
        let version = self.version + u64::from(decision.raises_version());
        let state = match decision.change {
            Change::Keep => self.state,
            Change::Save(state) => Some(state),
            Change::Remove => None,
        };
        Then { result, state, version, messages: decision.messages }
    }
}

impl<A, T, R> Then<A, T, R> {
    /// The facts of one type that were recorded, in order.
    pub fn facts<E: Event>(&self) -> Vec<&E> {
        self.messages.facts.iter().filter_map(|fact| fact.message.downcast_ref()).collect()
    }

    /// The commands of one type that were staged, each with its aggregate's id and its due time.
    pub fn commands<C: Command>(&self) -> Vec<(&str, Option<Timestamp>, &C)> {
        let staged = self.messages.commands.iter();
        staged
            .filter_map(|each| Some((each.aggregate_id.as_str(), each.due, each.command.message.downcast_ref()?)))
            .collect()
    }

    /// The updates for browsers that were staged.
    pub fn updates(&self) -> &[Realtime] {
        &self.messages.updates
    }
}
