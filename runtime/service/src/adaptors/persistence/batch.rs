//! Statements that many share. A batch that fails is run again one member at a time, so that nobody
//! fails for a neighbour's fault.

use std::sync::Arc;
use std::time::Duration;

use sqlx::PgConnection;
use symbolon_core::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use super::connection::{Pool, USE_TIMEOUT, ping, with_connection};
use super::error::Error;
use crate::adaptors::batching::Batching;
use symbolon_engine::ports::StoreError;

/// A statement makes several copies of its batch, which cost less while they fit the processor's cache.
const BATCHING: Batching = Batching {
    members: 256,
    bytes: 256 << 10,
    at_once: 1,
    full_beside: 2,
    head_start: Duration::from_millis(50),
    pace: Duration::ZERO,
};
/// How long a batch may take before its members go on alone.
const SHARED_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) trait Work: 'static {
    type Member: Send + Sync;
    type Result: Send;

    /// For work that nobody is waiting on.
    const PACE: Duration = Duration::ZERO;

    fn bytes(_: &Self::Member) -> usize {
        0
    }

    /// One result for each member, in order.
    fn run(
        connection: &mut PgConnection,
        members: Arc<Vec<Self::Member>>,
    ) -> BoxFuture<'_, Result<Vec<Self::Result>, Error>>;

    /// What a lone member's error means.
    fn failed(error: Error) -> Result<Self::Result, StoreError> {
        Err(error.into_store_error())
    }
}

type Done<W> = oneshot::Sender<Result<<W as Work>::Result, StoreError>>;

pub(super) struct Batcher<W: Work>(mpsc::UnboundedSender<(W::Member, Done<W>)>);

impl<W: Work> Batcher<W> {
    pub(super) fn start(pool: &Pool) -> Self {
        let pool = pool.clone();
        let run = move |batch: Vec<_>| {
            let (members, done) = batch.into_iter().unzip();
            run::<W>(pool.clone(), members, done)
        };
        Self(Batching { pace: W::PACE, ..BATCHING }.start(|(member, _)| W::bytes(member), run))
    }

    pub(super) async fn submit(&self, member: W::Member) -> Result<W::Result, StoreError> {
        let (done, result) = oneshot::channel();
        let _ = self.0.send((member, done));
        result.await.unwrap_or_else(|_| Err(StoreError::Outage("the service is stopping".to_owned())))
    }
}

fn run<W: Work>(pool: Pool, members: Vec<W::Member>, mut done: Vec<Done<W>>) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let is_shared = members.len() > 1;
        let time_limit = if is_shared { SHARED_TIMEOUT } else { USE_TIMEOUT };
        let members = Arc::new(members);
        let shared = Arc::clone(&members);
        match with_connection(&pool, time_limit, |connection| W::run(connection, shared)).await {
            Ok(results) => done.into_iter().zip(results).for_each(|(done, result)| drop(done.send(Ok(result)))),
            Err(Error::Store(outage @ StoreError::Outage(_))) => fail_all::<W>(done, &outage),
            // One member can break its connection, or be slow, while the database is well.
            Err(Error::Store(outage @ StoreError::Disconnected(_))) if is_shared && ping(&pool).await.is_err() => {
                fail_all::<W>(done, &outage)
            }
            Err(_) if is_shared => {
                for (member, done) in Arc::into_inner(members).unwrap_or_default().into_iter().zip(done) {
                    tokio::spawn(run::<W>(pool.clone(), vec![member], vec![done]));
                }
            }
            Err(error) => drop(done.pop().map(|done| done.send(W::failed(error)))),
        }
    })
}

fn fail_all<W: Work>(done: Vec<Done<W>>, outage: &StoreError) {
    done.into_iter().for_each(|done| drop(done.send(Err(outage.clone()))));
}
