//! The `testbed` owner.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use symbolon_core::{Fault, HandlerError, QueryContext, Refusal};
use symbolon_runtime::{Builder, Documents, Service};
use testbed_messaging::Client;
use testbed_model::v1::*;
use testbed_model::{EchoHandler, SecretHandler, TestbedQueries};
use tokio::sync::Semaphore;

use crate::counters::{Bumps, CounterTable, Views};

/// What must never reach a caller.
pub const DETAIL: &str = "a detail for the log alone";

/// A test's view into the handlers of one or more replicas.
pub struct Probe {
    runs: AtomicUsize,
    failures: AtomicUsize,
    waiting: Semaphore,
    released: Semaphore,
}

impl Probe {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { runs: 0.into(), failures: 0.into(), waiting: Semaphore::new(0), released: Semaphore::new(0) })
    }

    pub fn runs(&self) -> usize {
        self.runs.load(Ordering::SeqCst)
    }

    /// Returns once `count` more handlers have begun to wait.
    pub async fn waiting(&self, count: u32) {
        self.waiting.acquire_many(count).await.unwrap().forget();
    }

    pub fn release(&self, count: usize) {
        self.released.add_permits(count);
    }

    pub(crate) async fn behave(&self, behaviour: Behaviour) -> Result<(), HandlerError<Objection>> {
        self.runs.fetch_add(1, Ordering::SeqCst);
        match behaviour {
            Behaviour::Wait => {
                self.waiting.add_permits(1);
                self.released.acquire().await.unwrap().forget();
            }
            Behaviour::Panic => panic!("{DETAIL}"),
            Behaviour::Abort => std::process::abort(),
            Behaviour::FailOnce if self.failures.fetch_add(1, Ordering::SeqCst) == 0 => Err(Fault::passing(DETAIL))?,
            Behaviour::FailAlways => Err(Fault::passing(DETAIL))?,
            Behaviour::FailForGood => Err(Fault::permanent(DETAIL.repeat(8000)))?,
            Behaviour::NotFound => Err(Refusal::not_found("no such thing"))?,
            Behaviour::Reject => Err(Objection::AskedFor)?,
            _ => {}
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Queries {
    probe: Arc<Probe>,
    itself: Client,
}

impl EchoHandler for Queries {
    async fn echo(&self, cx: &QueryContext, query: Echo) -> Result<Echoed, HandlerError<Objection>> {
        self.probe.behave(query.behaviour).await?;
        let actor = cx.actor.as_ref().map(|actor| format!("{} {:?}", actor.id, actor.roles));
        let echoed = Echoed { data: query.data, caller: cx.caller.to_owned(), actor, number: query.number };
        Ok(match query.behaviour {
            Behaviour::UnsafeResult => Echoed { number: u64::MAX, ..echoed },
            Behaviour::HugeResult => Echoed { data: vec![0; 5 << 20], ..echoed },
            Behaviour::Relay => self.itself.echo(cx.call(), Echo::default()).await?,
            _ => echoed,
        })
    }
}

impl SecretHandler for Queries {
    async fn secret(&self, _: &QueryContext, _: Secret) -> Result<Echoed, HandlerError> {
        self.probe.runs.fetch_add(1, Ordering::SeqCst);
        Ok(Echoed::default())
    }
}

pub fn service(probe: &Arc<Probe>) -> Builder {
    service_of(crate::TESTBED, probe)
}

pub fn service_of(manifest: symbolon_wire::Manifest, probe: &Arc<Probe>) -> Builder {
    let service = Service::builder(manifest);
    let queries = Queries { probe: Arc::clone(probe), itself: Client::new(service.transport()) };
    service
        .migration("0001_counters.sql", include_str!("../owners/testbed/migrations/0001_counters.sql"))
        .register(testbed_messaging::bump(Bumps(Arc::clone(probe)), Documents))
        .register(testbed_messaging::bump_row(Bumps(Arc::clone(probe)), CounterTable))
        .register(testbed_messaging::totals(Views::<false>, Documents))
        .register(testbed_messaging::totals(Views::<true>, CounterTable))
        .register(testbed_messaging::notes(Views::<false>, Documents))
        .register(testbed_messaging::echo(queries.clone()))
        .register(testbed_messaging::secret(queries))
}
