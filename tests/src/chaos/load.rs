//! The callers, and their record of what they were told.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use symbolon_core::{Call, CallError, Uuid};
use testbed_messaging::Client;
use testbed_model::TestbedCommands;
use testbed_model::v1::{Behaviour, Bump, BumpRow};

use super::ledger::{Answer, Sent};

pub(super) struct Load {
    /// Of two contexts, whose command ids are the same.
    clients: [Client; 2],
    seed: u64,
    /// The share of commands that meet on one aggregate of their sort.
    hot_share: f64,
    last_tag: AtomicI64,
    /// Whether any replica knows `bump_row`.
    pub(super) uses_newer_kind: AtomicBool,
    sent: Mutex<Vec<Sent>>,
}

impl Load {
    pub(super) fn new(clients: [Client; 2], seed: u64, hot_share: f64) -> Arc<Self> {
        Arc::new(Self {
            clients,
            seed,
            hot_share,
            last_tag: 0.into(),
            uses_newer_kind: false.into(),
            sent: Mutex::default(),
        })
    }

    pub(super) fn count(&self) -> usize {
        self.sent.lock().unwrap().len()
    }

    /// One new command. Some callers give up after one attempt, so that outcomes stay unknown.
    pub(super) async fn send(&self, timeout: Duration) -> Answer {
        let tag = self.last_tag.fetch_add(1, Relaxed) + 1;
        let mut random = fastrand::Rng::with_seed(self.seed.rotate_left(32) ^ tag.unsigned_abs());
        let sort = if random.bool() && self.uses_newer_kind.load(Relaxed) { "row" } else { "counter" };
        // Each aggregate is left behind after a while.
        let place = if random.f64() < self.hot_share { 0 } else { random.u8(1..100) };
        let aggregate = format!("{sort}-{}-{place}", tag / 2000);
        let is_to_be_rejected = random.u8(..20) == 0;
        let mut sent = Sent { tag, aggregate, is_to_be_rejected, first: Answer::Unknown, last: Answer::Unknown };
        let call = Call::new().within(timeout);
        let answer = self.attempt(&sent, if random.u8(..4) == 0 { call.once() } else { call }).await;
        sent.first = answer.clone();
        sent.last = answer.clone();
        self.sent.lock().unwrap().push(sent);
        answer
    }

    async fn attempt(&self, sent: &Sent, call: Call) -> Answer {
        let id = Uuid::from_u64_pair((sent.tag / 2).unsigned_abs(), self.seed);
        let client = &self.clients[sent.tag as usize % 2];
        let call = call.to(&sent.aggregate).with_id(id);
        let behaviour = if sent.is_to_be_rejected { Behaviour::Reject } else { Behaviour::Plain };
        let bump = Bump { amount: sent.tag, behaviour, ..Default::default() };
        let in_table = sent.aggregate.starts_with("row");
        match if in_table { client.bump_row(call, BumpRow { bump }).await } else { client.bump(call, bump).await } {
            Ok(committed) => Answer::Acknowledged { tag: committed.response.total, version: committed.version },
            Err(CallError::Rejected(_)) => Answer::Rejected,
            Err(CallError::NotSent(_)) => Answer::NotSent,
            Err(CallError::OutcomeUnknown(_)) => Answer::Unknown,
            Err(CallError::Refused(refusal)) => Answer::Refused(refusal.to_string()),
        }
    }

    /// Sends again each command whose outcome is unknown, and some whose answer is known.
    pub(super) async fn settle(&self) -> Vec<Sent> {
        let mut all = std::mem::take(&mut *self.sent.lock().unwrap());
        all.sort_by_key(|sent| sent.tag);
        let is_due =
            |sent: &&mut Sent| sent.first == Answer::Unknown || (sent.tag % 31 == 0 && sent.first != Answer::NotSent);
        let again = async |sent: &mut Sent| {
            for _ in 0..5 {
                sent.last = self.attempt(sent, Call::new()).await;
                if !matches!(sent.last, Answer::Unknown | Answer::NotSent) {
                    break;
                }
            }
        };
        futures_util::stream::iter(all.iter_mut().filter(is_due)).for_each_concurrent(256, again).await;
        all
    }
}
