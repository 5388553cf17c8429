//! The broker port in memory: bindings, prefetch, redelivery and dead-lettering.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use symbolon_core::BoxFuture;
use symbolon_engine::ports::{Broker, BrokerError, Consumer, Delivery, Message, Published, Verdict};
use symbolon_wire::plan::Plan;
use tokio::sync::Notify;

use symbolon_engine::locked;

use crate::disturbance::{Dice, Step};

pub(crate) struct Server {
    state: Mutex<State>,
    changed: Notify,
    dice: Arc<Dice>,
}

#[derive(Default)]
struct State {
    /// Queues, by exchange and key. The plan has no wildcard.
    bindings: HashMap<(String, String), Vec<String>>,
    queues: HashMap<String, Queue>,
}

#[derive(Default)]
struct Queue {
    /// With whether each was delivered before.
    ready: VecDeque<(Message, bool)>,
    dead_letters: Option<(String, String)>,
    /// How many deliveries it has made.
    delivered: u64,
}

impl Server {
    pub(crate) fn new(plan: &Plan, dice: Arc<Dice>) -> Arc<Self> {
        let mut state = State::default();
        for binding in &plan.bindings {
            state.bind(&binding.source, &binding.routing_key, &binding.destination);
        }
        for queue in &plan.queues {
            let text = |name| Some(queue.arguments.get(name)?.as_str()?.to_owned());
            let dead_letters = text("x-dead-letter-exchange").zip(text("x-dead-letter-routing-key"));
            state.queues.insert(queue.name.clone(), Queue { ready: VecDeque::new(), dead_letters, delivered: 0 });
        }
        Arc::new(Self { state: Mutex::new(state), changed: Notify::new(), dice })
    }

    pub(crate) fn count(&self, is_counted: impl Fn(&str) -> bool) -> usize {
        locked(&self.state).queues.iter().filter(|(name, _)| is_counted(name)).map(|(_, queue)| queue.ready.len()).sum()
    }

    fn route_after(self: &Arc<Self>, hold: Duration, message: Message) {
        if hold.is_zero() {
            return self.route(&message);
        }
        let server = Arc::clone(self);
        tokio::spawn(async move {
            tokio::time::sleep(hold).await;
            server.route(&message);
        });
    }

    fn route(self: &Arc<Self>, message: &Message) {
        let mut state = locked(&self.state);
        let bound =
            state.bindings.get(&(message.exchange.clone(), message.routing_key.clone())).cloned().unwrap_or_default();
        for name in &bound {
            state.queues.entry(name.clone()).or_default().ready.push_back((message.clone(), false));
        }
        self.changed.notify_waiters();
    }

    fn dead_letter(self: &Arc<Self>, queue: &str, message: Message) {
        let target = locked(&self.state).queues.get(queue).and_then(|queue| queue.dead_letters.clone());
        if let Some((exchange, routing_key)) = target {
            self.route(&Message { exchange, routing_key, ..message });
        }
    }
}

impl State {
    fn bind(&mut self, exchange: &str, key: &str, queue: &str) {
        self.bindings.entry((exchange.to_owned(), key.to_owned())).or_default().push(queue.to_owned());
    }
}

pub(crate) struct MemoryBroker {
    pub(crate) server: Arc<Server>,
    pub(crate) user: String,
}

impl MemoryBroker {
    fn consumer(&self, queue: &str, reply_exchange: Option<&str>) -> Box<dyn Consumer> {
        Box::new(MemoryConsumer {
            server: Arc::clone(&self.server),
            queue: queue.to_owned(),
            reply_exchange: reply_exchange.map(str::to_owned),
            unsettled: Arc::default(),
            prefetch: 1,
            last_tag: 0,
            cancelled: false,
        })
    }
}

