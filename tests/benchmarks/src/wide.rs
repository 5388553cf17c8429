//! Commands of many kinds, or from many reply addresses, beside those of one kind from one address.
//!
//! The broker caches about a dozen permission checks for each channel, and these loads need more.

use std::sync::Arc;

use crate::Measured;
use crate::echoing::{EVENTS, Echoing};
use crate::load::{MEASURED, Run, compare, counter, purge_queues, random_text, timed};

const ROUNDS: usize = 3;
const CALLERS: usize = 64;

pub(crate) async fn run() -> Vec<Measured> {
    let mut measured = Vec::new();
    for (name, kinds, addresses) in [("command-200-kinds", 200, 1), ("command-64-addresses", 1, CALLERS)] {
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            rounds.push([commands(kinds, addresses).await, commands(1, 1).await]);
        }
        let (ratio, detail) = compare(&rounds);
        measured.push(Measured::new(name, ratio, detail));
    }
    measured
}

async fn commands(kinds: usize, addresses: usize) -> Run {
    let mut echoing = Echoing::start(kinds).await;
    let clients: Arc<[_]> = (0..addresses).map(|_| echoing.client()).collect();
    let text = random_text(200);
    let send = move |caller: usize| {
        let client = clients[caller % addresses].clone();
        let text = text.clone();
        async move { client.send(counter(caller), text).await }
    };
    let run = timed(MEASURED, CALLERS, send).await;
    purge_queues(&echoing.real, &[EVENTS]).await;
    echoing.close().await;
    run
}