impl Broker for MemoryBroker {
    fn publish(&self, message: Message) -> BoxFuture<'_, Published> {
        let server = &self.server;
        let step = self.server.dice.step();
        let message = Message { user_id: self.user.clone(), ..message };
        let published = match step {
            Step::Fails => Published::NotSent("a disturbance".to_owned()),
            _ if !locked(&server.state)
                .bindings
                .contains_key(&(message.exchange.clone(), message.routing_key.clone())) =>
            {
                Published::Returned
            }
            _ => {
                server
                    .dice
                    .arrivals([".event.", ".marker."].iter().any(|role| message.message_type.contains(role)))
                    .into_iter()
                    .for_each(|hold| server.route_after(hold, message.clone()));
                if step == Step::Succeeds {
                    Published::Routed
                } else {
                    Published::Unconfirmed("a disturbance".to_owned())
                }
            }
        };
        Box::pin(std::future::ready(published))
    }

    fn consume<'a>(&'a self, queue: &'a str) -> BoxFuture<'a, Result<Box<dyn Consumer>, BrokerError>> {
        let exists = locked(&self.server.state).queues.contains_key(queue);
        let missing = || BrokerError { cause: format!("the plan has no queue `{queue}`"), is_permanent: false };
        Box::pin(std::future::ready(exists.then(|| self.consumer(queue, None)).ok_or_else(missing)))
    }

    fn listen<'a>(
        &'a self,
        exchange: &'a str,
        address: &'a str,
    ) -> BoxFuture<'a, Result<Box<dyn Consumer>, BrokerError>> {
        locked(&self.server.state).bind(exchange, address, address);
        Box::pin(std::future::ready(Ok(self.consumer(address, Some(exchange)))))
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

struct MemoryConsumer {
    server: Arc<Server>,
    queue: String,
    reply_exchange: Option<String>,
    unsettled: Arc<Mutex<BTreeMap<u64, Message>>>,
    prefetch: usize,
    last_tag: u64,
    cancelled: bool,
}

impl MemoryConsumer {
    fn take(&mut self) -> Option<Delivery> {
        let mut unsettled = locked(&self.unsettled);
        if unsettled.len() >= self.prefetch {
            return None;
        }
        let mut state = locked(&self.server.state);
        let queue = state.queues.get_mut(&self.queue)?;
        let (message, redelivered) = queue.ready.pop_front()?;
        queue.delivered += 1;
        self.last_tag = queue.delivered;
        if self.reply_exchange.is_none() {
            unsettled.insert(self.last_tag, message.clone());
        }
        let server = Arc::clone(&self.server);
        let queue = self.queue.clone();
        let unsettled = Arc::clone(&self.unsettled);
        let tag = self.last_tag;
        let settle = Box::new(move |verdict| {
            let message = locked(&unsettled).remove(&tag);
            match (message, verdict) {
                (Some(message), Verdict::DeadLetter) => server.dead_letter(&queue, message),
                (Some(message), _) if server.dice.step() == Step::Fails => {
                    locked(&server.state).queues.entry(queue).or_default().ready.push_front((message, true))
                }
                _ => {}
            }
            server.changed.notify_waiters();
        });
        Some(Delivery { message, redelivered, settle })
    }
}

impl Consumer for MemoryConsumer {
    fn next(&mut self) -> BoxFuture<'_, Option<Delivery>> {
        Box::pin(async {
            let server = Arc::clone(&self.server);
            while !self.cancelled {
                let changed = server.changed.notified();
                // Consumers take turns, as they do on a real queue.
                if locked(&server.state).queues.get(&self.queue).is_some_and(|queue| queue.delivered == self.last_tag) {
                    tokio::task::yield_now().await;
                }
                match self.take() {
                    Some(delivery) => return Some(delivery),
                    None => changed.await,
                }
            }
            None
        })
    }

    fn raise_prefetch(&mut self, more: u16) -> BoxFuture<'_, ()> {
        self.prefetch += usize::from(more);
        Box::pin(async {})
    }

    fn cancel(&mut self) -> BoxFuture<'_, ()> {
        self.cancelled = true;
        Box::pin(async {})
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async move { drop(self) })
    }
}

impl Drop for MemoryConsumer {
    fn drop(&mut self) {
        let unsettled = std::mem::take(&mut *locked(&self.unsettled));
        let mut state = locked(&self.server.state);
        if let Some(exchange) = self.reply_exchange.take() {
            state.bindings.remove(&(exchange, self.queue.clone()));
            state.queues.remove(&self.queue);
        } else if let Some(queue) = state.queues.get_mut(&self.queue) {
            unsettled.into_values().rev().for_each(|message| queue.ready.push_front((message, true)));
        }
        self.server.changed.notify_waiters();
    }
}
